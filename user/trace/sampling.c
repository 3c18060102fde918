#include "trace/sampling.h"

#include <string.h>

#include "base/clock.h"
#include "base/containers.h"
#include "target/sampler_state.h"
#include "trace/process_events.h"

#define HEAP_BIT CHANNEL_BIT(CHANNEL_HEAP)

const char sampling_absent_advice[] =
	"it has not loaded the sampler; start it under `tideline env --sample 512k`, or leave out --sample to probe its allocator";
const char sampling_unloaded_advice[] =
	"the sampler is not loaded into a static or set-id program, or where LD_PRELOAD is replaced; leave out --sample to probe its allocator";
const char sampling_bypassed_advice[] =
	"its malloc does not reach the sampler, being in the executable, earlier in LD_PRELOAD or a sanitizer's; leave out --sample to probe that allocator";
const char sampling_partial_advice[] =
	"it has or calls an allocator under other names than malloc, whose blocks the sampler does not see; --sample off probes it";
static const char evaded_advice[] =
	"it has loaded a library by RTLD_DEEPBIND or dlmopen, whose calls of malloc and free the sampler does not see; --sample off probes them";

/* All zero if it cannot be read. */
static struct sampler_state state_of(const struct process *process)
{
	struct sampler_state state;

	if (!process->sampling.state_address ||
	    sampler_state_read(process->live_tid, process->sampling.state_address, &state))
		return (struct sampler_state){ 0 };
	return state;
}

/* The loader maps what is preloaded before any other allocator but the executable's. */
void sampling_decide(struct process *process)
{
	const struct sample_option *option = &process->context->sample;
	struct sampling *sampling = &process->sampling;

	if (sampling->way != HEAP_UNDECIDED || !(process->options.channels & HEAP_BIT))
		return;
	if (option->period ||
	    (!option->is_off && sampling->state_address && !state_of(process).is_bypassed)) {
		sampling->way = HEAP_SAMPLED;
		return;
	}
	array_for_each(attachment, process->attachments)
		if (attachment->is_mapped && module_has(attachment->module, CHANNEL_HEAP) &&
		    !attachment->module->plan.is_sampler)
			sampling->way = HEAP_PROBED;
}

static bool has_device_runtime(const struct process *process)
{
	array_for_each(attachment, process->attachments)
		if (attachment->is_mapped &&
		    attachment->module->plan.channels & DEVICE_RUNTIME_CHANNELS)
			return true;
	return false;
}

uint32_t sampling_unwanted(const struct process *process, const struct attachment *attachment)
{
	const struct probe_plan *plan = &attachment->module->plan;
	bool is_sampled = process->sampling.way == HEAP_SAMPLED;
	uint32_t unwanted = 0;

	if (process->sampling.way != HEAP_UNDECIDED && plan->is_sampler != is_sampled)
		unwanted |= HEAP_BIT;
	if (process->sampling.way == HEAP_UNDECIDED && plan->is_sampler && attachment->is_mapped)
		unwanted |= HEAP_BIT;
	/* Without a device, tensors are heap blocks, and a trap for each would undo the saving. */
	if (is_sampled && module_has(attachment->module, CHANNEL_TORCH) &&
	    !has_device_runtime(process))
		unwanted |= CHANNEL_BIT(CHANNEL_TORCH);
	return unwanted;
}

static bool imports_any(const struct elf_file *file, const char *const *names)
{
	const Elf64_Shdr *section = elf_file_section(file, ".dynstr");
	char *text = elf_file_load(file, section);
	bool found = false;

	for (; text && *names && !found; names++)
		found = memmem(text, section->sh_size, *names, strlen(*names) + 1);
	free(text);
	return found;
}

/* An allocator and its mallocx family are wrapped only if there when the sampler started. */
static bool evades_sampler(const struct module *module, bool has_other_allocator, bool is_late)
{
	static const char *const own_names[] = { "allocx",    "mi_malloc", "mi_free",
						 "tc_malloc", "tc_free",   NULL };

	if (module_has(module, CHANNEL_HEAP))
		return module->plan.evades_sampler || (is_late && has_other_allocator);
	return has_other_allocator && imports_any(module->elf, own_names + !is_late);
}

static void emit_evasions(struct process *process, bool is_late)
{
	int allocators = 0;

	if (!process->sampling.is_evaded && state_of(process).is_evaded) {
		process->sampling.is_evaded = true;
		emit_notice(&process->context->emitter, process->options.pid, NOTICE_MEMORY,
			    "The heap's figures may be wrong: %s.", evaded_advice);
	}
	array_for_each(attachment, process->attachments)
		allocators += attachment->is_mapped &&
			      module_has(attachment->module, CHANNEL_HEAP) &&
			      !attachment->module->plan.is_sampler;
	array_for_each(attachment, process->attachments) {
		if (!attachment->is_mapped || attachment->is_known_to_sampling)
			continue;
		attachment->is_known_to_sampling = true;
		if (evades_sampler(attachment->module, allocators > 1, is_late))
			emit_notice(&process->context->emitter, process->options.pid, NOTICE_MEMORY,
				    "The heap's figures may be wrong because of %s: %s.",
				    module_name(attachment->module), sampling_partial_advice);
	}
}

void sampling_begin(struct process *process, uint64_t period, uint64_t time_ns)
{
	uint64_t asked = process->context->sample.period;

	if (process->sampling.way != HEAP_SAMPLED || process->sampling.period || !period ||
	    period > SAMPLER_MAX_PERIOD)
		return;
	process->sampling.period = period;
	if (asked && asked != period && !process->options.parent_pid)
		log_warning(
			"process %u takes a sample every %s, not %s: that is fixed at its start, by `tideline env --sample`",
			process->options.pid, units_bytes(period).text, units_bytes(asked).text);
	/* After an exec the window may still be open, for the last program's probed heap. */
	process->in_window &= ~HEAP_BIT;
	process_emit_windows(process, process->in_window | HEAP_BIT, time_ns);
	emit_evasions(process, false);
}

static void emit_inherited(void *context, uint64_t address, uint64_t size)
{
	struct process *process = context;

	emit_now(&process->context->emitter,
		 &(struct event){ EVENT_INHERITED, process->options.pid,
				  .alloc = { channel_allocator(CHANNEL_HEAP), STACK_UNKNOWN,
					     DEVICE_HOST, .address = address,
					     .size = MIN(size, UINT64_MAX - address) } });
}

void sampling_join(struct process *process)
{
	const struct sampling *sampling = &process->sampling;
	struct sampler_state state;
	int err = 0;

	if (sampling->period && process->has_new_code)
		emit_evasions(process, true);
	if (sampling->way != HEAP_SAMPLED || sampling->period || !sampling->state_address ||
	    !(process->slot->open & HEAP_BIT))
		return;
	state = state_of(process);
	if (!state.period)
		return;
	sampling_begin(process, state.period, clock_now_ns());
	/* A copy's blocks are its parent's, and counted there. */
	if (!process->options.is_copy)
		err = sampler_state_each_block(process->live_tid, &state, emit_inherited, process);
	if (err)
		emit_notice(
			&process->context->emitter, process->options.pid, NOTICE_MEMORY,
			"The sampler's table could not be read (%s), so blocks from before the capture are missing.",
			strerror(-err));
}

void sampling_emit_blind_spots(struct process *process)
{
	const struct emitter *emitter = &process->context->emitter;
	const struct sampling *sampling = &process->sampling;
	uint32_t pid = process->options.pid;

	if (!sampling->state_address)
		emit_notice(emitter, pid, NOTICE_MEMORY, "The heap was not seen: %s.",
			    sampling_unloaded_advice);
	else if (!sampling->period)
		emit_notice(emitter, pid, NOTICE_MEMORY, "The heap was not seen: %s.",
			    sampling_bypassed_advice);
}
