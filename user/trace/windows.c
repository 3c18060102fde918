#include "trace/windows.h"

#include "base/clock.h"
#include "trace/process_events.h"

#define HEAP_BIT  CHANNEL_BIT(CHANNEL_HEAP)
#define TORCH_BIT CHANNEL_BIT(CHANNEL_TORCH)
/* Until the probes are off, and the recent share has forgotten them. */
#define SETTLING_NS (3 * NS_PER_SEC)

static void end_window(struct drain *drain, struct process *process, uint32_t channels)
{
	process->paused_ns = clock_now_ns();
	__atomic_fetch_and(&process->slot->open, ~channels, __ATOMIC_SEQ_CST);
	process->paused |= channels;
	process_detach(process, channels);
	drain_all(drain);
	process_emit_windows(process, process->in_window & ~channels, process->paused_ns);
}

static void begin_window(struct process *process)
{
	process->paused = 0;
	process->has_new_code = true;
}

static void add_to_windows(struct process *process, uint32_t channel, const char *what)
{
	const char *cheaper = process->sampling.period ? ", and a larger --sample costs less"
						       : ", and --level pages costs far less";

	if (process->windowed & channel)
		return;
	process->windowed |= channel;
	log_info(
		"probes took %.0f%% of a thread of process %u, so its %s is now traced in windows that keep to %g%% on average; --max-overhead off traces it throughout%s",
		100 * process->budget.recent_share, process->options.pid, what,
		100 * process->budget.share, channel == HEAP_BIT ? cheaper : "");
	emit_notice(
		&process->context->emitter, process->options.pid, NOTICE_MEMORY,
		"The %s was traced in windows, to keep probes to %g%% of any thread's time. --max-overhead off traces it throughout.",
		what, 100 * process->budget.share);
}

/* Without a device, PyTorch's tensors are heap blocks by another name. */
static bool traces_only_cpu_tensors(const struct process *process)
{
	return process->in_window & TORCH_BIT && !(process->in_window & DEVICE_RUNTIME_CHANNELS);
}

static void pause_tensors(struct drain *drain, struct process *process)
{
	add_to_windows(process, TORCH_BIT, "torch pool");
	end_window(drain, process, TORCH_BIT);
}

/* The heap probes are off, and the others still leave nothing to be earned. */
static void cut_further(struct drain *drain, struct process *process)
{
	if (traces_only_cpu_tensors(process)) {
		pause_tensors(drain, process);
	} else if (!process->has_explained_overspending) {
		process->has_explained_overspending = true;
		log_warning(
			"without its heap probes, process %u still loses %.0f%% of a thread to those on pools, marks and mappings, which stay on; the heap stays untraced while that lasts",
			process->options.pid, 100 * process->budget.recent_share);
	}
}

void windows_keep_budget(struct drain *drain, struct process *process, uint64_t now_ns)
{
	struct budget *budget = &process->budget;

	budget_update(budget, process->slot->costs, now_ns);
	if (process->in_window & HEAP_BIT && budget_is_spent(budget)) {
		add_to_windows(process, HEAP_BIT, "heap");
		end_window(drain, process, process->windowed);
	} else if (!(process->windowed & HEAP_BIT) && traces_only_cpu_tensors(process) &&
		   budget_is_spent(budget)) {
		pause_tensors(drain, process);
	} else if (process->paused && budget_is_earned(budget)) {
		begin_window(process);
	} else if (process->paused && now_ns > process->paused_ns + SETTLING_NS &&
		   budget->recent_share > budget->share / 2) {
		cut_further(drain, process);
	}
}

void windows_restart(struct drain *drain, struct process *process)
{
	if (!(process->in_window & HEAP_BIT))
		return;
	end_window(drain, process, HEAP_BIT);
	closer_wait(&process->context->closer);
	begin_window(process);
}
