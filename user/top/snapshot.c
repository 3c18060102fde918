#include "top/snapshot.h"

#include <math.h>
#include <string.h>

#include "analysis/summary.h"
#include "base/containers.h"
#include "output/wording.h"

#define MIN_RATE_NS (50 * NS_PER_MS)

const char *const site_order_names[SITE_ORDERS] = { "live", "growth", "rate" };

/* One pool's past. It is known by name, as the model is renewed once many processes have ended. */
struct trail {
	char *key;
	uint32_t id;
	bool ended;
	uint64_t seen; /* the number of the snapshot */
	uint64_t peak_bytes;
	uint64_t *levels;
	uint64_t *site_allocs; /* indexed as the pool's sites */
};

struct disk_interval {
	uint64_t time_ns;
	struct disk_row row;
};

struct camera {
	struct trail *trails;
	struct disk_interval *intervals;
	uint32_t last_id;
	uint64_t snapshots;
	uint64_t taken_ns;
	uint64_t carried_ns;
};

struct camera *camera_new(void)
{
	struct camera *camera = xcalloc(1, sizeof(*camera));

	sh_new_strdup(camera->trails);
	return camera;
}

/* Of the pools that the model no longer has. */
static void drop_trails(struct camera *camera)
{
	for (ptrdiff_t i = shlen(camera->trails) - 1; i >= 0; i--) {
		struct trail *trail = &camera->trails[i];

		if (trail->seen == camera->snapshots)
			continue;
		arrfree(trail->levels);
		arrfree(trail->site_allocs);
		shdel(camera->trails, trail->key);
	}
}

static void drop_intervals(struct camera *camera, uint64_t now_ns)
{
	ptrdiff_t old = 0;

	while (old < arrlen(camera->intervals) &&
	       camera->intervals[old].time_ns + SNAPSHOT_DISK_SECONDS * NS_PER_SEC <= now_ns)
		histogram_clear(&camera->intervals[old++].row.device_ns);
	if (old)
		arrdeln(camera->intervals, 0, old);
}

void camera_free(struct camera *camera)
{
	camera->snapshots++;
	drop_trails(camera);
	drop_intervals(camera, UINT64_MAX);
	shfree(camera->trails);
	arrfree(camera->intervals);
	free(camera);
}

void camera_apply(struct camera *camera, const struct event *event)
{
	const struct event_io_interval *io = &event->io_interval;
	struct disk_interval added;

	if (event->kind != EVENT_IO_INTERVAL || io->kernel_only)
		return;
	drop_intervals(camera, event->time_ns);
	added = (struct disk_interval){ event->time_ns, { io->disk, io->op, .bytes = io->bytes } };
	if (!histogram_unpack(&added.row.device_ns, io->device_ns.items, io->device_ns.count) &&
	    added.row.device_ns.count)
		arrput(camera->intervals, added);
}

static int compare_disks(const void *left, const void *right)
{
	const struct disk_row *a = left, *b = right;

	return COMPARE(b->device_ns.sum, a->device_ns.sum) ?: COMPARE(a->disk, b->disk);
}

static struct disk_row *sum_disks(struct camera *camera, const struct model *model)
{
	struct disk_row *rows = NULL;

	drop_intervals(camera, model->now_ns);
	array_for_each(interval, camera->intervals) {
		const struct disk_row *part = &interval->row;
		ptrdiff_t i = 0;

		while (i < arrlen(rows) && (rows[i].disk != part->disk || rows[i].op != part->op))
			i++;
		if (i == arrlen(rows))
			arrput(rows,
			       ((struct disk_row){
				       part->disk, part->op,
				       .name = xstrdup(io_stats_disk_name(model->io, part->disk)
							       ?: "?") }));
		rows[i].bytes += part->bytes;
		histogram_merge(&rows[i].device_ns, &part->device_ns);
	}
	array_sort(rows, compare_disks);
	return rows;
}

/* For how long the pool's probes were on since the last snapshot; NAN if too briefly to judge. */
static double traced_seconds(const struct camera *camera, const struct model *model,
			     const struct pool *pool)
{
	uint64_t from_ns = MAX(camera->taken_ns, pool->family->process->traced_from_ns);
	uint64_t ns = pool->family->windows ? 0 : model->now_ns - MIN(from_ns, model->now_ns);

	array_for_each(window, pool->family->windows) {
		uint64_t end_ns = MIN(window->end_ns, model->now_ns);

		ns += end_ns - MIN(MAX(window->start_ns, from_ns), end_ns);
	}
	/* A renewed model numbers its sites afresh. */
	if (ns < MIN_RATE_NS || model->carried_ns != camera->carried_ns)
		return NAN;
	return (double)ns / NS_PER_SEC;
}

static bool comes_before(const struct site_row *a, const struct site_row *b, enum site_order order)
{
	if (order == BY_GROWTH && a->growth_bytes_per_s != b->growth_bytes_per_s)
		return a->growth_bytes_per_s > b->growth_bytes_per_s;
	if (order == BY_RATE && islessgreater(a->allocs_per_s, b->allocs_per_s))
		return a->allocs_per_s > b->allocs_per_s;
	return a->live_bytes > b->live_bytes;
}

/* Of many thousand sites, nearly all fail the first comparison. */
static void rank(struct site_row **ranked, const struct site_row *row, enum site_order order)
{
	ptrdiff_t place = arrlen(*ranked);

	while (place && comes_before(row, &(*ranked)[place - 1], order))
		place--;
	if (place == SNAPSHOT_SITES)
		return;
	arrins(*ranked, place, *row);
	if (arrlen(*ranked) > SNAPSHOT_SITES)
		arrsetlen(*ranked, SNAPSHOT_SITES);
}

static void add_sites(struct pool_row *pool, const struct pool_summary *summary,
		      struct trail *trail, double seconds)
{
	uint64_t allocs = 0;

	while (arrlen(trail->site_allocs) < arrlen(summary->sites))
		arrput(trail->site_allocs, 0);
	array_for_each(site, summary->sites) {
		const struct tally *tally = &site->site->tally;
		uint64_t *before = &trail->site_allocs[site - summary->sites];
		uint64_t added = tally->allocs - *before;
		struct site_row row = {
			site->site->key,
			tally->live_bytes,
			site->live_error,
			tally->live_blocks,
			tally->allocs,
			.oldest_ns = site->has_ages ? site->oldest_ns : 0,
			.allocs_per_s = added / seconds,
			.growth_bytes_per_s =
				site->growth.trend == TREND_GROWING ? site->growth.bytes_per_s : 0,
		};

		*before = tally->allocs;
		allocs += added;
		if (row.live_blocks || row.allocs_per_s > 0 || row.growth_bytes_per_s > 0)
			for (int order = 0; order < SITE_ORDERS; order++)
				rank(&pool->sites[order], &row, order);
	}
	pool->allocs_per_s = allocs / seconds;
}

static struct trail *extend_trail(struct camera *camera, const struct pool *pool)
{
	const struct family *family = pool->family;
	char *key = xasprintf("%u %llu %d %u %s", family->process->pid,
			      (unsigned long long)family->process->birth_ns, pool->device,
			      family->allocator, family->name);
	struct trail *trail;

	if (shgeti(camera->trails, key) < 0)
		shputs(camera->trails, ((struct trail){ key, .id = ++camera->last_id }));
	trail = shgetp(camera->trails, key);
	free(key);
	trail->seen = camera->snapshots;
	trail->peak_bytes = MAX(trail->peak_bytes, pool->peak_bytes);
	if (trail->ended)
		return trail;
	trail->ended = family->process->ended;
	if (arrlen(trail->levels) == SNAPSHOT_LEVELS)
		arrdel(trail->levels, 0);
	arrput(trail->levels, pool->live_bytes);
	return trail;
}

static struct pool_row describe_pool(struct camera *camera, const struct model *model,
				     const struct pool_summary *summary)
{
	const struct pool *pool = summary->pool;
	const struct process *process = pool->family->process;
	struct trail *trail = extend_trail(camera, pool);
	struct pool_row row = {
		.id = trail->id,
		.name = xstrdup(wording_pool(pool).text),
		.process = xstrdup(process->name ?: ""),
		.ending = process->ended ? xstrdup(wording_ending(process).text) : NULL,
		.pid = process->pid,
		.rss_bytes = process->has_rss ? process->last_rss.total_bytes : 0,
		.has_all_blocks = process->from_birth || pool_has_inherited(pool),
		.in_windows = !family_traced_throughout(pool->family),
		.knows_reserved = pool->knows_reserved,
		.live_bytes = pool->live_bytes,
		.live_error = pool_live_error(pool),
		.peak_bytes = trail->peak_bytes,
		.reserved_bytes = pool->reserved_bytes,
		.lost = loss_counts_of_events(&summary->losses),
		.growth_bytes_per_s = summary->growth_bytes_per_s,
	};

	array_for_each(level, trail->levels)
		arrput(row.levels, *level);
	add_sites(&row, summary, trail, traced_seconds(camera, model, pool));
	return row;
}

static int compare_processes(const void *left, const void *right)
{
	const struct process_summary *a = left, *b = right;

	return COMPARE(a->process->ended, b->process->ended)
		       ?: COMPARE(b->largest_pool_bytes, a->largest_pool_bytes)
		       ?: COMPARE(a->process->index, b->process->index);
}

struct snapshot *camera_take(struct camera *camera, const struct model *model)
{
	struct snapshot *snapshot = xcalloc(1, sizeof(*snapshot));
	struct summary *summary = summary_new(model);

	camera->snapshots++;
	snapshot->time_ns = model->now_ns;
	snapshot->disks = sum_disks(camera, model);
	if (arrlen(model->processes) == 1)
		snapshot->process = xstrdup(wording_process(model->processes[0]).text);
	array_for_each(notice, model->notices)
		arrput(snapshot->notices, xstrdup(notice->text));
	array_sort(summary->processes, compare_processes);
	array_for_each(process, summary->processes)
		array_for_each(pool, process->pools)
			if (pool->sites || pool->pool->knows_reserved)
				arrput(snapshot->pools, describe_pool(camera, model, pool));
	summary_free(summary);
	drop_trails(camera);
	camera->taken_ns = model->now_ns;
	camera->carried_ns = model->carried_ns;
	return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
	if (!snapshot)
		return;
	array_for_each(pool, snapshot->pools) {
		free(pool->name);
		free(pool->process);
		free(pool->ending);
		arrfree(pool->levels);
		for (int order = 0; order < SITE_ORDERS; order++)
			arrfree(pool->sites[order]);
	}
	array_for_each(disk, snapshot->disks) {
		free(disk->name);
		histogram_clear(&disk->device_ns);
	}
	array_for_each(notice, snapshot->notices)
		free(*notice);
	arrfree(snapshot->pools);
	arrfree(snapshot->disks);
	arrfree(snapshot->notices);
	free(snapshot->process);
	free(snapshot);
}
