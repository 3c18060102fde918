#include "trace/tracer.h"

#include <errno.h>
#include <linux/capability.h>
#include <malloc.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/version.h"
#include "trace/block_tracer.h"
#include "trace/drain.h"
#include "trace/kernel.h"
#include "trace/process_events.h"
#include "trace/windows.h"

#define SAMPLE_PERIOD_NS   (100 * NS_PER_MS)
#define BUDGET_PERIOD_NS   (20 * NS_PER_MS)
#define CHECK_PERIOD_NS	   NS_PER_SEC
#define MAX_GENERATIONS	   16
#define CHECKS_TO_RECOVER  4
#define IO_LOOKS_PER_CHECK 8

struct tracer {
	struct tracer_options options;
	struct process_context context;
	struct drain drain;
	struct block_tracer *block;
	struct process *by_slot[MAX_PROCESSES];
	/* These outlast a process, whose child may be announced after it has gone. */
	struct process_options options_by_slot[MAX_PROCESSES];
	struct process **processes;
	uint32_t next_slot;
	uint64_t next_sample_ns;
	uint64_t next_budget_ns;
	uint64_t next_check_ns;
	uint64_t reported_misses;
	size_t io_looks;
	bool has_failed;
	bool is_full;
	bool has_missed_children;
	bool is_out_of_memory;
	int checks_over_cap;
};

/* Each module keeps descriptors, and so does each perf-event probe. */
static void raise_file_limit(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

bool tracer_may_use_return_probes(const struct tracer_options *options)
{
	return !options->no_return_probes && !attach_return_probes_meet_seccomp();
}

/* A forked child inherits the breakpoints, and only perf events take them out of one not traced. */
static bool uses_uprobe_multi(const struct tracer_options *options)
{
	return !options->force_perf_events &&
	       !(options->no_children && kernel_has_capability(CAP_SYS_ADMIN)) &&
	       attach_has_uprobe_multi();
}

static struct probes_options needed_probes(const struct tracer_options *options, bool uprobe_multi)
{
	bool pages = options->level == TRACE_PAGES;

	return (struct probes_options){ options->ring_size, uprobe_multi,
					pages || (options->level != TRACE_POOLS &&
						  !options->no_syscall_tracepoints),
					pages, options->ring_shards };
}

static int load_probes(struct tracer *tracer, const struct tracer_options *options)
{
	struct process_context *context = &tracer->context;
	bool multi = uses_uprobe_multi(options);
	bool allow_return_probes = tracer_may_use_return_probes(options);
	struct probes_options needed = needed_probes(options, multi);
	int err;

	context->follow_children = !options->no_children;
	context->uprobe_multi = multi;
	context->sample = options->sample;
	context->modules = modules_new(options->table, allow_return_probes);
	err = probes_open(&needed, &context->probes)
		      ?: drain_open(&tracer->drain, context, tracer->by_slot, options->max_stacks);
	if (!err && options->measures_overhead)
		err = trap_costs_measure(context->probes, multi, allow_return_probes,
					 &context->closer, &context->trap_costs);
	if (!err && needed.pages && (err = probes_attach_mappings(context->probes)))
		log_error(err, "--level pages needs the syscall tracepoints (%s): %s",
			  strerror(-err), attach_tracefs_advice);
	return err;
}

int tracer_open(const struct tracer_options *options, struct tracer **out)
{
	struct tracer *tracer = xcalloc(1, sizeof(*tracer));
	int err;

	raise_file_limit();
	tracer->options = *options;
	tracer->context.table = options->table;
	err = options->io_only ? 0 : load_probes(tracer, options);
	if (err) {
		tracer_close(tracer);
		return err;
	}
	*out = tracer;
	return 0;
}

void tracer_close(struct tracer *tracer)
{
	if (!tracer)
		return;
	array_for_each(process, tracer->processes)
		process_close(*process);
	arrfree(tracer->processes);
	block_tracer_close(tracer->block);
	drain_close(&tracer->drain);
	probes_close(tracer->context.probes);
	closer_wait(&tracer->context.closer);
	modules_free(tracer->context.modules);
	free(tracer);
}

int tracer_survey(struct tracer *tracer, pid_t pid, struct survey *survey)
{
	return survey_take(tracer->context.modules, pid, survey);
}

int tracer_start(struct tracer *tracer, const struct event_sink *sink)
{
	struct emitter *emitter = &tracer->context.emitter;
	struct utsname host;
	int err =
		block_tracer_open(&(struct block_tracer_options){ .sink = *sink }, &tracer->block);

	if (err)
		return err;
	uname(&host);
	/* Rates are of the capture's whole length, so it has no part in which nothing is seen. */
	*emitter = (struct emitter){ *sink, block_tracer_start_ns(tracer->block) };
	event_deliver(sink, &(struct event){ EVENT_START, .start = { clock_read_ns(CLOCK_REALTIME),
								     host.nodename, host.release,
								     TIDELINE_VERSION } });
	for (int channel = CHANNEL_HEAP; channel < CHANNELS; channel++) {
		const struct channel_info *info =
			probe_table_channel(tracer->context.table, channel);

		if (info->pool)
			event_deliver(sink,
				      &(struct event){ EVENT_ALLOCATOR,
						       .allocator = { channel_allocator(channel),
								      info->layer, info->pool } });
	}
	return 0;
}

/* In rotation, so that a straggling record is unlikely to find its slot in new hands. */
static int free_slot(struct tracer *tracer)
{
	if (arrlen(tracer->processes) == MAX_PROCESSES)
		return -1;
	while (tracer->by_slot[tracer->next_slot % MAX_PROCESSES])
		tracer->next_slot++;
	return tracer->next_slot++ % MAX_PROCESSES;
}

static int attach_new_code(struct tracer *tracer, struct process *process)
{
	int err = process_attach(process);

	if (process->unread_hook_state)
		decode_hook_state(tracer->drain.mstx, process);
	return err;
}

static int add_process(struct tracer *tracer, const struct process_options *options)
{
	struct process *process;
	int slot, err;

	if (drain_find_process(&tracer->drain, options->pid))
		return 0;
	slot = free_slot(tracer);
	if (slot < 0) {
		if (!tracer->is_full)
			emit_notice(
				&tracer->context.emitter, 0, NOTICE_GENERAL,
				"Only %d processes are traced at once; %u and later ones were left out while there was no room.",
				MAX_PROCESSES, options->pid);
		tracer->is_full = true;
		return 0;
	}
	tracer->options_by_slot[slot] = *options;
	err = process_open(&tracer->context, options, slot, &process);
	if (err)
		return err;
	tracer->by_slot[slot] = process;
	arrput(tracer->processes, process);
	err = block_tracer_follow(tracer->block, options->pid) ?: attach_new_code(tracer, process);
	process_emit_rss(process);
	return err;
}

int tracer_add(struct tracer *tracer, pid_t pid, enum trace_level level, bool held)
{
	struct process_options options = { pid, .channels = trace_level_channels(level),
					   .held = held,
					   .max_overhead = tracer->options.max_overhead };

	if (tracer->options.no_syscall_tracepoints)
		options.channels &= ~CHANNEL_BIT(CHANNEL_MMAP);
	return add_process(tracer, &options);
}

static void add_child(struct tracer *tracer, const struct new_child *child)
{
	struct process_options options = tracer->options_by_slot[child->parent_slot];
	int err;

	options.parent_pid = options.pid;
	options.pid = child->pid;
	options.is_copy = child->is_copy;
	err = add_process(tracer, &options);
	if (err == -ESRCH && !tracer->has_missed_children)
		emit_notice(
			&tracer->context.emitter, options.parent_pid, NOTICE_MEMORY,
			"Some of its children ended before they could be probed, and are not shown. `tideline record -- COMMAND` misses none.");
	tracer->has_missed_children |= err == -ESRCH;
	tracer->has_failed |= err && err != -ESRCH;
}

/* Returns whether there were any. */
static bool add_children(struct tracer *tracer)
{
	struct new_child *children = tracer->drain.children;
	bool found = children;

	tracer->drain.children = NULL;
	array_for_each(child, children)
		add_child(tracer, child);
	arrfree(children);
	return found;
}

static void emit_last_words(struct process *process)
{
	pages_flush(process->pages);
	process_emit_losses(process);
	process_emit_blind_spots(process);
}

static void remove_process(struct tracer *tracer, size_t index)
{
	struct process *process = tracer->processes[index];

	emit_last_words(process);
	if (process->slot->exit_ns)
		process_emit_exit(process);
	block_tracer_forget(tracer->block, process->options.pid);
	mstx_decoder_forget(tracer->drain.mstx, process);
	tracer->by_slot[process->slot_index] = NULL;
	arrdel(tracer->processes, index);
	process_close(process);
}

/* Deals with an exec or the loss of the probes, behind every record that came before it. */
static void catch_up(struct tracer *tracer, struct process *process)
{
	uint64_t exec_ns = __atomic_exchange_n(&process->slot->exec_ns, 0, __ATOMIC_SEQ_CST);
	uint64_t anchor_exit_ns =
		__atomic_exchange_n(&process->slot->anchor_exit_ns, 0, __ATOMIC_SEQ_CST);

	if (!exec_ns && !anchor_exit_ns)
		return;
	/* We may have opened a channel just after the probe closed them. */
	__atomic_store_n(&process->slot->open, 0, __ATOMIC_SEQ_CST);
	drain_all(&tracer->drain);
	pages_flush(process->pages);
	if (anchor_exit_ns)
		process_after_anchor_exit(process, anchor_exit_ns);
	if (exec_ns) {
		mstx_decoder_forget(tracer->drain.mstx, process);
		process_after_exec(process, exec_ns);
	}
}

static void emit_missed(struct tracer *tracer)
{
	uint64_t missed = probes_missed(tracer->context.probes);

	if (missed > tracer->reported_misses)
		emit_now(&tracer->context.emitter,
			 &(struct event){ EVENT_LOSS,
					  .loss = { LOSS_PROBE_MISSED, SOURCE_ANY_PROBE,
						    .count = missed - tracer->reported_misses } });
	tracer->reported_misses = missed;
}

/* Live heap blocks are nearly always what fills it, and a new window lets go of them. */
static void keep_memory_cap(struct tracer *tracer)
{
	const struct emitter *emitter = &tracer->context.emitter;
	struct units_text cap = units_bytes(tracer->options.max_memory);
	struct proc_rss own;

	if (tracer->checks_over_cap)
		malloc_trim(0);
	if (proc_read_rss(getpid(), &own) || own.anonymous_bytes <= tracer->options.max_memory) {
		tracer->checks_over_cap = 0;
	} else if (++tracer->checks_over_cap == 1) {
		log_warning(
			"reached its memory cap of %s, and forgets the heap blocks that are live; raise --max-memory to keep them",
			cap.text);
		emit_notice(
			emitter, 0, NOTICE_MEMORY,
			"tideline reached its memory cap of %s, and began a new heap window; raise --max-memory to keep every block.",
			cap.text);
		array_for_each(process, tracer->processes)
			windows_restart(&tracer->drain, *process);
	} else if (tracer->checks_over_cap == CHECKS_TO_RECOVER) {
		emit_notice(emitter, 0, NOTICE_GENERAL,
			    "The recording was ended early, at tideline's memory cap of %s.",
			    cap.text);
		log_error(
			-ENOMEM,
			"cannot keep to its memory cap of %s, and stops: raise --max-memory, or lower --max-stacks",
			cap.text);
		tracer->is_out_of_memory = tracer->has_failed = true;
	}
}

/* In turns, as each look reads all of a process's mounts while the rings wait. */
static void look_for_unseen_io(struct tracer *tracer)
{
	size_t count = arrlenu(tracer->processes);

	for (size_t i = 0; i < MIN(count, IO_LOOKS_PER_CHECK); i++)
		process_emit_unseen_io(tracer->processes[tracer->io_looks++ % count]);
}

static bool is_due(uint64_t *next_ns, uint64_t period_ns)
{
	uint64_t now = clock_now_ns();

	if (now < *next_ns)
		return false;
	*next_ns = now + period_ns;
	return true;
}

static void poll_processes(struct tracer *tracer)
{
	bool sample = is_due(&tracer->next_sample_ns, SAMPLE_PERIOD_NS);
	bool budget = tracer->options.measures_overhead &&
		      is_due(&tracer->next_budget_ns, BUDGET_PERIOD_NS);
	bool check = is_due(&tracer->next_check_ns, CHECK_PERIOD_NS);

	drain_all(&tracer->drain);
	for (ptrdiff_t i = arrlen(tracer->processes) - 1; i >= 0; i--) {
		struct process *process = tracer->processes[i];

		catch_up(tracer, process);
		/* The exit probe misses only a process that was dying as it was added. */
		if (process->slot->exit_ns || (check && process_is_gone(process))) {
			/* Its children's children may go by its slot too. */
			for (int round = 0; round < MAX_GENERATIONS; round++) {
				drain_all(&tracer->drain);
				if (!add_children(tracer))
					break;
			}
			block_tracer_poll(tracer->block);
			remove_process(tracer, i);
			continue;
		}
		if (budget)
			windows_keep_budget(&tracer->drain, process, clock_now_ns());
		tracer->has_failed |= attach_new_code(tracer, process) != 0;
		pages_flush(process->pages);
		if (sample) {
			process_emit_rss(process);
			process_emit_losses(process);
		}
	}
	if (check)
		look_for_unseen_io(tracer);
	add_children(tracer);
	if (sample)
		keep_memory_cap(tracer);
	if (check)
		emit_missed(tracer);
	modules_sweep(tracer->context.modules);
	stacks_emit_names(tracer->drain.stacks, false, clock_now_ns());
}

void tracer_poll(struct tracer *tracer)
{
	if (!tracer->options.io_only)
		poll_processes(tracer);
	block_tracer_poll(tracer->block);
}

int tracer_fd(const struct tracer *tracer)
{
	return tracer->options.io_only ? -1 : tracer->context.probes->urgent_fd;
}

bool tracer_claim_signal(struct tracer *tracer, pid_t tid)
{
	return probes_claim_signal(tracer->context.probes, tid);
}

struct tracer_status tracer_status(const struct tracer *tracer)
{
	struct tracer_status status = { arrlen(tracer->processes),
					.is_out_of_memory = tracer->is_out_of_memory };

	array_for_each(process, tracer->processes) {
		status.overhead = MAX(status.overhead, (*process)->budget.recent_share);
		status.is_between_windows |= (*process)->paused != 0;
	}
	return status;
}

bool tracer_has_process(const struct tracer *tracer, pid_t pid)
{
	return drain_find_process(&tracer->drain, pid);
}

bool tracer_has_failed(const struct tracer *tracer)
{
	return tracer->has_failed;
}

void tracer_freeze(struct tracer *tracer)
{
	array_for_each(process, tracer->processes)
		__atomic_store_n(&(*process)->slot->open, 0, __ATOMIC_SEQ_CST);
}

static void stop_processes(struct tracer *tracer)
{
	struct process_context *context = &tracer->context;
	size_t row = 0;

	tracer_freeze(tracer);
	closer_add(&context->closer, &context->probes->links);
	drain_all(&tracer->drain);
	array_for_each(process, tracer->processes) {
		process_emit_rss(*process);
		process_emit_unseen_io(*process);
		emit_last_words(*process);
		process_close(*process);
	}
	array_clear(tracer->processes);
	for (const char *symbol; (symbol = probe_table_next_unfound(context->table, &row));)
		emit_notice(&context->emitter, 0, NOTICE_MEMORY,
			    "%s was not traced, so its pool is wrong or missing: %s.", symbol,
			    survey_unfound_advice);
	emit_missed(tracer);
}

void tracer_stop(struct tracer *tracer)
{
	uint64_t stopped_ns;

	if (!tracer->options.io_only)
		stop_processes(tracer);
	stopped_ns = clock_now_ns();
	if (tracer->block)
		block_tracer_stop(tracer->block);
	if (!tracer->options.io_only)
		stacks_emit_names(tracer->drain.stacks, true, stopped_ns);
	emit_at(&tracer->context.emitter, stopped_ns, &(struct event){ .kind = EVENT_STOP });
}
