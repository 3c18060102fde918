/* The model from the inside, for analyses and outputs. They read it, and never write. */
#pragma once

#include "model/io_stats.h"
#include "model/losses.h"
#include "model/model.h"
#include "model/process.h"
#include "model/stacks.h"

struct notice {
	enum notice_topic topic;
	uint32_t pid; /* or 0 */
	const char *text;
};

/* Arrays are growable ones, from base/containers.h. */
struct model {
	uint64_t events;
	uint64_t now_ns;   /* the moment that the state is of */
	uint64_t limit_ns; /* later events are left out */
	uint64_t last_event_ns;
	uint64_t carried_ns; /* when it took over from an earlier capture, or 0; see carry.h */
	bool stopped;
	char *damage; /* or NULL */

	uint64_t start_unix_ns;
	const char *host; /* these three may be NULL */
	const char *kernel;
	const char *version;

	struct process **processes; /* in order of appearance */
	struct stacks *stacks;
	struct io_stats *io;
	struct notice *notices;
	struct loss_counts lost;
	struct event_loss *shared_losses; /* that can be any process's */

	struct model_observer observer;
	struct names names;
	struct source *allocators; /* by id */
	struct source *domains;
	struct pid_entry *by_pid;
	struct process *recent_process;
};

/* Before the first event: keep the state of that moment, but still learn later names. */
void model_stop_at(struct model *model, uint64_t time_ns);
void model_observe(struct model *model, const struct model_observer *observer);
void model_set_damage(struct model *model, const char *damage);

bool model_is_complete(const struct model *model);
/* The latest process with that pid, or NULL. */
const struct process *model_process(const struct model *model, uint32_t pid);
/* NULL for DOMAIN_GLOBAL. */
const char *model_domain_name(const struct model *model, uint32_t domain);

/* The moment that its figures are of: its exit, its last window's end, or the model's. */
uint64_t model_process_end_ns(const struct model *model, const struct process *process);
uint64_t model_pool_end_ns(const struct model *model, const struct pool *pool);

/* The losses that can have changed each kind of result. */
struct loss_counts model_pool_losses(const struct model *model, const struct pool *pool);
struct loss_counts model_mark_losses(const struct model *model, const struct process *process);
struct loss_counts model_io_losses(const struct model *model);
