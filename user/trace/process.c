#include "trace/process.h"

#include <errno.h>
#include <link.h>
#include <poll.h>
#include <string.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "elf/vdso.h"
#include "bpf/hook_call.h"
#include "bpf/sampler_abi.h"
#include "target/hook_env.h"
#include "target/proc.h"
#include "trace/kernel.h"
#include "trace/process_events.h"
#include "trace/python_process.h"

#define MSTX_LIBRARY_CHANNELS (CHANNEL_BIT(CHANNEL_MARKS) | CHANNEL_BIT(CHANNEL_REGIONS))
/* A probe traps for this long before its channel opens and after it closes. */
#define MULTI_RESERVE_NS (100 * NS_PER_MS)
#define PERF_RESERVE_NS	 (750 * NS_PER_MS)

static struct attachment *attachment_of(struct process *process, struct module *module)
{
	array_for_each(attachment, process->attachments)
		if (attachment->module == module)
			return attachment;
	module->users++;
	arrput(process->attachments, (struct attachment){ .module = module });
	return &arrlast(process->attachments);
}

static void set_sites(struct process *process, const struct module *module,
		      const struct mapping *mapping)
{
	const struct trap_costs *costs = &process->context->trap_costs;

	array_for_each(probe, module->plan.probes) {
		uint64_t into = probe->offset - mapping->offset;
		struct site_entry entry = { { mapping->start + into, process->options.pid } };
		struct call_site site = probe->site;

		site.slot = process->slot_index;
		site.cost_ns = costs->emulated_ns ? trap_costs_of(costs, probe) : 0;
		/* If the table is full, each hit of this probe is counted as a loss. */
		if (into >= mapping->end - mapping->start ||
		    probes_set_site(process->context->probes, &entry.key, &site))
			continue;
		hmputs(process->sites, entry);
		/* A held process is seen from the hook's first call, and a copy's table is its
		 * parent's. */
		if (site.channel == CHANNEL_HOOK && !process->options.held &&
		    !process->options.is_copy)
			process->unread_hook_state = probe_plan_locate(
				module->elf, probe, entry.key.address, HOOK_STATE_SYMBOL);
		if (site.channel == CHANNEL_HOOK && !process->options.is_copy &&
		    hook_env_names_other_tool(process->live_tid))
			process->slot->has_other_tool = true;
		if (site.shape.action == ACTION_SAMPLER)
			process->sampling.state_address = probe_plan_locate(
				module->elf, probe, entry.key.address, SAMPLER_STATE_SYMBOL);
		if (site.shape.action == ACTION_LOADER) {
			uint64_t debug = probe_plan_locate(module->elf, probe, entry.key.address,
							   "_r_debug");

			process->slot->loader_state =
				debug ? debug + offsetof(struct r_debug, r_state) : 0;
		}
	}
}

static void clear_sites(struct process *process)
{
	map_for_each(entry, process->sites)
		probes_clear_site(process->context->probes, &entry->key);
	hmfree(process->sites);
}

static void report_unreachable(struct process *process, const char *path)
{
	bool is_jit_code = strstr(path, "/memfd:") == path || strstr(path, "/dev/") == path;

	log_debug("cannot reach '%s' of process %u", path, process->options.pid);
	if (!is_jit_code && !kernel_lets_open_mapped_files())
		emit_notice(
			&process->context->emitter, process->options.pid, NOTICE_MEMORY,
			"%s cannot be opened, so its allocators are not seen and stacks end in it. Another user's files take CAP_DAC_READ_SEARCH, and replaced ones CAP_CHECKPOINT_RESTORE too.",
			path);
}

void process_add_code(struct process *process, const struct mapping *mapping, uint64_t time_ns)
{
	struct module *module = NULL;
	struct attachment *attachment;

	if ((mapping->inode || !strcmp(mapping->path, VDSO_NAME)) &&
	    modules_get(process->context->modules, process->live_tid, process->root_fd, mapping,
			&module) == -ENOENT)
		report_unreachable(process, mapping->path);
	/* The loader probe does this in time for the libraries that the loader maps. */
	if (code_map_add(process->code, mapping, module, time_ns))
		__atomic_fetch_add(&process->slot->generation, 1, __ATOMIC_RELAXED);
	if (!module)
		return;
	set_sites(process, module, mapping);
	attachment = attachment_of(process, module);
	attachment->inode = mapping->inode;
	if (attachment->is_mapped)
		return;
	attachment->is_mapped = true;
	if (module->plan.channels && !process->new_code_ns)
		process->new_code_ns = time_ns;
	process->has_new_code = true;
}

static void add_scanned(void *context, const struct mapping *mapping)
{
	struct process *process = context;
	struct range range = { .start = mapping->start, .end = mapping->end };

	if (mapping_is_file(mapping)) {
		range_map_remove(process->file_ranges, &range, NULL, NULL);
		range_map_insert(process->file_ranges, &range);
	}
	if (mapping->executable && !code_map_has(process->code, mapping))
		process_add_code(process, mapping, 0);
}

void process_scan(struct process *process)
{
	process->live_tid = proc_live_thread(process->options.pid) ?: process->live_tid;
	if (process->root_fd >= 0)
		close(process->root_fd);
	process->root_fd = proc_open_root(process->live_tid);
	process->scanned_ns = clock_now_ns();
	mapping_each(process->live_tid, add_scanned, process);
}

static void detach_module(struct process *process, struct attachment *attachment, uint32_t channels)
{
	for (int channel = 0; channel < CHANNELS; channel++)
		if (channels & CHANNEL_BIT(channel))
			closer_add(&process->context->closer, &attachment->links[channel]);
	attachment->tried &= ~channels;
	attachment->attached &= ~channels;
}

void process_detach(struct process *process, uint32_t channels)
{
	array_for_each(attachment, process->attachments)
		detach_module(process, attachment, channels);
}

static void note_still_mapped(void *context, const struct mapping *mapping)
{
	struct process *process = context;

	array_for_each(attachment, process->attachments)
		attachment->was_seen |= mapping->executable && attachment->inode == mapping->inode;
}

/*
 * A probe goes by inode and offset. Left on a file that is then rewritten in place and loaded
 * again, it would put a breakpoint in the middle of the new code.
 */
static void detach_unloaded(struct process *process)
{
	bool has_detached = false;

	array_for_each(attachment, process->attachments)
		attachment->was_seen = false;
	if (mapping_each(process->live_tid, note_still_mapped, process))
		return;
	array_for_each(attachment, process->attachments) {
		if (attachment->was_seen || !attachment->attached)
			continue;
		detach_module(process, attachment, ~0U);
		attachment->is_mapped = false;
		has_detached = true;
	}
	if (has_detached)
		closer_wait(&process->context->closer);
}

/*
 * Probes are tied to one thread, and cannot be relied on after it exits. For uprobe_multi that
 * must be the main thread.
 */
static struct uprobe_request choose_method(struct process *process)
{
	struct process_slot *slot = process->slot;
	pid_t pid = process->options.pid;

	if (!slot->anchor_tid)
		slot->anchor_tid = proc_live_thread(pid) ?: process->live_tid;
	process->live_tid = slot->anchor_tid;
	return (struct uprobe_request){ .multi = process->context->uprobe_multi &&
						 process->live_tid == pid,
					.tid = process->live_tid };
}

static int attach_channel(struct process *process, struct attachment *attachment, int channel)
{
	struct probes *probes = process->context->probes;
	struct uprobe_request entries = choose_method(process), returns;
	int err;

	entries.file_fd = elf_file_fd(attachment->module->elf);
	entries.program_fd = probes_uprobe_program(probes, entries.multi, false);
	returns = entries;
	returns.program_fd = probes_uprobe_program(probes, entries.multi, true);
	returns.at_return = true;
	array_for_each(probe, attachment->module->plan.probes) {
		if (probe->site.channel != channel)
			continue;
		arrput(entries.offsets, probe->offset);
		if (probe->has_return_probe)
			arrput(returns.offsets, probe->offset);
	}
	/* Returns first: the channel may be open already, for another file. */
	err = attach_uprobes(&returns, &attachment->links[channel])
		      ?: attach_uprobes(&entries, &attachment->links[channel]);
	arrfree(entries.offsets);
	arrfree(returns.offsets);
	if (!err) {
		attachment->attached |= CHANNEL_BIT(channel);
		return 0;
	}
	closer_add(&process->context->closer, &attachment->links[channel]);
	return err;
}

static int report_attach_failure(struct process *process, const struct module *module, int err)
{
	emit_notice(&process->context->emitter, process->options.pid, NOTICE_MEMORY,
		    "The calls into %s are not seen, as it could not be probed (%s).", module->path,
		    strerror(-err));
	return log_error(err, "cannot probe %s in process %u (%s): %s", module->path,
			 process->options.pid, strerror(-err), attach_remedy(err));
}

static uint32_t wanted_channels(const struct process *process)
{
	return process->options.channels & ~process->paused &
	       ~(process->slot->hook_serves_library ? MSTX_LIBRARY_CHANNELS : 0);
}

/* Those that no file's probes serve. Returns the ones that can be opened. */
static uint32_t attach_kernel_channels(struct process *process)
{
	uint32_t channels = process->options.channels &
			    (CHANNEL_BIT(CHANNEL_MMAP) | CHANNEL_BIT(CHANNEL_PAGES));
	int err = channels ? probes_attach_mappings(process->context->probes) : 0;

	if (!err)
		return channels;
	process->options.channels &= ~channels;
	emit_notice(&process->context->emitter, process->options.pid, NOTICE_MEMORY,
		    "mmap is not traced, as the syscall tracepoints are out of reach (%s): %s.",
		    strerror(-err), attach_tracefs_advice);
	return 0;
}

/* Probes outlast an exec, and the last program's heap may have been seen the other way. */
static void choose_heap_probes(struct process *process)
{
	bool has_detached = false;

	sampling_decide(process);
	array_for_each(attachment, process->attachments) {
		uint32_t stale = attachment->attached & sampling_unwanted(process, attachment);

		detach_module(process, attachment, stale);
		has_detached |= stale;
	}
	if (has_detached)
		closer_wait(&process->context->closer);
}

int process_attach(struct process *process)
{
	uint32_t wanted = wanted_channels(process), open;
	int result = 0;

	if (__atomic_exchange_n(&process->slot->has_unloaded, 0, __ATOMIC_SEQ_CST))
		detach_unloaded(process);
	if (!process->has_new_code && !(process->slot->open & ~wanted))
		return 0;
	choose_heap_probes(process);
	/* A channel stays open while its library is unloaded, as nothing is missed. */
	open = CHANNEL_BIT(CHANNEL_PROCESS) | attach_kernel_channels(process) |
	       (process->slot->open & wanted);
	array_for_each(attachment, process->attachments) {
		uint32_t missing = attachment->module->plan.channels & wanted & ~attachment->tried &
				   ~sampling_unwanted(process, attachment);

		if (!attachment->is_mapped)
			continue;
		attachment->tried |= missing;
		for (int channel = 0; channel < CHANNELS; channel++) {
			int err = missing & CHANNEL_BIT(channel)
					  ? attach_channel(process, attachment, channel)
					  : 0;

			if (err && err != -ESRCH && proc_live_thread(process->options.pid))
				result = report_attach_failure(process, attachment->module, err);
		}
		if (missing && process->new_code_ns)
			process_emit_late_probes(process, attachment);
		open |= attachment->attached & wanted;
	}
	python_process_update(process);
	process_emit_windows(process, open, clock_now_ns());
	__atomic_store_n(&process->slot->open, open, __ATOMIC_SEQ_CST);
	sampling_join(process);
	process_detach(process, ~wanted);
	if (open & CHANNEL_BIT(CHANNEL_PAGES) && !process->pages) {
		process->pages = pages_new(&process->context->emitter, process->options.pid);
		pages_note_resident(process->pages, process->live_tid);
	}
	process->has_new_code = false;
	process->new_code_ns = 0;
	return result;
}

static void forget_physical(struct process *process)
{
	for (int channel = 0; channel < CHANNELS; channel++) {
		physical_free(process->physical[channel]);
		process->physical[channel] = NULL;
	}
}

static void reset_address_space(struct process *process)
{
	forget_physical(process);
	pages_free(process->pages);
	process->pages = NULL;
	code_map_free(process->code);
	range_map_free(process->file_ranges);
	process->code = code_map_new();
	process->file_ranges = range_map_new();
	array_for_each(attachment, process->attachments)
		attachment->is_mapped = false;
	process->new_code_ns = 0;
	process->has_new_code = true;
}

/* Old probes that still fired beside new ones would count each call twice. */
static void replace_probes(struct process *process)
{
	process_detach(process, ~0U);
	if (process->context->uprobe_multi)
		closer_wait(&process->context->closer);
	process->slot->anchor_tid = 0;
	process->has_new_code = true;
}

void process_after_exec(struct process *process, uint64_t time_ns)
{
	process->options.is_copy = false;
	process->hook_sequence = process->hook_unsettled = 0;
	process->slot->loader_state = 0;
	process->slot->hook_serves_library = false;
	memset(process->slot->named_domains, 0, sizeof(process->slot->named_domains));
	process_emit_identity(process, EVENT_EXEC, time_ns);
	if (process->sampling.period)
		process->in_window &= ~CHANNEL_BIT(CHANNEL_HEAP);
	process->sampling = (struct sampling){ 0 };
	if (!process->options.held)
		process_emit_windows(process, 0, time_ns);
	if (__atomic_exchange_n(&process->slot->probes_orphaned, 0, __ATOMIC_SEQ_CST))
		replace_probes(process);
	clear_sites(process);
	reset_address_space(process);
	process_scan(process);
}

void process_after_anchor_exit(struct process *process, uint64_t time_ns)
{
	pid_t anchor = process->slot->anchor_tid;

	/* Only allocators have windows. */
	if (process->in_window & (MSTX_LIBRARY_CHANNELS | CHANNEL_BIT(CHANNEL_HOOK)))
		process_count_loss(process, CHANNEL_REGIONS, LOSS_PROBE_MISSED);
	process_emit_windows(process, 0, time_ns);
	emit_notice(
		&process->context->emitter, process->options.pid, NOTICE_MEMORY,
		"Thread %d exited and took the probes with it, so they were set again; what happened in between is not known.",
		anchor);
	forget_physical(process);
	replace_probes(process);
	/* The exit probe runs while the thread still looks alive. */
	for (int tries = 0; tries < 100 && proc_live_thread(process->options.pid) == anchor;
	     tries++)
		usleep(1000);
}

int process_open(struct process_context *context, const struct process_options *options,
		 uint32_t slot_index, struct process **out)
{
	struct process *process = xcalloc(1, sizeof(*process));

	*process = (struct process){ context,
				     *options,
				     slot_index,
				     &context->probes->slots[slot_index],
				     .pid_fd = pidfd_open(options->pid, 0),
				     .root_fd = -1 };
	*process->slot = (struct process_slot){
		.generation = (uint64_t)++context->processes_seen << 32,
		.hold = options->held,
		.follow_children = context->follow_children,
	};
	process->budget.share = options->max_overhead;
	process->budget.reserve_ns = context->uprobe_multi ? MULTI_RESERVE_NS : PERF_RESERVE_NS;
	reset_address_space(process);
	/* Before the scan, so that an exec or an exit cannot slip in between. */
	if (process->pid_fd < 0 || probes_bind_slot(context->probes, options->pid, slot_index) ||
	    !proc_live_thread(options->pid)) {
		process_close(process);
		return -ESRCH;
	}
	process_emit_identity(process, EVENT_PROCESS, clock_now_ns());
	process_scan(process);
	*out = process;
	return 0;
}

void process_close(struct process *process)
{
	if (!process)
		return;
	probes_unbind_slot(process->context->probes, process->options.pid);
	process_detach(process, ~0U);
	clear_sites(process);
	array_for_each(attachment, process->attachments)
		attachment->module->users--;
	arrfree(process->attachments);
	free(process->unseen_io);
	forget_physical(process);
	pages_free(process->pages);
	code_map_free(process->code);
	range_map_free(process->file_ranges);
	if (process->pid_fd >= 0)
		close(process->pid_fd);
	if (process->root_fd >= 0)
		close(process->root_fd);
	free(process);
}

bool process_is_gone(const struct process *process)
{
	return poll(&(struct pollfd){ .fd = process->pid_fd, .events = POLLIN }, 1, 0) > 0;
}
