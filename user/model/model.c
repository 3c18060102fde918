#include "model/state.h"

#include "base/containers.h"
#include "base/units.h"
#include "model/lookahead.h"
#include "model/regions.h"

#define GLOBAL_DOMAIN_POOL "mstx"
#define MAX_NOTICES	   1000
/* Loss counters are read now and then, so a loss is told up to this long after it happened. */
#define LOSS_DELAY_NS NS_PER_SEC

/* An allocator or a domain. */
struct source {
	const char *name;
	const char *pool_name;
	enum layer layer;
	const struct domain_rule *rule;
};

struct pid_entry {
	uint32_t key;
	struct process *value;
};

/* Equal texts give one pointer. */
static const char *keep_text(struct model *model, const char *text)
{
	return names_text(&model->names, names_intern(&model->names, text)) ?: "";
}

/* MSTX takes "" for a domain's name, but a row, a frame and --pool need something to go by. */
static const char *keep_name(struct model *model, const char *name)
{
	return keep_text(model, *name ? name : "(unnamed)");
}

static void add_domain(struct model *model, const char *name)
{
	const struct domain_rule *rule = regions_rule(name);
	struct source domain = {
		.name = keep_name(model, name),
		.pool_name = keep_name(model, rule->pool ?: name),
		.layer = LAYER_FRAMEWORK,
		.rule = rule,
	};

	arrput(model->domains, domain);
}

static void add_allocator(struct model *model, const char *name, enum layer layer)
{
	name = keep_name(model, name);
	arrput(model->allocators, ((struct source){ name, name, .layer = layer }));
}

struct model *model_new(void)
{
	struct model *model = xcalloc(1, sizeof(*model));

	model->limit_ns = UINT64_MAX;
	model->stacks = stacks_new();
	model->io = io_stats_new();
	add_domain(model, GLOBAL_DOMAIN_POOL);
	add_allocator(model, "unknown", LAYER_HEAP);
	return model;
}

void model_free(struct model *model)
{
	if (!model)
		return;
	array_for_each(process, model->processes)
		process_free(*process);
	arrfree(model->processes);
	arrfree(model->notices);
	arrfree(model->shared_losses);
	arrfree(model->allocators);
	arrfree(model->domains);
	hmfree(model->by_pid);
	stacks_free(model->stacks);
	io_stats_free(model->io);
	names_clear(&model->names);
	free(model->damage);
	free(model);
}

void model_stop_at(struct model *model, uint64_t time_ns)
{
	model->limit_ns = time_ns;
}

void model_observe(struct model *model, const struct model_observer *observer)
{
	model->observer = *observer;
}

void model_set_damage(struct model *model, const char *damage)
{
	free(model->damage);
	model->damage = xstrdup(damage);
}

static struct process *add_process(struct model *model, const struct event *event)
{
	struct process *process = process_new(event->pid, event->time_ns, &model->observer);

	process->index = arrlen(model->processes);
	arrput(model->processes, process);
	hmput(model->by_pid, event->pid, process);
	return model->recent_process = process;
}

static struct process *process_of(struct model *model, const struct event *event)
{
	if (!model->recent_process || model->recent_process->pid != event->pid)
		model->recent_process = hmget(model->by_pid, event->pid);
	return model->recent_process ?: add_process(model, event);
}

static void announce_process(struct model *model, const struct event *event)
{
	struct process *process = process_of(model, event);

	if (process->announced || process->ended) {
		if (!process->ended)
			process->end_ns = event->time_ns;
		process->ended = true;
		process = add_process(model, event);
	}
	process_apply(process, event);
}

static void apply_to_allocator(struct model *model, uint32_t id, const struct event *event)
{
	const struct source *allocator = &model->allocators[id];

	process_apply_to_family(
		process_family(process_of(model, event), id, allocator->name, allocator->layer),
		event);
}

static void apply_to_domain(struct model *model, uint32_t id, const struct event *event)
{
	const struct source *domain = &model->domains[id];
	struct family *family =
		process_family(process_of(model, event), 0, domain->pool_name, domain->layer);

	family->rule = domain->rule;
	process_apply_to_family(family, event);
}

static void add_loss(struct model *model, const struct event *event)
{
	struct process *process = hmget(model->by_pid, event->pid);

	model->lost.by_cause[event->loss.cause] += event->loss.count;
	losses_add(process && event->pid ? &process->losses : &model->shared_losses, &event->loss);
}

static void add_notice(struct model *model, const struct event *event)
{
	struct notice notice = { event->notice.topic, event->pid, NULL };

	if (arrlen(model->notices) == MAX_NOTICES)
		return;
	notice.text = keep_text(model, event->notice.text);
	array_for_each(known, model->notices)
		if (known->text == notice.text && known->pid == notice.pid)
			return;
	arrput(model->notices, notice);
}

/* What holds whichever moment is asked about. False for any other event. */
static bool apply_timeless(struct model *model, const struct event *event)
{
	switch (event->kind) {
	case EVENT_START:
		model->start_unix_ns = event->start.unix_ns;
		model->host = keep_text(model, event->start.host);
		model->kernel = keep_text(model, event->start.kernel);
		model->version = keep_text(model, event->start.version);
		return true;
	case EVENT_STOP:
		model->stopped = true;
		return true;
	case EVENT_NOTICE:
		add_notice(model, event);
		return true;
	case EVENT_LOSS:
		if (event->time_ns - model->now_ns <= LOSS_DELAY_NS ||
		    event->time_ns <= model->now_ns)
			add_loss(model, event);
		return true;
	case EVENT_MODULE:
	case EVENT_FRAME:
	case EVENT_SYMBOL:
	case EVENT_STACK:
		stacks_apply(model->stacks, event);
		return true;
	case EVENT_ALLOCATOR:
		add_allocator(model, event->allocator.name, event->allocator.layer);
		return true;
	case EVENT_DOMAIN:
		add_domain(model, event->domain.name);
		return true;
	case EVENT_DISK:
		io_stats_apply(model->io, event);
		return true;
	default:
		return false;
	}
}

static void apply_timed(struct model *model, const struct event *event)
{
	switch (event->kind) {
	case EVENT_ALLOC:
	case EVENT_MAP:
	case EVENT_ALLOC_FAILED:
		apply_to_allocator(model, event->alloc.allocator, event);
		break;
	case EVENT_FREE:
	case EVENT_FREE_UNDONE:
		apply_to_allocator(model, event->free.allocator, event);
		break;
	case EVENT_UNMAP:
		apply_to_allocator(model, event->unmap.allocator, event);
		break;
	case EVENT_WINDOW:
		apply_to_allocator(model, event->window.allocator, event);
		break;
	case EVENT_POOL_TOTALS:
		apply_to_allocator(model, event->pool_totals.allocator, event);
		break;
	case EVENT_HEAP_REGISTER:
	case EVENT_REGION_REGISTER:
		apply_to_domain(model, event->region.domain, event);
		break;
	case EVENT_HEAP_UNREGISTER:
	case EVENT_REGION_UNREGISTER:
		apply_to_domain(model, event->release.domain, event);
		break;
	case EVENT_CARRY:
		model->carried_ns = event->time_ns;
		break;
	case EVENT_CARRIED_POOL:
		if (event->carried_pool.allocator)
			apply_to_allocator(model, event->carried_pool.allocator, event);
		else
			apply_to_domain(model, event->carried_pool.domain, event);
		break;
	case EVENT_IO:
	case EVENT_IO_INTERVAL:
		io_stats_apply(model->io, event);
		break;
	case EVENT_PROCESS:
		io_stats_apply(model->io, event);
		announce_process(model, event);
		break;
	case EVENT_EXEC:
		io_stats_apply(model->io, event);
		process_apply(process_of(model, event), event);
		break;
	default:
		process_apply(process_of(model, event), event);
	}
}

/* Out of line, as it would make every call of model_apply() save its registers. */
static __attribute__((noinline)) void apply_any(struct model *model, const struct event *event)
{
	if (!apply_timeless(model, event) && event->time_ns <= model->limit_ns)
		apply_timed(model, event);
}

/* Nearly every event is a call on the heap that had the last one, and needs no dispatch. */
static bool apply_to_recent_heap(const struct model *model, const struct event *event)
{
	const struct process *process = model->recent_process;
	const struct family *family = process ? process->recent_family : NULL;
	struct pool *pool = family ? family->recent_pool : NULL;

	if (!pool || process->pid != event->pid || event->time_ns > model->limit_ns ||
	    family->closed || family->device_is_guess || !pool_apply_heap_call(pool, event))
		return false;
	if (model->observer.pool_changed)
		model->observer.pool_changed(model->observer.context, pool, event->time_ns);
	return true;
}

void model_apply(struct model *model, const struct event *event)
{
	model->events++;
	model->last_event_ns = MAX(model->last_event_ns, event->time_ns);
	model->now_ns = MIN(model->last_event_ns, model->limit_ns);
	if (!apply_to_recent_heap(model, event))
		apply_any(model, event);
}

void model_apply_batch(struct model *model, const struct event *events, size_t count,
		       const struct event_sink *after)
{
	for (size_t i = 0; i < count; i++) {
		if (i % LOOKAHEAD_EVENTS == 0)
			lookahead_fetch(model, events + i, MIN(count - i, LOOKAHEAD_EVENTS));
		lookahead_fetch_event(&events[i]);
		model_apply(model, &events[i]);
		if (after)
			event_deliver(after, &events[i]);
	}
}

struct model_totals model_totals(const struct model *model)
{
	struct model_totals totals = { model->events, .lost = loss_counts_total(&model->lost) };

	array_for_each(process, model->processes) {
		array_for_each(pool, (*process)->pools) {
			if (!totals.pool || (*pool)->live_bytes > totals.live_bytes) {
				totals.live_bytes = (*pool)->live_bytes;
				totals.pool = (*pool)->family->printable_name;
			}
		}
	}
	return totals;
}

bool model_is_complete(const struct model *model)
{
	return model->stopped && !model->damage;
}

const struct process *model_process(const struct model *model, uint32_t pid)
{
	struct pid_entry *by_pid = model->by_pid;

	return by_pid ? hmget(by_pid, pid) : NULL;
}

const char *model_domain_name(const struct model *model, uint32_t domain)
{
	return domain == DOMAIN_GLOBAL ? NULL : model->domains[domain].name;
}

uint64_t model_process_end_ns(const struct model *model, const struct process *process)
{
	return process->ended ? process->end_ns : model->now_ns;
}

uint64_t model_pool_end_ns(const struct model *model, const struct pool *pool)
{
	const struct family *family = pool->family;
	uint64_t end_ns = model_process_end_ns(model, family->process);

	if (family->closed)
		end_ns = MIN(end_ns, arrlast(family->windows).end_ns);
	return MAX(end_ns, pool->last_alloc_ns);
}

static struct loss_counts losses_of(const struct model *model, const struct process *process,
				    enum loss_source source, uint32_t allocator)
{
	struct loss_counts counts = { 0 };

	losses_count(model->shared_losses, source, allocator, &counts);
	losses_count(process->losses, source, allocator, &counts);
	return counts;
}

struct loss_counts model_pool_losses(const struct model *model, const struct pool *pool)
{
	const struct family *family = pool->family;

	return losses_of(model, family->process, family->rule ? SOURCE_REGIONS : SOURCE_ALLOCATOR,
			 family->allocator);
}

struct loss_counts model_mark_losses(const struct model *model, const struct process *process)
{
	return losses_of(model, process, SOURCE_MARKS, 0);
}

struct loss_counts model_io_losses(const struct model *model)
{
	struct loss_counts counts = { 0 };

	losses_count(model->shared_losses, SOURCE_IO, 0, &counts);
	array_for_each(process, model->processes)
		losses_count((*process)->losses, SOURCE_IO, 0, &counts);
	return counts;
}
