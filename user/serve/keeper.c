#include "serve/keeper.h"

#include <errno.h>
#include <malloc.h>
#include <unistd.h>

#include "base/containers.h"
#include "events/schema.h"
#include "model/carry.h"
#include "serve/spool.h"

#define FLUSH_PERIOD_NS (500 * NS_PER_MS)
/* Names are looked up in the background, and I/O is summed before it is told. */
#define AFTERMATH_NS NS_PER_SEC
/* A slow disk or a full device goes on being so, and would push out the file of how it began. */
#define QUIET_NS  (60 * NS_PER_SEC)
#define RETRY_NS  (60 * NS_PER_SEC)
#define MAX_EXITS 256 /* in one period */

const char *const incident_names[INCIDENTS] = {
	"oom-kill", "failed-allocation", "pool-threshold", "latency-threshold", "signal",
};

struct keeper {
	struct keeper_options options;
	struct keeper_totals totals;
	struct model *model;
	struct flight *flight;
	struct spool *definitions;

	uint64_t now_ns;
	uint64_t began_ns;
	uint64_t flushed_ns;
	uint32_t exits;
	size_t pools_over_threshold;

	enum incident incident; /* that will end this period, or INCIDENTS */
	uint64_t incident_ns;
	uint64_t quiet_until_ns[INCIDENTS];
};

/* A report of it is of all that has happened so far, not of a capture that was cut short. */
static struct model *new_model(void)
{
	struct model *model = model_new();

	model_apply(model, &(struct event){ .kind = EVENT_STOP });
	return model;
}

int keeper_open(const struct keeper_options *options, uint64_t now_ns, struct keeper **out)
{
	struct flight *flight = NULL;
	int err = 0;

	if (options->directory)
		err = flight_open(options->directory, options->directory_bytes, &flight);
	if (err)
		return err;
	*out = xcalloc(1, sizeof(**out));
	**out = (struct keeper){
		.options = *options,
		.totals.io = io_stats_new(),
		.model = new_model(),
		.flight = flight,
		.definitions = spool_new(SIZE_MAX),
		.now_ns = now_ns,
		.began_ns = now_ns,
		.incident = INCIDENTS,
	};
	return 0;
}

static void finish_file(struct keeper *keeper)
{
	const char *reason = keeper->incident < INCIDENTS ? incident_names[keeper->incident] : NULL;

	if (!flight_finish(keeper->flight, keeper->model->now_ns, reason) && reason)
		log_warning("there is no capture to set aside for this %s", reason);
}

int keeper_close(struct keeper *keeper)
{
	int err = 0;

	if (!keeper)
		return 0;
	if (keeper->flight) {
		uint64_t failures = flight_status(keeper->flight).failures;

		finish_file(keeper);
		err = flight_status(keeper->flight).failures > failures ? -EIO : 0;
	}
	flight_close(keeper->flight);
	spool_free(keeper->definitions);
	model_free(keeper->model);
	io_stats_free(keeper->totals.io);
	free(keeper);
	return err;
}

void keeper_note(struct keeper *keeper, enum incident incident)
{
	if (keeper->now_ns < keeper->quiet_until_ns[incident])
		return;
	if (incident == INCIDENT_FAILED_ALLOCATION || incident == INCIDENT_LATENCY_THRESHOLD)
		keeper->quiet_until_ns[incident] = keeper->now_ns + QUIET_NS;
	keeper->totals.incidents[incident]++;
	if (!keeper->flight)
		return;
	if (keeper->incident == INCIDENTS)
		keeper->incident_ns = keeper->now_ns;
	keeper->incident = MIN(keeper->incident, incident);
}

/*
 * The peak, which a spike between two ticks also raises. A window shows only a little of a pool, so
 * there the memory of the process that holds it stands in.
 */
static uint64_t size_for_threshold(const struct pool *pool)
{
	const struct process *process = pool->family->process;

	if (family_traced_throughout(pool->family) || pool->device != DEVICE_HOST || process->ended)
		return pool->peak_bytes;
	return MAX(pool->peak_bytes, process->last_rss.anonymous_bytes);
}

/* Whether there are new ones. */
static bool find_pools_over_threshold(struct keeper *keeper)
{
	uint64_t threshold = keeper->options.pool_threshold_bytes;
	size_t known = keeper->pools_over_threshold;

	keeper->pools_over_threshold = 0;
	array_for_each(process, keeper->model->processes)
		array_for_each(pool, (*process)->pools)
			keeper->pools_over_threshold +=
				threshold && size_for_threshold(*pool) >= threshold;
	return keeper->pools_over_threshold > known;
}

static void store(struct keeper *keeper, const struct event *event)
{
	model_apply(keeper->model, event);
	if (keeper->flight)
		flight_add(keeper->flight, event);
}

/* No event tells of a thread's end. */
static bool names_ended_thread(const struct event *event)
{
	char path[64];

	if (event->kind != EVENT_THREAD)
		return false;
	snprintf(path, sizeof(path), "/proc/%u/task/%u", event->pid, event->tid);
	return access(path, F_OK) != 0;
}

static void store_definition(void *context, const struct event *event)
{
	struct keeper *keeper = context;

	if (event->kind < EVENT_MODULE || event->kind > EVENT_STACK)
		model_apply(keeper->model, event);
	if (keeper->flight)
		flight_add(keeper->flight, event);
}

/* The stacks can be most of a model, so they move over whole. */
static void pass_on_definitions(struct keeper *keeper, struct model *old)
{
	struct stacks *empty = keeper->model->stacks;

	keeper->model->stacks = old->stacks;
	old->stacks = empty;
	spool_flush(keeper->definitions);
	spool_replay(keeper->definitions, &(struct event_sink){ store_definition, keeper });
}

static void store_head(void *keeper, const struct event *event)
{
	if (!names_ended_thread(event))
		store(keeper, event);
}

static void begin_period(struct keeper *keeper)
{
	struct model *old = keeper->model;

	if (find_pools_over_threshold(keeper))
		keeper_note(keeper, INCIDENT_POOL_THRESHOLD);
	if (keeper->flight) {
		finish_file(keeper);
		flight_begin(keeper->flight);
	}
	keeper->model = new_model();
	pass_on_definitions(keeper, old);
	carry_restate(old, &(struct event_sink){ store_head, keeper });
	if (keeper->flight)
		flight_end_head(keeper->flight);
	model_free(old);
	malloc_trim(0);

	find_pools_over_threshold(keeper);
	keeper->began_ns = keeper->now_ns;
	keeper->exits = 0;
	keeper->incident = INCIDENTS;
}

static bool is_definition(const struct event *event)
{
	const struct schema *schema = &schemas[event->kind];

	for (uint32_t i = 0; i < schema->field_count; i++)
		if (schema->fields[i].type == FIELD_NEW_ID)
			return true;
	return event->kind == EVENT_START || event->kind == EVENT_SYMBOL;
}

static void check_latency(struct keeper *keeper, const struct u64_list *packed)
{
	struct histogram latency = { 0 };

	if (keeper->options.latency_threshold_ns &&
	    !histogram_unpack(&latency, packed->items, packed->count) && latency.count &&
	    latency.max >= keeper->options.latency_threshold_ns)
		keeper_note(keeper, INCIDENT_LATENCY_THRESHOLD);
	histogram_clear(&latency);
}

static void watch(struct keeper *keeper, const struct event *event)
{
	switch (event->kind) {
	case EVENT_LOSS:
		keeper->totals.lost.by_cause[event->loss.cause] += event->loss.count;
		break;
	case EVENT_EXIT:
		keeper->exits++;
		if (event->exit.cause == EXIT_BY_OOM_KILL)
			keeper_note(keeper, INCIDENT_OOM_KILL);
		break;
	case EVENT_ALLOC_FAILED:
		if (event->alloc.device != DEVICE_HOST)
			keeper_note(keeper, INCIDENT_FAILED_ALLOCATION);
		break;
	case EVENT_IO_INTERVAL:
		check_latency(keeper, &event->io_interval.device_ns);
		/* fallthrough */
	case EVENT_DISK:
		io_stats_apply(keeper->totals.io, event);
		break;
	}
}

void keeper_apply(struct keeper *keeper, const struct event *event)
{
	keeper->totals.events++;
	if (event->kind == EVENT_STOP) {
		model_apply(keeper->model, event);
		return;
	}
	if (event->kind == EVENT_START && keeper->flight) {
		flight_begin(keeper->flight);
		flight_end_head(keeper->flight);
	}
	if (is_definition(event))
		spool_add(keeper->definitions, event);
	store(keeper, event);
	watch(keeper, event);
	if (keeper->exits >= MAX_EXITS || (keeper->flight && flight_is_full(keeper->flight)))
		begin_period(keeper);
}

static bool period_is_over(const struct keeper *keeper)
{
	uint64_t age_ns = keeper->now_ns - keeper->began_ns;

	if (keeper->incident < INCIDENTS)
		return keeper->now_ns - keeper->incident_ns >= AFTERMATH_NS;
	if (keeper->flight && !flight_status(keeper->flight).is_recording && age_ns >= RETRY_NS)
		return true;
	return age_ns >= keeper->options.period_ns;
}

/* An incident that is waiting goes to the new file. */
static void replace_file(struct keeper *keeper)
{
	enum incident incident = keeper->incident;

	log_warning("the current capture in '%s' was moved or deleted: beginning another",
		    keeper->options.directory);
	keeper->incident = INCIDENTS;
	begin_period(keeper);
	keeper->incident = incident;
}

void keeper_tick(struct keeper *keeper, uint64_t now_ns)
{
	keeper->now_ns = now_ns;
	if (!keeper->totals.events)
		return;
	if (find_pools_over_threshold(keeper))
		keeper_note(keeper, INCIDENT_POOL_THRESHOLD);
	if (period_is_over(keeper))
		begin_period(keeper);
	if (keeper->flight && now_ns - keeper->flushed_ns >= FLUSH_PERIOD_NS) {
		keeper->flushed_ns = now_ns;
		if (flight_is_displaced(keeper->flight))
			replace_file(keeper);
		flight_flush(keeper->flight);
	}
}

void keeper_restate(struct keeper *keeper, const struct event_sink *sink)
{
	spool_flush(keeper->definitions);
	spool_replay(keeper->definitions, sink);
	carry_restate(keeper->model, sink);
}

const struct model *keeper_model(const struct keeper *keeper)
{
	return keeper->model;
}

const struct keeper_totals *keeper_totals(const struct keeper *keeper)
{
	return &keeper->totals;
}

const struct flight *keeper_flight(const struct keeper *keeper)
{
	return keeper->flight;
}
