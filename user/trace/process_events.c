#include "trace/process_events.h"

#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/containers.h"
#include "target/filesystem.h"
#include "target/proc.h"
#include "trace/survey.h"

static void emit(struct process *process, uint64_t time_ns, struct event *event)
{
	event->pid = process->options.pid;
	emit_at(&process->context->emitter, time_ns, event);
}

void process_emit_identity(struct process *process, enum event_kind kind, uint64_t time_ns)
{
	const struct process_options *options = &process->options;
	char *addresses = proc_read_addresses(options->pid);
	pid_t *threads = proc_threads(options->pid);
	struct proc_info info = { 0 };
	char name[PROC_NAME_SIZE];

	if (kind == EVENT_PROCESS)
		process->losses_read_ns = time_ns;
	proc_read_info(options->pid, &info);
	emit(process, time_ns,
	     &(struct event){ kind, .process = {
					    .start_ns = info.start_ns,
					    .parent_pid = options->parent_pid,
					    .from_birth = options->held && !options->is_copy,
					    .name = info.name,
					    .command_line = info.command_line,
					    .inner_pid = info.inner_pid,
					    .addresses = addresses,
				    } });
	array_for_each(tid, threads)
		if (proc_read_name(*tid, name) == 0)
			emit(process, time_ns,
			     &(struct event){ EVENT_THREAD, .tid = *tid, .thread = { name } });
	arrfree(threads);
	free(addresses);
}

void process_emit_windows(struct process *process, uint32_t open, uint64_t time_ns)
{
	const struct sampling *sampling = &process->sampling;

	/* A sampler that never starts must not leave a heap that looks empty. */
	if (sampling->way == HEAP_SAMPLED && !sampling->period)
		open &= ~CHANNEL_BIT(CHANNEL_HEAP);
	/* A held process has its allocator only once the loader has mapped it, and misses nothing.
	 */
	if (process->options.held && open)
		open |= process->in_window & ~process->paused;
	for (int channel = CHANNEL_HEAP; channel < CHANNELS; channel++)
		if ((open ^ process->in_window) & CHANNEL_BIT(channel))
			emit(process, time_ns,
			     &(struct event){ EVENT_WINDOW,
					      .window = { channel_allocator(channel),
							  open >> channel & 1,
							  channel == CHANNEL_HEAP ? sampling->period
										  : 0 } });
	if (open & ~process->in_window & CHANNEL_BIT(CHANNEL_HEAP))
		log_debug("tracing the heap of %s process %u",
			  process->options.is_copy	? "forked"
			  : process->options.parent_pid ? "spawned"
							: "target",
			  process->options.pid);
	process->in_window = open;
	process->ever_opened |= open;
}

void process_emit_late_probes(struct process *process, struct attachment *attachment)
{
	const struct module *module = attachment->module;

	if (attachment->was_late ||
	    (process->options.held && process->slot->unheld_ns < process->new_code_ns))
		return;
	attachment->was_late = true;
	emit_notice(
		&process->context->emitter, process->options.pid, NOTICE_MEMORY,
		"%s was probed %s after it was loaded, and calls into it until then were not seen.%s",
		module_name(module), units_duration(clock_now_ns() - process->new_code_ns).text,
		process->options.held ? "" : " `tideline record -- COMMAND` misses none.");
}

void process_emit_rss(struct process *process)
{
	struct proc_rss rss;

	if (proc_read_rss(process->live_tid, &rss)) {
		process->live_tid = proc_live_thread(process->options.pid) ?: process->live_tid;
		return;
	}
	/* The new program's figures must not precede the news of it. */
	if (!process->slot->exec_ns)
		emit(process, clock_now_ns(),
		     &(struct event){ EVENT_RSS, .rss = { rss.anonymous_bytes, rss.file_bytes,
							  rss.shared_bytes } });
}

static struct event_loss loss_in(enum channel channel)
{
	if (channel >= CHANNEL_HEAP)
		return (struct event_loss){ .source = SOURCE_ALLOCATOR,
					    .allocator = channel_allocator(channel) };
	if (channel == CHANNEL_MARKS)
		return (struct event_loss){ .source = SOURCE_MARKS };
	return (struct event_loss){ .source = channel == CHANNEL_REGIONS ? SOURCE_REGIONS
									 : SOURCE_ANY_PROBE };
}

/* Of each target. Every child of a script inherits the tool, so the first stands for them all. */
static void emit_other_tool(struct process *process)
{
	struct process_context *context = process->context;

	if (!process->slot->has_other_tool ||
	    (process->options.parent_pid ? context->told_of_other_tool
					 : process->told_of_other_tool))
		return;
	context->told_of_other_tool = process->told_of_other_tool = true;
	emit_notice(
		&context->emitter, process->options.pid, NOTICE_MEMORY,
		"Another tool has MSTX's calls to itself, so only those through libms_tools_ext.so are seen. Start the program without that tool, in LD_PRELOAD or MSTX_INJECTION_PATH.");
}

/* Dated at the earliest that they can have happened, however long the reader was held up. */
void process_emit_losses(struct process *process)
{
	uint64_t since_ns = process->losses_read_ns;

	process->losses_read_ns = clock_now_ns();
	emit_other_tool(process);
	for (int channel = 0; channel < CHANNELS; channel++) {
		for (int cause = 0; cause < LOSS_CAUSES; cause++) {
			uint64_t total = process->slot->lost[channel][cause];
			uint64_t *reported = &process->reported_losses[channel][cause];
			struct event event = { EVENT_LOSS, .loss = loss_in(channel) };

			if (total == *reported)
				continue;
			event.loss.cause = cause;
			event.loss.count = total - *reported;
			*reported = total;
			emit(process, since_ns, &event);
		}
	}
}

void process_emit_unseen_io(struct process *process)
{
	char *notice = filesystem_unseen_io(process->live_tid);

	if (!notice)
		return;
	if (!process->unseen_io || strcmp(notice, process->unseen_io) != 0)
		emit_notice(&process->context->emitter, process->options.pid, NOTICE_IO, "%s",
			    notice);
	free(process->unseen_io);
	process->unseen_io = notice;
}

/* Frameworks that tell of their pools only through the hook, or a function that may be stripped. */
static const struct framework {
	const char *library;
	const char *name;
	bool has_usage_function;
} frameworks[] = {
	{ "libtorch_npu.so", "torch_npu", true },
	{ "libatb.so", "ATB", false },
	{ "libmindspore_ascend.so", "MindSpore", false },
};

static void emit_framework_notices(struct process *process, const struct module *module)
{
	const struct emitter *emitter = &process->context->emitter;
	bool hooked = process->ever_opened & CHANNEL_BIT(CHANNEL_HOOK);
	uint32_t pid = process->options.pid;

	for (const struct framework *f = frameworks; f < frameworks + ARRAY_SIZE(frameworks); f++) {
		if (strncmp(module_name(module), f->library, strlen(f->library)) != 0)
			continue;
		if (!hooked && !(f->has_usage_function && module_has(module, CHANNEL_TORCH)))
			emit_notice(
				emitter, pid, NOTICE_MEMORY,
				"%s is loaded, but it reports its pool only to a tool that was there at its start. Start it with `tideline record -- COMMAND`, or under `tideline env` and attach later.",
				f->name);
		if (hooked && !strcmp(f->name, "MindSpore"))
			emit_notice(
				emitter, pid, NOTICE_MEMORY,
				"With the hook library loaded, MindSpore uses its enhanced debugging memory pool in place of the usual one; --no-hook avoids that, and hides the pool.");
	}
}

void process_emit_blind_spots(struct process *process)
{
	const struct emitter *emitter = &process->context->emitter;
	uint32_t allocators = process->ever_opened & ~CHANNEL_BIT(CHANNEL_MMAP);
	bool loader_failed = process->slot->wait_status == W_EXITCODE(127, 0);

	if (process->sampling.way == HEAP_SAMPLED && !loader_failed)
		sampling_emit_blind_spots(process);
	else if (process->options.channels & CHANNEL_BIT(CHANNEL_HEAP) &&
		 (process->options.held || !process->options.parent_pid) &&
		 !(allocators >> CHANNEL_HEAP) && !loader_failed)
		emit_notice(emitter, process->options.pid, NOTICE_MEMORY,
			    "There is no allocator to trace: %s.", survey_no_allocator_advice);
	array_for_each(attachment, process->attachments) {
		if (!attachment->is_mapped)
			continue;
		if (process->new_code_ns && !attachment->tried &&
		    attachment->module->plan.channels & process->options.channels &
			    ~process->paused & ~CHANNEL_BIT(CHANNEL_PROCESS) &
			    ~sampling_unwanted(process, attachment))
			emit_notice(
				emitter, process->options.pid, NOTICE_MEMORY,
				"%s was loaded just before the end, and no call into it was seen.",
				module_name(attachment->module));
		emit_framework_notices(process, attachment->module);
		array_for_each(row, attachment->module->plan.refused_rows)
			emit_notice(emitter, process->options.pid, NOTICE_MEMORY,
				    "%s in %s is not traced: %s.",
				    probe_table_row(process->context->table, *row)->symbol,
				    module_name(attachment->module), survey_refusal_advice);
	}
}

void process_emit_exit(struct process *process)
{
	const struct process_slot *slot = process->slot;
	int status = slot->wait_status;
	struct event_exit exit = { EXIT_BY_CALL, WEXITSTATUS(status) };

	if (WIFSIGNALED(status))
		exit = (struct event_exit){ slot->oom_killed ? EXIT_BY_OOM_KILL : EXIT_BY_SIGNAL,
					    WTERMSIG(status) };
	emit(process, slot->exit_ns, &(struct event){ EVENT_EXIT, .exit = exit });
}
