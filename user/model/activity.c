#include "model/activity.h"

#include "base/containers.h"

#define MAX_OWNER_DEPTH 16
#define MAX_OWNERS	100000
#define UNIT_SEPARATOR	"\x1f"

struct thread_entry {
	uint32_t key;
	struct thread *value;
};

/* The id is parted, as stb_ds ignores the upper half of a word whose bit 31 is set. */
struct range_entry {
	struct range_id {
		uint32_t domain;
		uint32_t high;
		uint16_t nvtx;
		uint16_t by_thread; /* it has no id, and goes by its thread's */
		uint32_t low;
	} key;
	struct open_range *value;
};

/* Owners form a tree. An owner is its node's index plus 1; 0 is the root. */
struct owner_node {
	struct owner_key {
		uint32_t parent;
		uint32_t name;
	} key;
};

static struct thread *thread_of(struct activity *activity, uint32_t tid)
{
	struct thread *thread = activity->recent_thread;

	if (thread && thread->tid == tid)
		return thread;
	thread = hmget(activity->threads, tid);
	if (!thread) {
		thread = xcalloc(1, sizeof(*thread));
		thread->tid = tid;
		TAILQ_INIT(&thread->open_ranges);
		TAILQ_INIT(&thread->path);
		hmput(activity->threads, tid, thread);
	}
	return activity->recent_thread = thread;
}

void activity_drop_open(struct activity *activity)
{
	map_for_each(entry, activity->threads) {
		struct thread *thread = entry->value;
		struct open_range *range = TAILQ_FIRST(&thread->open_ranges), *next;

		for (; range; range = next) {
			next = TAILQ_NEXT(range, link);
			free(range);
		}
		TAILQ_INIT(&thread->open_ranges);
		TAILQ_INIT(&thread->path);
		thread->owner = thread->operator_depth = 0;
	}
	hmfree(activity->ranges_by_id);
}

void activity_clear(struct activity *activity)
{
	activity_drop_open(activity);
	map_for_each(entry, activity->threads) {
		free(entry->value->name);
		free(entry->value);
	}
	hmfree(activity->threads);
	hmfree(activity->ranges);
	hmfree(activity->marks);
	hmfree(activity->owners);
	names_clear(&activity->names);
}

void activity_name_thread(struct activity *activity, uint32_t tid, const char *name)
{
	struct thread *thread = thread_of(activity, tid);

	free(thread->name);
	thread->name = xstrdup(name);
}

const char *activity_thread_name(const struct activity *activity, uint32_t tid)
{
	struct thread_entry *threads = activity->threads;
	const struct thread *thread = threads ? hmget(threads, tid) : NULL;

	return thread ? thread->name : NULL;
}

static struct label label_of(struct activity *activity, const struct event_mark *mark)
{
	return (struct label){
		.name = names_intern_bounded(&activity->names, mark->text, ACTIVITY_MAX_NAMES),
		.domain = mark->domain,
		.nvtx = mark->nvtx != 0,
	};
}

struct slice activity_mark(struct activity *activity, const struct event *event)
{
	struct label label = label_of(activity, &event->mark);
	uint64_t count = hmget(activity->marks, label);

	hmput(activity->marks, label, count + 1);
	return (struct slice){
		.kind = SLICE_MARK,
		.label = label,
		.tid = event->tid,
		.end_tid = event->tid,
		.ordinal = count + 1,
		.stream = event->mark.stream,
		.start_ns = event->time_ns,
		.end_ns = event->time_ns,
	};
}

static struct range_id id_of(const struct event *event)
{
	const struct event_mark *mark = &event->mark;
	uint64_t id = mark->range_id ?: event->tid;

	return (struct range_id){ mark->domain, id >> 32, mark->nvtx != 0, !mark->range_id, id };
}

static bool names_owner(const struct open_range *range)
{
	return !range->step && range->label.name;
}

void activity_start_range(struct activity *activity, const struct event *event, uint32_t step)
{
	struct open_range *range = xcalloc(1, sizeof(*range));
	struct range_id id = id_of(event);
	ptrdiff_t stats;

	range->thread = thread_of(activity, event->tid);
	range->label = label_of(activity, &event->mark);
	range->step = step;
	range->stream = event->mark.stream;
	range->start_ns = event->time_ns;
	stats = hmgeti(activity->ranges, range->label);
	if (stats < 0) {
		stats = hmlen(activity->ranges);
		hmputs(activity->ranges, (struct range_stats){ .key = range->label });
	}
	range->stats = stats;
	activity->ranges[stats].unfinished++;
	TAILQ_INSERT_TAIL(&range->thread->open_ranges, range, link);
	if (names_owner(range))
		TAILQ_INSERT_TAIL(&range->thread->path, range, path_link);
	range->thread->owner_is_stale = true;
	if (id.by_thread)
		range->outer = hmget(activity->ranges_by_id, id);
	hmput(activity->ranges_by_id, id, range);
}

static struct open_range *take_range(struct activity *activity, const struct event *event)
{
	struct range_id id = id_of(event);
	struct open_range *range = hmget(activity->ranges_by_id, id);

	if (!range)
		return NULL;
	if (range->outer)
		hmput(activity->ranges_by_id, id, range->outer);
	else
		(void)hmdel(activity->ranges_by_id, id);
	TAILQ_REMOVE(&range->thread->open_ranges, range, link);
	if (names_owner(range))
		TAILQ_REMOVE(&range->thread->path, range, path_link);
	range->thread->owner_is_stale = true;
	return range;
}

static struct slice slice_of(const struct open_range *range, uint64_t end_ns)
{
	return (struct slice){
		.label = range->label,
		.tid = range->thread->tid,
		.end_tid = range->thread->tid,
		.step = range->step,
		.stream = range->stream,
		.start_ns = range->start_ns,
		.end_ns = MAX(end_ns, range->start_ns),
	};
}

bool activity_end_range(struct activity *activity, const struct event *event, struct slice *slice)
{
	struct open_range *range = take_range(activity, event);
	struct range_stats *stats;

	if (!range) {
		activity->unmatched_ends++;
		return false;
	}
	*slice = slice_of(range, event->time_ns);
	slice->end_tid = event->tid;
	stats = &activity->ranges[range->stats];
	stats->unfinished--;
	slice->ordinal = ++stats->count;
	stats->total_ns += slice->end_ns - slice->start_ns;
	stats->max_ns = MAX(stats->max_ns, slice->end_ns - slice->start_ns);
	free(range);
	return true;
}

void activity_visit_open(const struct activity *activity, uint64_t time_ns, slice_visit_fn *visit,
			 void *context)
{
	map_for_each(entry, activity->threads) {
		const struct open_range *range = TAILQ_FIRST(&entry->value->open_ranges);

		for (; range; range = TAILQ_NEXT(range, link)) {
			struct slice slice = slice_of(range, time_ns);

			slice.unfinished = true;
			visit(context, &slice);
		}
	}
}

void activity_begin_operator(struct activity *activity, const struct event *event, const char *name)
{
	struct thread *thread = thread_of(activity, event->tid);

	activity->operators_begun++;
	/* An operator that throws sends no end, so the oldest make way. */
	if (thread->operator_depth == ACTIVITY_MAX_OPERATOR_DEPTH)
		memmove(thread->operators, thread->operators + 1,
			--thread->operator_depth * sizeof(*thread->operators));
	thread->operators[thread->operator_depth++] = (struct running_operator){
		.name = names_intern_bounded(&activity->names, name, ACTIVITY_MAX_NAMES),
		.start_ns = event->time_ns,
	};
}

bool activity_end_operator(struct activity *activity, const struct event *event,
			   struct slice *slice)
{
	struct thread *thread = thread_of(activity, event->tid);
	const struct running_operator *ended;

	if (!thread->operator_depth)
		return false;
	ended = &thread->operators[--thread->operator_depth];
	*slice = (struct slice){
		.kind = SLICE_OPERATOR,
		.label = { ended->name, event->mark.domain, event->mark.nvtx != 0 },
		.tid = event->tid,
		.end_tid = event->tid,
		.start_ns = ended->start_ns,
		.end_ns = MAX(event->time_ns, ended->start_ns),
	};
	return true;
}

/* Past the limit on owners, a new one is booked to its parent. */
static uint32_t child_owner(struct activity *activity, uint32_t parent, uint32_t name)
{
	struct owner_node node = { { parent, name } };
	ptrdiff_t index = hmgeti(activity->owners, node.key);

	if (index >= 0)
		return index + 1;
	if (hmlen(activity->owners) >= MAX_OWNERS)
		return parent;
	hmputs(activity->owners, node);
	return hmlen(activity->owners);
}

static void find_owner(struct activity *activity, struct thread *thread)
{
	const struct open_range *range = TAILQ_FIRST(&thread->path);

	thread->owner = 0;
	thread->owner_is_stale = false;
	for (int depth = 0; range && depth < MAX_OWNER_DEPTH; depth++) {
		thread->owner = child_owner(activity, thread->owner, range->label.name);
		range = TAILQ_NEXT(range, path_link);
	}
}

void activity_describe(struct activity *activity, uint32_t tid, struct moment *moment)
{
	struct thread *thread = thread_of(activity, tid);

	if (thread->owner_is_stale)
		find_owner(activity, thread);
	moment->holder.owner = thread->owner;
	moment->operators_begun = activity->operators_begun;
	moment->in_operator = thread->operator_depth;
	if (thread->operator_depth)
		moment->holder.operator_name = thread->operators[thread->operator_depth - 1].name;
}

char *activity_owner_path(const struct activity *activity, uint32_t owner)
{
	const struct owner_key *key = &activity->owners[owner - 1].key;
	const char *name = names_text(&activity->names, key->name);
	char *outer, *path;

	if (!key->parent)
		return xstrdup(name);
	outer = activity_owner_path(activity, key->parent);
	path = xasprintf("%s/%s", outer, name);
	free(outer);
	return path;
}

char *activity_owner_key(const struct activity *activity, uint32_t owner)
{
	char *key = xstrdup("");

	for (; owner; owner = activity->owners[owner - 1].key.parent) {
		char *inner = key;

		key = xasprintf("%s" UNIT_SEPARATOR "%s",
				names_text(&activity->names, activity->owners[owner - 1].key.name),
				inner);
		free(inner);
	}
	return key;
}

uint32_t activity_owner_with_key(struct activity *activity, const char *key)
{
	char *names = xstrdup(key), *rest;
	const char *name = strtok_r(names, UNIT_SEPARATOR, &rest);
	uint32_t owner = 0;

	for (int depth = 0; name && depth < MAX_OWNER_DEPTH; depth++) {
		owner = child_owner(
			activity, owner,
			names_intern_bounded(&activity->names, name, ACTIVITY_MAX_NAMES));
		name = strtok_r(NULL, UNIT_SEPARATOR, &rest);
	}
	free(names);
	return owner;
}

void activity_visit_threads(const struct activity *activity,
			    void (*visit)(void *context, const struct thread *thread),
			    void *context)
{
	map_for_each(entry, activity->threads)
		visit(context, entry->value);
}
