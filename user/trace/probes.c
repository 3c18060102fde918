#include "trace/probes.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

#include "base/containers.h"
#include "probes.skel.h"
#include "trace/kernel.h"

#define KERNEL_STACK_SIZE 16384

static size_t mapped_size(const struct bpf_map *map)
{
	return (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
}

static void *map_array(const struct bpf_map *map)
{
	void *memory = mmap(NULL, mapped_size(map), PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_map__fd(map), 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static struct probes_bpf *open_skeleton(const struct probes_options *options,
					const struct shard_plan *shards)
{
	struct probes_bpf *bpf = probes_bpf__open_opts(kernel_open_options());

	if (!bpf)
		return NULL;
	bpf->rodata->pid_namespace = kernel_pid_namespace();
	bpf->rodata->kernel_stack_size = MAX(KERNEL_STACK_SIZE, getpagesize());
	bpf->rodata->shard_count = shards->count;
	bpf->rodata->cpus_per_shard = shards->cpus_each;
	bpf_program__set_autoload(bpf->progs.unmapping_entry, options->mappings);
	bpf_program__set_autoload(bpf->progs.mapping_exit, options->mappings);
	bpf_program__set_autoload(bpf->progs.page_fault, options->pages);
	if (options->uprobe_multi) {
		bpf_program__set_expected_attach_type(bpf->progs.function_entry,
						      ATTACH_TYPE_UPROBE_MULTI);
		bpf_program__set_expected_attach_type(bpf->progs.function_return,
						      ATTACH_TYPE_UPROBE_MULTI);
		/* A kernel that has it also lets probes allocate. */
		bpf_map__set_map_flags(bpf->maps.unseated, BPF_F_NO_PREALLOC);
		bpf_map__set_map_flags(bpf->maps.sites, BPF_F_NO_PREALLOC);
	}
	return bpf;
}

static int load(struct probes *probes, const struct probes_options *options)
{
	struct probes_bpf *bpf;
	int pattern, err;

	probes->shards =
		shards_plan(options->shards, sysconf(_SC_NPROCESSORS_ONLN), options->ring_size);
	bpf = probes->bpf = open_skeleton(options, &probes->shards);
	if (!bpf)
		return -errno;
	pattern = shards_create_one(&probes->shards);
	if (pattern < 0)
		return pattern;
	bpf_map__set_inner_map_fd(bpf->maps.shards, pattern);
	bpf_map__set_max_entries(bpf->maps.event_ring, options->ring_size);
	err = probes_bpf__load(bpf);
	close(pattern);
	if (err)
		return err;
	probes->options = *options;
	probes->urgent_fd = bpf_map__fd(bpf->maps.urgent_ring);
	probes->slots = map_array(bpf->maps.slots);
	probes->rules = map_array(bpf->maps.rules);
	probes->quick_sites = map_array(bpf->maps.quick_sites);
	return probes->slots && probes->rules && probes->quick_sites ? 0 : -errno;
}

/* A program that was loaded for uprobe_multi is refused by perf events. These share its maps. */
static struct probes_bpf *load_for_perf_events(const struct probes *probes)
{
	struct probes_bpf *bpf = open_skeleton(&(struct probes_options){ 0 }, &probes->shards);
	struct bpf_map *map;
	int err = bpf ? 0 : -errno;

	for (map = NULL; !err && (map = bpf_object__next_map(bpf->obj, map));)
		if (!bpf_map__is_internal(map))
			err = bpf_map__reuse_fd(map, bpf_object__find_map_fd_by_name(
							     probes->bpf->obj, bpf_map__name(map)));
	if (!err && probes_bpf__load(bpf) == 0)
		return bpf;
	probes_bpf__destroy(bpf);
	return NULL;
}

int probes_uprobe_program(struct probes *probes, bool multi, bool at_return)
{
	struct probes_bpf *bpf = probes->bpf;

	if (probes->options.uprobe_multi && !multi) {
		if (!probes->for_perf_events)
			probes->for_perf_events = load_for_perf_events(probes);
		bpf = probes->for_perf_events;
	}
	return bpf ? bpf_program__fd(at_return ? bpf->progs.function_return
					       : bpf->progs.function_entry)
		   : -1;
}

static int attach_process_life(struct probes *probes)
{
	const struct {
		const char *tracepoint;
		const struct bpf_program *program;
	} rows[] = {
		{ "sched_process_fork", probes->bpf->progs.process_fork },
		{ "sched_process_exec", probes->bpf->progs.process_exec },
		{ "sched_process_exit", probes->bpf->progs.thread_exit },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		int fd = bpf_raw_tracepoint_open(rows[i].tracepoint,
						 bpf_program__fd(rows[i].program));

		if (fd < 0)
			return fd;
		arrput(probes->links, fd);
	}
	return 0;
}

static int open_rings(struct probes *probes)
{
	const struct probes_bpf *bpf = probes->bpf;

	probes->event_rings = 1 + probes->shards.count;
	return ring_open(bpf_map__fd(bpf->maps.event_ring), probes->options.ring_size, probes->events)
		?: shards_open(&probes->shards, bpf_map__fd(bpf->maps.shards), probes->events + 1)
		?: ring_open(probes->urgent_fd, bpf_map__max_entries(bpf->maps.urgent_ring), &probes->urgent);
}

int probes_open(const struct probes_options *options, struct probes **out)
{
	struct probes *probes = xcalloc(1, sizeof(*probes));
	int err = load(probes, options) ?: attach_process_life(probes);

	if (err) {
		kernel_load_failed(err, "memory");
		goto fail;
	}
	err = open_rings(probes);
	if (err)
		goto fail;
	*out = probes;
	return 0;
fail:
	probes_close(probes);
	return err;
}

void probes_close(struct probes *probes)
{
	if (!probes)
		return;
	array_for_each(link, probes->links)
		close(*link);
	arrfree(probes->links);
	hmfree(probes->slot_by_pid);
	for (size_t i = 0; i < probes->event_rings; i++)
		ring_close(probes->events[i]);
	ring_close(probes->urgent);
	if (probes->slots)
		munmap(probes->slots, mapped_size(probes->bpf->maps.slots));
	if (probes->rules)
		munmap(probes->rules, mapped_size(probes->bpf->maps.rules));
	if (probes->quick_sites)
		munmap(probes->quick_sites, mapped_size(probes->bpf->maps.quick_sites));
	probes_bpf__destroy(probes->for_perf_events);
	probes_bpf__destroy(probes->bpf);
	free(probes);
}

static int attach_syscalls(struct probes *probes, int tracefs)
{
	static const struct {
		const char *tracepoint;
		bool is_entry;
		bool for_pages;
	} rows[] = {
		{ "sys_enter_munmap", true, false }, { "sys_exit_munmap", false, false },
		{ "sys_enter_mremap", true, false }, { "sys_exit_mremap", false, false },
		{ "sys_enter_madvise", true, true }, { "sys_exit_madvise", false, true },
		{ "sys_enter_brk", true, true },     { "sys_exit_brk", false, true },
		{ "sys_exit_mmap", false, false },
	};
	int entry_fd = bpf_program__fd(probes->bpf->progs.unmapping_entry);
	int exit_fd = bpf_program__fd(probes->bpf->progs.mapping_exit);
	int err = 0;

	for (size_t i = 0; i < ARRAY_SIZE(rows) && !err; i++)
		if (!rows[i].for_pages || probes->options.pages)
			err = attach_syscall(tracefs, rows[i].tracepoint,
					     rows[i].is_entry ? entry_fd : exit_fd, &probes->links);
	return err;
}

int probes_attach_mappings(struct probes *probes)
{
	int tracefs, err;

	if (probes->mapping_links_tried)
		return probes->mapping_links_err;
	tracefs = attach_open_tracefs();
	err = tracefs < 0 ? tracefs : attach_syscalls(probes, tracefs);
	if (!err && probes->options.pages)
		err = attach_page_faults(bpf_program__fd(probes->bpf->progs.page_fault),
					 &probes->links);
	if (tracefs >= 0)
		close(tracefs);
	probes->mapping_links_tried = true;
	probes->mapping_links_err = err;
	return err;
}

int probes_bind_slot(struct probes *probes, uint32_t pid, uint32_t slot)
{
	hmput(probes->slot_by_pid, pid, slot);
	return bpf_map_update_elem(bpf_map__fd(probes->bpf->maps.slot_by_pid), &pid, &slot,
				   BPF_ANY);
}

void probes_unbind_slot(struct probes *probes, uint32_t pid)
{
	(void)hmdel(probes->slot_by_pid, pid);
	bpf_map_delete_elem(bpf_map__fd(probes->bpf->maps.slot_by_pid), &pid);
}

int probes_find_slot(struct probes *probes, uint32_t pid)
{
	ptrdiff_t index = hmgeti(probes->slot_by_pid, pid);

	return index < 0 ? -1 : probes->slot_by_pid[index].value;
}

static bool has_key(const struct quick_site *quick, const struct site_key *key)
{
	return quick->key.address == key->address && quick->key.pid == key->pid;
}

int probes_set_site(struct probes *probes, const struct site_key *key, const struct call_site *site)
{
	struct quick_site *quick = &probes->quick_sites[quick_site_index(key)];
	bool is_ours = !quick->key.address || has_key(quick, key);
	int err;

	if (is_ours) {
		quick->site = *site;
		quick->key.pid = key->pid;
	}
	err = bpf_map_update_elem(bpf_map__fd(probes->bpf->maps.sites), key, site, BPF_ANY);
	if (is_ours && !err)
		__atomic_store_n(&quick->key.address, key->address, __ATOMIC_RELEASE);
	return err;
}

void probes_clear_site(struct probes *probes, const struct site_key *key)
{
	struct quick_site *quick = &probes->quick_sites[quick_site_index(key)];

	if (has_key(quick, key))
		__atomic_store_n(&quick->key.address, 0, __ATOMIC_RELEASE);
	bpf_map_delete_elem(bpf_map__fd(probes->bpf->maps.sites), key);
}

bool probes_claim_signal(struct probes *probes, uint32_t tid)
{
	return bpf_map_delete_elem(bpf_map__fd(probes->bpf->maps.held_threads), &tid) == 0;
}

uint64_t probes_missed(const struct probes *probes)
{
	struct bpf_program *program;
	uint64_t missed = 0;

	bpf_object__for_each_program(program, probes->bpf->obj) {
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);

		if (bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
			missed += info.recursion_misses;
	}
	return missed;
}
