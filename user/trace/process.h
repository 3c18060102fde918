/* One traced process: the code that it has loaded, and the probes in that code. */
#pragma once

#include "base/range_map.h"
#include "trace/budget.h"
#include "trace/closer.h"
#include "trace/code_map.h"
#include "trace/emitter.h"
#include "trace/pages.h"
#include "trace/physical.h"
#include "trace/probes.h"
#include "trace/sampling.h"
#include "trace/trap_costs.h"

/* What all processes share. */
struct process_context {
	struct emitter emitter;
	struct probes *probes;
	struct probe_table *table;
	struct modules *modules;
	struct closer closer;
	struct trap_costs trap_costs; /* zero if they were not measured */
	struct sample_option sample;
	bool uprobe_multi;
	bool follow_children;
	bool told_of_other_tool;
	uint32_t processes_seen;
};

struct process_options {
	uint32_t pid;
	uint32_t parent_pid;
	uint32_t channels;   /* to trace, where the process has them */
	bool held;	     /* it waits for us before it runs new code */
	bool is_copy;	     /* forked, with no exec since */
	double max_overhead; /* a share of each thread's time; 0: any */
};

struct attachment {
	struct module *module;
	uint64_t inode; /* as its mappings have it */
	bool was_seen;
	bool was_late;
	bool is_known_to_sampling;
	bool is_mapped; /* in the current program */
	uint32_t tried; /* a bit for each channel */
	uint32_t attached;
	int *links[CHANNELS];
};

struct process {
	struct process_context *context;
	struct process_options options;
	uint32_t slot_index;
	struct process_slot *slot;
	struct physical *physical[CHANNELS]; /* once one has mapped any */
	int pid_fd;
	int root_fd;
	pid_t live_tid;
	bool has_new_code;
	uint64_t scanned_ns;
	struct code_map *code;
	struct range_map *file_ranges;
	struct attachment *attachments;
	struct site_entry {
		struct site_key key;
	} * sites;
	uint64_t new_code_ns; /* when the first unprobed code was mapped; 0 if it predates the scan
			       */
	uint32_t in_window;   /* channels that the stream knows as open */
	uint32_t ever_opened;
	uint32_t paused;   /* channels that are between windows */
	uint32_t windowed; /* those that the budget has ever paused */
	uint64_t paused_ns;
	bool has_explained_overspending;
	bool told_of_other_tool;
	struct budget budget;
	struct sampling sampling;
	struct pages *pages;	    /* while CHANNEL_PAGES is open */
	uint64_t unread_hook_state; /* its address, once the hook is mapped */
	uint64_t hook_sequence;	    /* pool calls up to this one were in that state */
	uint64_t hook_unsettled;    /* and those up to this one ran while it was read */
	char *unseen_io;	    /* the last such notice */
	uint64_t losses_read_ns;
	uint64_t reported_losses[CHANNELS][LOSS_CAUSES];
};

/* Announces the process, and reads its mappings. -ESRCH, without logging, if it is gone. */
int process_open(struct process_context *context, const struct process_options *options,
		 uint32_t slot_index, struct process **out);
/* Takes its probes off. */
void process_close(struct process *process);

void process_scan(struct process *process);
void process_add_code(struct process *process, const struct mapping *mapping, uint64_t time_ns);
/* Probes the code that has been added, and opens its channels. Logs its errors. */
int process_attach(struct process *process);
/* Takes the probes of these channels off, in the background. */
void process_detach(struct process *process, uint32_t channels);

/* For these, the channels are closed and the ring is drained. */
void process_after_exec(struct process *process, uint64_t time_ns);
void process_after_anchor_exit(struct process *process, uint64_t time_ns);

bool process_is_gone(const struct process *process);
