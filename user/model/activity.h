/* What a process says that it is doing: ranges, marks and operators, thread by thread. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

#include "events/event.h"
#include "model/names.h"
#include "model/pool.h"

#define ACTIVITY_MAX_NAMES	    100000
#define ACTIVITY_MAX_OPERATOR_DEPTH 8

struct label {
	uint32_t name;
	uint32_t domain;
	uint32_t nvtx;
};

struct range_stats {
	struct label key;
	uint64_t count; /* of those that ended */
	uint64_t total_ns;
	uint64_t max_ns;
	uint64_t unfinished;
};

struct mark_stats {
	struct label key;
	uint64_t value; /* how many */
};

struct open_range {
	TAILQ_ENTRY(open_range) link;
	TAILQ_ENTRY(open_range) path_link;
	struct thread *thread; /* that started it */
	struct label label;
	uint32_t stats;		  /* index in activity.ranges */
	uint32_t step;		  /* if it is one */
	struct open_range *outer; /* of those without an id: the one that is ended after it */
	uint64_t stream;
	uint64_t start_ns;
};

struct running_operator {
	uint32_t name;
	uint64_t start_ns;
};

struct thread {
	uint32_t tid;
	char *name; /* or NULL */
	TAILQ_HEAD(open_ranges, open_range) open_ranges;
	struct open_ranges path; /* those of them that name an owner */
	uint32_t owner;
	bool owner_is_stale;
	uint32_t operator_depth;
	struct running_operator operators[ACTIVITY_MAX_OPERATOR_DEPTH];
};

enum slice_kind {
	SLICE_RANGE,
	SLICE_OPERATOR,
	SLICE_MARK,
};

/* A range or an operator that has ended, or a mark. */
struct slice {
	enum slice_kind kind;
	struct label label;
	uint32_t tid;
	uint32_t end_tid;
	uint32_t step;
	uint64_t ordinal; /* among those of its label; 0 if they are not counted */
	bool unfinished;  /* the process or the capture ended first */
	uint64_t stream;
	uint64_t start_ns;
	uint64_t end_ns;
};

/* All zero is a process that has done nothing. Hash maps are from base/containers.h. */
struct activity {
	struct names names;
	struct range_stats *ranges;
	struct mark_stats *marks;
	uint64_t unmatched_ends;
	uint64_t operators_begun;
	struct thread_entry *threads;
	struct thread *recent_thread;
	struct range_entry *ranges_by_id;
	struct owner_node *owners;
};

typedef void slice_visit_fn(void *context, const struct slice *slice);

void activity_clear(struct activity *activity);
void activity_name_thread(struct activity *activity, uint32_t tid, const char *name);
const char *activity_thread_name(const struct activity *activity, uint32_t tid); /* or NULL */

struct slice activity_mark(struct activity *activity, const struct event *event);
/* step is its number if the range is a step, else 0. */
void activity_start_range(struct activity *activity, const struct event *event, uint32_t step);
void activity_begin_operator(struct activity *activity, const struct event *event,
			     const char *name);
/* These two return false if nothing that matches was open. */
bool activity_end_range(struct activity *activity, const struct event *event, struct slice *slice);
bool activity_end_operator(struct activity *activity, const struct event *event,
			   struct slice *slice);
/* Each range that is open, as if it ended at time_ns. */
void activity_visit_open(const struct activity *activity, uint64_t time_ns, slice_visit_fn *visit,
			 void *context);
/* After an exec, what was open never ends. */
void activity_drop_open(struct activity *activity);

/* Fills in the owner and the operator. */
void activity_describe(struct activity *activity, uint32_t tid, struct moment *moment);
/* "forward/attention": the ranges that were open, outermost first. The caller frees it. */
char *activity_owner_path(const struct activity *activity, uint32_t owner);
/* The same in a form from which another activity can find it. The caller frees it. */
char *activity_owner_key(const struct activity *activity, uint32_t owner);
uint32_t activity_owner_with_key(struct activity *activity, const char *key);

void activity_visit_threads(const struct activity *activity,
			    void (*visit)(void *context, const struct thread *thread),
			    void *context);
