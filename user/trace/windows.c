#include "trace/windows.h"

#include "base/clock.h"
#include "trace/process_events.h"

#define HEAP_BIT CHANNEL_BIT(CHANNEL_HEAP)

static void end_window(struct drain *drain, struct process *process)
{
	uint64_t now_ns = clock_now_ns();

	__atomic_fetch_and(&process->slot->open, ~HEAP_BIT, __ATOMIC_SEQ_CST);
	process->paused = HEAP_BIT;
	process_detach(process, HEAP_BIT);
	drain_all(drain);
	process_emit_windows(process, process->in_window & ~HEAP_BIT, now_ns);
}

static void explain_windows(struct process *process)
{
	if (process->has_explained_windows)
		return;
	process->has_explained_windows = true;
	log_info(
		"probes took %.0f%% of a thread of process %u, so its heap is now traced in windows that keep to %g%% on average; --max-overhead off keeps exact tracing, and --level pages costs far less",
		100 * process->budget.recent_share, process->options.pid,
		100 * process->budget.share);
	emit_notice(
		&process->context->emitter, process->options.pid, NOTICE_MEMORY,
		"The heap was traced in windows, so that probes took no more than %g%% of any thread's time. --max-overhead off traces it throughout.",
		100 * process->budget.share);
}

void windows_keep_budget(struct drain *drain, struct process *process, uint64_t now_ns)
{
	budget_update(&process->budget, process->slot->costs, now_ns);
	if (process->in_window & HEAP_BIT && budget_is_spent(&process->budget)) {
		end_window(drain, process);
		explain_windows(process);
	} else if (process->paused && budget_is_earned(&process->budget)) {
		process->paused = 0;
		process->has_new_code = true;
	}
}

void windows_restart(struct drain *drain, struct process *process)
{
	if (!(process->in_window & HEAP_BIT))
		return;
	end_window(drain, process);
	closer_wait(&process->context->closer);
	process->paused = 0;
	process->has_new_code = true;
}
