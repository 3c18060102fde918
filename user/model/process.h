/* One traced process: its pools, its steps, and how it lived and ended. */
#pragma once

#include "model/activity.h"
#include "model/failure.h"
#include "model/family.h"

/* Resident memory, and what the traced layers held when it was read. */
struct rss_sample {
	uint64_t time_ns;
	uint64_t anonymous_bytes;
	uint64_t total_bytes;
	uint64_t heap_bytes;
	uint64_t mapped_bytes;
};

/* Told of changes as they happen. Each function may be NULL. */
struct model_observer {
	void (*pool_changed)(void *context, const struct pool *pool, uint64_t time_ns);
	void (*slice_ended)(void *context, const struct process *process,
			    const struct slice *slice);
	void (*step_began)(void *context, const struct process *process);
	void (*step_ended)(void *context, const struct process *process);
	/* Not for a new mapping, nor when a pool forgets all its blocks. */
	void (*block_changed)(void *context, const struct pool *pool, const struct block *block,
			      bool added);
	void *context;
};

/* Arrays are growable ones, from base/containers.h. */
struct process {
	const struct model_observer *observer;
	uint32_t index; /* among the model's processes */
	uint32_t pid;
	uint32_t parent_pid;
	uint32_t inner_pid; /* in its own PID namespace; 0 if unknown */
	bool announced;	    /* else only its events are known: no name, command line or birth */
	bool from_birth;
	char *name;
	char *command_line;
	char *addresses;   /* IPv4, parted by blanks */
	uint64_t birth_ns; /* since the host booted */
	uint64_t traced_from_ns;

	bool ended;
	bool knows_exit; /* else its pid came again, and how it ended was not seen */
	uint64_t end_ns;
	struct event_exit exit;

	bool has_rss;
	struct rss_sample first_rss;
	struct rss_sample last_rss;
	uint64_t peak_rss_bytes;

	struct family **families;
	struct family_entry *more_families; /* an index of all but the first few */
	struct family *recent_family;
	struct pool **pools; /* of every family */
	uint32_t pools_made;
	struct pool *carried_pool; /* that carried blocks and sites go to */
	struct activity activity;
	uint32_t steps_begun;
	uint32_t steps_ended;
	uint64_t second_step_ns; /* when warm-up ended */
	uint64_t unmatched_accesses;
	struct failure *failures;
	struct event_loss *losses;
};

struct process *process_new(uint32_t pid, uint64_t time_ns, const struct model_observer *observer);
void process_free(struct process *process);

/* name must outlive the process. A family is known by its allocator, or else by its name. */
struct family *process_family(struct process *process, uint32_t allocator, const char *name,
			      enum layer layer);
/* The same pool in this process, which another replay of its capture has made; or NULL. */
const struct pool *process_twin_pool(const struct process *process, const struct pool *pool);
/* Takes every event of a process but those of its families. */
void process_apply(struct process *process, const struct event *event);
/* Takes the events of an allocator or a domain. */
void process_apply_to_family(struct family *family, const struct event *event);
/* Tells the observer of the ranges that are open, as unfinished. */
void process_report_open_slices(const struct process *process, uint64_t time_ns);
