#include "trace/python_process.h"

#include "base/clock.h"
#include "base/containers.h"

static void tell_refusal(struct process *process, const struct module *module)
{
	struct python_binary *binary = module->plan.python;

	if (binary->version || binary->refusal_told)
		return;
	binary->refusal_told = true;
	emit_notice(
		&process->context->emitter, process->options.pid, NOTICE_MEMORY,
		"Stacks have no Python frames, as %s %s; they are read from the usual builds of CPython 3.%d to 3.%d.",
		module_name(module), binary->refusal, PYTHON_OLDEST, PYTHON_NEWEST);
}

/* From the site of the probe on its code destructor, without which names could go stale. */
static bool locate(const struct process *process, const struct module *module,
		   struct python_process *python)
{
	const struct python_binary *binary = module->plan.python;

	map_for_each(site, process->sites) {
		struct code_location at = code_map_locate(process->code, site->key.address, ~0ULL);
		uint64_t bias = site->key.address - at.address;

		if (at.module != module ||
		    at.address - binary->code_destructor.address >= binary->code_destructor.size)
			continue;
		python->runtime = bias + binary->runtime;
		python->code_destructor = bias + binary->code_destructor.address;
		python->layout = binary->version->layout;
		return true;
	}
	return false;
}

void python_process_update(struct process *process)
{
	struct python_process *python = &process->slot->python;
	bool found = false;

	/* Of two, the first one's symbols hide the other's. */
	array_for_each(attachment, process->attachments) {
		if (found || !attachment->is_mapped || !attachment->module->plan.python)
			continue;
		tell_refusal(process, attachment->module);
		found = attachment->attached & CHANNEL_BIT(CHANNEL_PROCESS) &&
			locate(process, attachment->module, python);
	}
	/* Always a new one: code objects may have been freed while the channels were closed. */
	__atomic_store_n(&python->epoch, found ? clock_now_ns() : 0, __ATOMIC_SEQ_CST);
}
