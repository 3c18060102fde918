#include "trace/block_probes.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "block.skel.h"
#include "target/disk_watch.h"
#include "trace/kernel.h"

/* A busy disk takes some 30 cells on each CPU that completes its requests. */
#define BASE_CELLS	  8192
#define CELLS_PER_CPU	  512
#define CELLS_PER_DISK	  64
#define OWNERS_PER_CPU	  256 /* each CPU keeps up to 128 of an LRU map's free entries to itself */
#define BASE_OWNERS	  8192
#define SMALL_TABLE_SHARE 4
#define FLIGHTS_PER_CPU	  2048

_Static_assert((int)BLOCK_READ == IO_READ && (int)BLOCK_WRITE == IO_WRITE &&
		       (int)BLOCK_FLUSH == IO_FLUSH && (int)BLOCK_DISCARD == IO_DISCARD &&
		       (int)BLOCK_OTHER == IO_OTHER,
	       "the probes number operations as events do");

/* The flags that say something about a request, by their names in enum req_flag_bits. */
static const struct {
	const char *enumerator;
	const char *name;
} request_flags[] = {
	{ "__REQ_SYNC", "sync" },	 { "__REQ_META", "meta" },
	{ "__REQ_PRIO", "priority" },	 { "__REQ_FUA", "fua" },
	{ "__REQ_RAHEAD", "readahead" }, { "__REQ_BACKGROUND", "background" },
	{ "__REQ_IDLE", "idle" },	 { "__REQ_NOMERGE", "nomerge" },
	{ "__REQ_NOWAIT", "nowait" },
};

struct block_probes {
	struct block_probes_options options;
	struct block_bpf *skel;
	struct ring_buffer *ring;
	uint32_t left_to_drain;
	uint32_t flag_masks[ARRAY_SIZE(request_flags)];
	struct block_cell *cells; /* both tables, mapped */
	uint32_t cells_per_table;
	struct block_gaps reported;
	struct disk_watch *watch;
};

/* What the kernel's BTF says */

/* Which of a tracepoint's arguments points to the named struct, or -ENOENT. */
static int find_argument(const struct btf *btf, const char *typedef_name, const char *struct_name)
{
	int id = btf__find_by_name_kind(btf, typedef_name, BTF_KIND_TYPEDEF);
	const struct btf_type *prototype;

	if (id < 0)
		return -ENOENT;
	prototype =
		btf__type_by_id(btf, btf__type_by_id(btf, btf__type_by_id(btf, id)->type)->type);
	/* The first parameter is the probe's own data. */
	for (int i = 1; i < btf_vlen(prototype); i++) {
		const struct btf_type *type = btf__type_by_id(btf, btf_params(prototype)[i].type);

		if (btf_is_ptr(type) &&
		    !strcmp(btf__name_by_offset(btf, btf__type_by_id(btf, type->type)->name_off),
			    struct_name))
			return i - 1;
	}
	return -ENOENT;
}

static int find_subjects(const struct btf *btf, struct block_settings *settings)
{
	static const struct {
		const char *tracepoint;
		const char *subject;
	} subjects[BLOCK_TRACEPOINTS] = {
		[BLOCK_RQ_ISSUE] = { "btf_trace_block_rq_issue", "request" },
		[BLOCK_RQ_REQUEUE] = { "btf_trace_block_rq_requeue", "request" },
		[BLOCK_GETRQ] = { "btf_trace_block_getrq", "bio" },
		[BLOCK_BIO_FRONTMERGE] = { "btf_trace_block_bio_frontmerge", "bio" },
		[BLOCK_BIO_QUEUE] = { "btf_trace_block_bio_queue", "bio" },
	};

	for (int i = 0; i < BLOCK_TRACEPOINTS; i++) {
		int position = find_argument(btf, subjects[i].tracepoint, subjects[i].subject);

		if (position < 0)
			return log_error(position,
					 "this kernel's BTF has no %s that takes a %s: "
					 "block I/O needs CONFIG_BLOCK and CONFIG_BPF_EVENTS",
					 subjects[i].tracepoint, subjects[i].subject);
		settings->subject_at[i] = position;
	}
	return 0;
}

static void find_flags(const struct btf *btf, uint32_t *masks)
{
	int id = btf__find_by_name_kind(btf, "req_flag_bits", BTF_KIND_ENUM);
	const struct btf_type *type = id < 0 ? NULL : btf__type_by_id(btf, id);

	for (int i = 0; type && i < btf_vlen(type); i++) {
		const struct btf_enum *bit = &btf_enum(type)[i];

		for (size_t flag = 0; flag < ARRAY_SIZE(request_flags); flag++)
			if (!strcmp(btf__name_by_offset(btf, bit->name_off),
				    request_flags[flag].enumerator))
				masks[flag] = 1U << bit->val;
	}
}

static int ask_kernel(struct block_probes *probes, struct block_settings *settings)
{
	struct btf *btf = btf__load_vmlinux_btf();
	int err;

	if (!btf)
		return log_errno("cannot read the kernel's BTF");
	find_flags(btf, probes->flag_masks);
	err = find_subjects(btf, settings);
	btf__free(btf);
	return err;
}

/* Translating what the probes send */

static const char *device_name(const struct block_probes *probes, uint32_t device,
			       const union block_name *name)
{
	return probes->options.disks ? probes->options.disks[device].name : name->text;
}

static const char *kernel_activity(const char *comm)
{
	static const struct {
		const char *prefix;
		const char *activity;
	} activities[] = {
		{ "flush-", "writeback" },	 { "writeback", "writeback" },
		{ "jbd2/", "journal" },		 { "xfs-cil/", "journal" },
		{ "xfs-log/", "journal" },	 { "kswapd", "reclaim" },
		{ "kthrotld", BLOCK_THROTTLED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(activities); i++)
		if (!strncmp(comm, activities[i].prefix, strlen(activities[i].prefix)))
			return activities[i].activity;
	return comm;
}

static struct io_owner translate_owner(const struct block_probes *probes, uint32_t submitter,
				       uint32_t pid, uint64_t cgroup, const char *comm)
{
	struct io_owner owner = { .kind = IO_OWNER_UNKNOWN, .name = "" };

	if (cgroup)
		owner.cgroup = disk_cgroups_path(probes->options.cgroups, cgroup);
	if (submitter & BLOCK_SUBMITTER_KERNEL) {
		owner.kind = IO_OWNER_KERNEL;
		owner.name = kernel_activity(comm);
	} else if (pid) {
		owner.kind = IO_OWNER_PROCESS;
		owner.pid = pid;
		owner.name = comm;
	} else if (cgroup) {
		owner.kind = IO_OWNER_CGROUP;
	}
	return owner;
}

static int pass_request(void *context, void *data, size_t size __attribute__((unused)))
{
	struct block_probes *probes = context;
	const struct block_completion *record = data;
	const struct block_flight *flight = &record->flight;
	const struct block_owner *owner = &flight->owner;
	struct io_request request = {
		.device = device_name(probes, flight->device, &record->disk),
		.op = flight->op_and_flags & BLOCK_OP_MASK,
		.owner = translate_owner(probes, owner->submitter, owner->pid, owner->cgroup,
					 owner->comm),
		.tid = owner->tid,
		.failed = flight->failed,
		.sector = flight->bytes ? flight->sector : 0,
		.bytes = flight->bytes,
		.queue_ns = flight->queue_ns,
		.device_ns = record->completed_ns - flight->issued_ns,
		.completed_ns = record->completed_ns,
	};

	probes->options.on_request(probes->options.context, &request);
	return --probes->left_to_drain ? 0 : -EAGAIN;
}

static void name_flags(const struct block_probes *probes, uint32_t flags, char *text)
{
	char *end = text;

	*text = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(request_flags); i++)
		if (flags & probes->flag_masks[i])
			end = stpcpy(stpcpy(end, end > text ? "," : ""), request_flags[i].name);
}

static void read_octave(const struct block_cell *cell, uint32_t octave, struct histogram *times)
{
	for (uint32_t step = 0; step < HISTOGRAM_STEPS; step++) {
		struct histogram_bucket bucket = { octave * HISTOGRAM_STEPS + step,
						   cell->steps[step] };

		if (bucket.count)
			arrput(times->buckets, bucket);
		times->count += bucket.count;
	}
	times->sum = cell->sum;
	times->min = cell->min;
	times->max = cell->max;
}

static void pass_cell(const struct block_probes *probes, const struct block_cell *cell)
{
	const union block_cell_key *key = &cell->key;
	const struct block_probes_options *options = &probes->options;
	bool by_cgroup = options->grouping == BLOCK_BY_CGROUP;
	char flags[ARRAY_SIZE(request_flags) * sizeof("background,")];
	struct io_row part = {
		.device = device_name(probes, key->device, &cell->disk),
		.op = key->op_and_flags & BLOCK_OP_MASK,
		.flags = options->by_flags ? flags : NULL,
		.owner = translate_owner(probes, key->submitter, by_cgroup ? 0 : key->owner,
					 by_cgroup ? key->owner : 0, cell->comm),
		.bytes = cell->bytes,
		.errors = cell->errors,
		.has_pattern = options->with_pattern,
		.sequential = cell->sequential,
		.requeued = cell->requeued,
	};
	struct histogram *times = key->metric == BLOCK_DEVICE_TIME  ? &part.device_ns
				  : key->metric == BLOCK_QUEUE_TIME ? &part.queue_ns
								    : &part.total_ns;

	name_flags(probes, key->op_and_flags, flags);
	for (int i = 0; i < BLOCK_SIZE_CLASSES; i++)
		part.sizes[i] = cell->sizes[i];
	read_octave(cell, key->octave, times);
	options->on_row(options->context, &part);
	histogram_clear(times);
}

/* Loading */

/* A power of two, and twice that where rows are many. */
static uint32_t cells_per_table(const struct block_probes_options *options)
{
	uint32_t cells = BASE_CELLS / (options->small_tables ? SMALL_TABLE_SHARE : 1) +
			 CELLS_PER_CPU * get_nprocs() + CELLS_PER_DISK * disk_count();

	return 2U << histogram_log2(cells - 1)
		  << (options->grouping >= BLOCK_BY_PROCESS || options->by_flags);
}

static int fill_settings(const struct block_probes_options *options,
			 struct block_settings *settings)
{
	if (arrlen(options->disks) > BLOCK_MAX_DISK_FILTERS)
		return log_error(-E2BIG,
				 "that is %td disks, and at most %d can be chosen: "
				 "choose none to see them all",
				 arrlen(options->disks), BLOCK_MAX_DISK_FILTERS);
	array_for_each(disk, options->disks) {
		struct block_disk_filter *filter =
			&settings->disk_filters[settings->disk_filter_count++];

		strncpy(filter->name.text, disk->whole_name, sizeof(filter->name.text));
		memset(filter->mask.text, 0xff, strlen(disk->whole_name) + 1);
		filter->first_sector = disk->first_sector;
		filter->end_sector = disk->end_sector;
	}
	settings->cell_mask = cells_per_table(options) - 1;
	settings->slow_ns = options->slow_ns;
	settings->cgroup = options->cgroup;
	settings->grouping = options->grouping;
	settings->needs_cgroups = options->cgroups != NULL;
	settings->cgroups_are_v1 = options->cgroups && disk_cgroups_are_v1(options->cgroups);
	settings->only_followed = options->only_followed;
	settings->send_followed = options->send_followed;
	settings->needs_owners = options->grouping != BLOCK_BY_DEVICE || options->cgroups ||
				 options->only_followed || options->send_followed ||
				 options->slow_ns;
	settings->by_flags = options->by_flags;
	settings->with_total = options->with_total;
	settings->with_pattern = options->with_pattern;
	return 0;
}

/* Maps are preallocated, so those that this run will not use are shrunk. */
static void fit_to_settings(struct block_bpf *skel, const struct block_settings *settings)
{
	bpf_map__set_max_entries(skel->maps.cells, 2 * (settings->cell_mask + 1));
	bpf_map__set_max_entries(skel->maps.doorbell, getpagesize());
	if (!settings->needs_owners) {
		bpf_map__set_max_entries(skel->maps.kept_owners, 1);
		bpf_map__set_max_entries(skel->maps.other_owners, 1);
		bpf_map__set_max_entries(skel->maps.followed, 1);
		bpf_program__set_autoload(skel->progs.request_made, false);
		bpf_program__set_autoload(skel->progs.bio_prepended, false);
	}
	if (!settings->send_followed && !settings->slow_ns)
		bpf_map__set_max_entries(skel->maps.completions, getpagesize());
}

static void shrink_tables(struct block_bpf *skel)
{
	bpf_map__set_max_entries(
		skel->maps.other_flights,
		MIN(BLOCK_MAX_IN_FLIGHT,
		    MAX(BLOCK_MAX_IN_FLIGHT / SMALL_TABLE_SHARE, FLIGHTS_PER_CPU * get_nprocs())));
	bpf_map__set_max_entries(skel->maps.other_owners,
				 BASE_OWNERS + OWNERS_PER_CPU * get_nprocs());
}

/* The probe on bios runs for every disk's. It is needed whenever a volume could yet appear. */
static void fit_to_disks(struct block_bpf *skel, const struct disk *disks)
{
	bool needs_bios = !disks;

	array_for_each(disk, disks)
		needs_bios |= !disk->has_requests;
	bpf_program__set_autoload(skel->progs.bio_queued, needs_bios);
	bpf_program__set_autoload(skel->progs.bio_completed, needs_bios);
}

static int attach_one(struct bpf_program *program, struct bpf_link **link)
{
	if (!bpf_program__autoload(program))
		return 0;
	*link = bpf_program__attach(program);
	return *link ? 0 : log_errno("cannot attach to %s", bpf_program__section_name(program));
}

/* If this fails, each of the volume's bios goes on counting as lost. */
static void attach_to_late_volume(void *context)
{
	struct block_bpf *skel = context;

	attach_one(skel->progs.bio_queued, &skel->links.bio_queued);
}

static int attach_to_bios(struct block_probes *probes)
{
	struct block_bpf *skel = probes->skel;

	if (probes->options.bios_on_demand && !probes->options.disks)
		probes->watch = disk_watch_start(bpf_map__fd(skel->maps.doorbell),
						 attach_to_late_volume, skel);
	skel->bss->bios_watched_late = probes->watch != NULL;
	return probes->watch ? 0 : attach_one(skel->progs.bio_queued, &skel->links.bio_queued);
}

/* Ends before beginnings, so that whatever is seen to begin is seen to end. */
static int attach(struct block_probes *probes)
{
	struct block_bpf *skel = probes->skel;
	int err = 0;
#define PROBE(name)                                 \
	{                                           \
		skel->progs.name, &skel->links.name \
	}
	const struct {
		struct bpf_program *program;
		struct bpf_link **link;
	} order[] = {
		PROBE(request_made),	 PROBE(bio_prepended), PROBE(request_completed),
		PROBE(request_requeued), PROBE(bio_completed), PROBE(request_issued),
	};
#undef PROBE

	for (size_t i = 0; i < ARRAY_SIZE(order) && !err; i++)
		err = attach_one(order[i].program, order[i].link);
	err = err ?: attach_to_bios(probes);
	skel->bss->live_since_ns = clock_now_ns();
	return err;
}

static size_t mapped_bytes(const struct block_probes *probes)
{
	return 2 * sizeof(struct block_cell) * probes->cells_per_table;
}

static int map_cells(struct block_probes *probes)
{
	void *cells;

	probes->cells_per_table = probes->skel->rodata->settings.cell_mask + 1;
	cells = mmap(NULL, mapped_bytes(probes), PROT_READ | PROT_WRITE, MAP_SHARED,
		     bpf_map__fd(probes->skel->maps.cells), 0);
	if (cells == MAP_FAILED)
		return log_errno("cannot map the block probes' tables");
	probes->cells = cells;
	return 0;
}

static int start(struct block_probes *probes)
{
	struct block_bpf *skel = probes->skel = block_bpf__open_opts(kernel_open_options());
	int err;

	if (!skel)
		return log_errno("cannot open the block probes");
	err = fill_settings(&probes->options, &skel->rodata->settings);
	if (!err)
		err = ask_kernel(probes, &skel->rodata->settings);
	if (err)
		return err;
	skel->rodata->pid_namespace = kernel_pid_namespace();
	skel->bss->live_since_ns = UINT64_MAX;
	if (probes->options.small_tables)
		shrink_tables(skel);
	fit_to_settings(skel, &skel->rodata->settings);
	fit_to_disks(skel, probes->options.disks);
	err = block_bpf__load(skel);
	if (err)
		return kernel_load_failed(err, "block");
	probes->ring =
		ring_buffer__new(bpf_map__fd(skel->maps.completions), pass_request, probes, NULL);
	if (!probes->ring)
		return log_errno("cannot map the block probes' ring");
	return map_cells(probes) ?: attach(probes);
}

int block_probes_open(const struct block_probes_options *options, struct block_probes **out)
{
	struct block_probes *probes = xcalloc(1, sizeof(*probes));
	int err;

	probes->options = *options;
	err = start(probes);
	if (err) {
		block_probes_close(probes);
		return err;
	}
	*out = probes;
	return 0;
}

void block_probes_detach(struct block_probes *probes)
{
	disk_watch_stop(probes->watch);
	probes->watch = NULL;
	/* Each probe that goes makes the others miss their other halves, which is no loss. */
	probes->skel->bss->detaching = true;
	block_bpf__detach(probes->skel);
}

void block_probes_close(struct block_probes *probes)
{
	if (!probes)
		return;
	disk_watch_stop(probes->watch);
	if (probes->cells)
		munmap(probes->cells, mapped_bytes(probes));
	ring_buffer__free(probes->ring);
	block_bpf__destroy(probes->skel);
	free(probes);
}

/* Running */

int block_probes_follow(struct block_probes *probes, uint32_t pid)
{
	uint8_t yes = 1;

	if (bpf_map_update_elem(bpf_map__fd(probes->skel->maps.followed), &pid, &yes, BPF_ANY))
		return log_errno("cannot follow the block I/O of process %u", pid);
	return 0;
}

void block_probes_forget(struct block_probes *probes, uint32_t pid)
{
	bpf_map_delete_elem(bpf_map__fd(probes->skel->maps.followed), &pid);
}

void block_probes_drain(struct block_probes *probes)
{
	/* A ring's worth, or a receiver that is slower than the disk would never get away. */
	probes->left_to_drain = bpf_map__max_entries(probes->skel->maps.completions) /
				sizeof(struct block_completion);
	ring_buffer__consume(probes->ring);
}

int block_probes_turn(struct block_probes *probes)
{
	const struct block_bpf *skel = probes->skel;
	int zero = 0, token = bpf_map__fd(skel->maps.fence_token);

	skel->bss->first_cell ^= probes->cells_per_table;
	/* This returns once every program that was running has ended. */
	if (bpf_map_update_elem(bpf_map__fd(skel->maps.fence), &zero, &token, BPF_ANY))
		return log_errno("cannot wait for the block probes");
	return 0;
}

static void take_growth(const __u64 *counter, uint64_t *reported, uint64_t *growth)
{
	uint64_t now = __atomic_load_n(counter, __ATOMIC_RELAXED);

	*growth += now - *reported;
	*reported = now;
}

void block_probes_collect(struct block_probes *probes, struct block_gaps *gaps)
{
	const struct block_bpf *skel = probes->skel;
	struct block_cell *idle = probes->cells + (skel->bss->first_cell ^ probes->cells_per_table);

	for (struct block_cell *cell = idle; cell < idle + probes->cells_per_table; cell++) {
		if (cell->key.cpu_plus_one)
			pass_cell(probes, cell);
		if (cell->claimants)
			*cell = (struct block_cell){};
	}
	for (int cause = 0; cause < LOSS_CAUSES; cause++) {
		take_growth(&skel->bss->losses[cause], &probes->reported.lost[cause],
			    &gaps->lost[cause]);
		take_growth(&skel->bss->losses_of_followed[cause],
			    &probes->reported.lost_of_followed[cause],
			    &gaps->lost_of_followed[cause]);
	}
	take_growth(&skel->bss->begun_too_early, &probes->reported.begun_too_early,
		    &gaps->begun_too_early);
}
