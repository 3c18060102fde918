#include "iobench/sweep.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/containers.h"
#include "base/units.h"
#include "iobench/watch.h"

#define MIN_READS	 64
#define SIZE_CONTRAST	 16 /* between a chunk and the size that it is compared with */
#define COMPARISON_SPLIT 4
#define BRIEF_NS	 (500 * NS_PER_MS)
#define MANY_PAGES	 256 /* more than many devices take in one request */
#define CPU_BOUND_SHARE	 0.85

static void note(struct bench_sweep *sweep, const char *text)
{
	array_for_each(earlier, sweep->notes)
		if (!strcmp(*earlier, text))
			return;
	arrput(sweep->notes, text);
}

static uint64_t largest(const uint64_t *values)
{
	uint64_t max = 1;

	for (ptrdiff_t i = 0; i < arrlen(values); i++)
		max = MAX(max, values[i]);
	return max;
}

static uint64_t count_slots(const struct bench_file *file, uint64_t chunk)
{
	struct bench_offsets *offsets = bench_offsets_new(file, chunk, 0);
	uint64_t slots = bench_offsets_slots(offsets);

	bench_offsets_free(offsets);
	return slots;
}

static bool fits(const struct bench_sweep *sweep, const struct bench_shape *shape)
{
	return count_slots(sweep->file, shape->chunk) >= shape->parallel &&
	       bench_buffer_bytes(sweep->file, shape) <= sweep->options.max_memory &&
	       shape->parallel * shape->split <= BENCH_MAX_IN_FLIGHT;
}

static int check_chunk(const struct bench_sweep *sweep, uint64_t chunk)
{
	const struct bench_file *file = sweep->file;
	struct bench_shape shape = { chunk, largest(sweep->options.parallels),
				     sweep->options.split };
	uint64_t slots = count_slots(file, chunk);

	if (chunk > file->size)
		return log_error(-EINVAL,
				 "a chunk of %s bytes is larger than '%s' (%s bytes); lower "
				 "--chunk, or name a larger file",
				 units_count(chunk).text, file->path, units_count(file->size).text);
	if (!slots)
		return log_error(-ENODATA,
				 "'%s' has no %s bytes of data in a row: it is sparse, or was "
				 "allocated and never written, and reading that needs no device; "
				 "name a file that was written in full",
				 file->path, units_count(chunk).text);
	if (!file->direct && slots < shape.parallel)
		return log_error(-EINVAL,
				 "'%s' holds %" PRIu64 " chunks of %s bytes, and %u buffered "
				 "readers need one each; lower --parallel or --chunk",
				 file->path, slots, units_count(chunk).text, shape.parallel);
	if (howmany(chunk, file->page_size) < shape.split)
		return log_error(-EINVAL,
				 "a chunk of %s bytes cannot be cut into %u pieces of whole pages; "
				 "lower --split",
				 units_count(chunk).text, shape.split);
	if (roundup(chunk, file->page_size) > sweep->options.max_memory / shape.parallel)
		return log_error(-ENOMEM,
				 "%u readers of %s each need more than the %s allowed; lower "
				 "--parallel or --chunk, or raise --max-memory",
				 shape.parallel, units_bytes(chunk).text,
				 units_bytes(sweep->options.max_memory).text);
	return 0;
}

static int check_chunks(const struct bench_sweep *sweep)
{
	int err = 0;

	for (ptrdiff_t i = 0; !err && i < arrlen(sweep->options.chunks); i++)
		err = check_chunk(sweep, sweep->options.chunks[i]);
	return err;
}

static void note_file(struct bench_sweep *sweep)
{
	const struct bench_file *file = sweep->file;

	if (!file->direct && !sweep->options.buffered)
		note(sweep, "This file system refuses direct I/O, so reads were buffered, each "
			    "after evicting its range.");
	if (file->storage == STORAGE_OPAQUE)
		note(sweep,
		     "This file system does not read straight from a block device, so device "
		     "bytes are unknown, and its own or a server's cache may have answered.");
	if (file->compressed)
		note(sweep, "The file is stored compressed: device bytes differ from bytes read, "
			    "and cannot prove that no cache answered.");
	if (bench_file_data_bytes(file) < file->size)
		note(sweep, "The file's holes and unwritten parts were left out.");
}

int bench_sweep_new(const struct bench_options *options, struct bench_sweep **out)
{
	struct bench_sweep *sweep = xcalloc(1, sizeof(*sweep));
	int err;

	sweep->options = *options;
	err = bench_file_open(options->path, !options->buffered, &sweep->file);
	if (!err)
		err = check_chunks(sweep);
	if (err) {
		bench_sweep_free(sweep);
		return err;
	}
	note_file(sweep);
	sweep->watch = bench_watch_open(sweep->file);
	*out = sweep;
	return 0;
}

static void note_level(struct bench_sweep *sweep, const struct bench_level *level)
{
	if (isnan(level->p90_ns))
		note(sweep, "Too few samples for p90, which takes 10 reads; raise --n.");
	if (isnan(level->p99_ns))
		note(sweep, "Too few samples for p99, which takes 100 reads; raise --n.");
	if (level->reads < 2ULL * level->shape.parallel && level->shape.parallel > 1)
		note(sweep, "Some levels had under two reads a reader, and never settled at their "
			    "concurrency; raise --n.");
	else if (level->mean_ns * level->reads < level->wall_ns * level->shape.parallel / 2)
		note(sweep, "Some levels kept under half of their reads in flight on average: "
			    "issuing or evicting took longer than reading.");
	if (sweep->watch && isnan(level->requests_per_read))
		note(sweep, "Where the traced requests did not add up to the device bytes, their "
			    "figures are left out.");
	if (!sweep->options.huge_pages && sweep->file->direct &&
	    sweep->file->storage == STORAGE_BLOCK &&
	    level->shape.chunk >= MANY_PAGES * sweep->file->page_size)
		note(sweep,
		     "Reads went into ordinary memory, whose scattered pages slow some devices "
		     "down; --huge-pages shows by how much.");
	if (level->wall_ns < BRIEF_NS)
		note(sweep, "Some levels lasted under 0.5 s, so a burst or a stall can have swayed "
			    "them and the verdict.");
	if (level->cpu_share > CPU_BOUND_SHARE && sweep->file->storage != STORAGE_MEMORY)
		note(sweep, "Some levels kept every CPU busy: the storage may deliver more to a "
			    "larger machine.");
}

/* Measures again, with stronger measures, for as long as a cache is seen to answer. */
static int measure(struct bench_sweep *sweep, const struct bench_job *job,
		   struct bench_level *level)
{
	for (;;) {
		bool was_direct = sweep->file->direct;
		int err;

		bench_watch_begin(sweep->watch);
		err = bench_level_measure(sweep->options.engine, job, level);
		bench_watch_end(sweep->watch, level);
		if (err || *job->stop || !bench_level_missed_device(level, sweep->file) ||
		    !bench_file_try_harder(sweep->file))
			return err;
		log_debug("only %.0f bytes came from the device; measuring again",
			  level->device_bytes);
		if (was_direct)
			note(sweep, "This file system answers direct reads from its cache, so "
				    "reads were buffered, each after evicting its range.");
		err = check_chunks(sweep);
		if (err)
			return err;
	}
}

/* The level has no reads if the sweep was stopped before it. */
static int run_level(struct bench_sweep *sweep, struct bench_series *series,
		     struct bench_offsets *offsets, struct bench_shape shape,
		     struct bench_level *level)
{
	const struct bench_options *options = &sweep->options;
	struct bench_job job = {
		.file = sweep->file,
		.offsets = offsets,
		.shape = shape,
		/* Whole rounds, or the last one would run below the concurrency. */
		.min_reads = options->reads
				     ?: roundup(MAX(MIN_READS, 2 * shape.parallel), shape.parallel),
		.min_ns = options->reads ? 0 : options->level_ns,
		.huge_pages = options->huge_pages,
		.stop = options->stop,
	};
	int err = *options->stop ? 0 : measure(sweep, &job, level);

	sweep->interrupted = *options->stop;
	if (err || !level->reads)
		return err;
	if (bench_level_missed_device(level, sweep->file))
		series->unfit_because = "part of the data came from the page cache, which keeps "
					"pages that are mapped or dirty";
	level->is_comparison = level == &series->recut || level == &series->resized;
	if (options->on_level)
		options->on_level(sweep, level);
	sweep->levels_done++;
	return 0;
}

static struct bench_offsets *new_offsets(const struct bench_sweep *sweep, uint64_t chunk)
{
	/* Another order each time, or a second run would find the first one's in a disk's cache. */
	return bench_offsets_new(sweep->file, chunk, (uint64_t)arc4random() << 32 | arc4random());
}

/* A size far enough from the chunk's to tell a read's fixed time from its time per byte. */
static int compare_size(struct bench_sweep *sweep, struct bench_series *series,
			struct bench_shape shape)
{
	uint64_t page_size = sweep->file->page_size;
	struct bench_offsets *offsets;
	int err;

	shape.split = 1;
	shape.chunk = shape.chunk >= SIZE_CONTRAST * page_size
			      ? page_size
			      : SIZE_CONTRAST * roundup(shape.chunk, page_size);
	if (!fits(sweep, &shape)) {
		series->unfit_because = "there is no room to compare reads of another size";
		return 0;
	}
	offsets = new_offsets(sweep, shape.chunk);
	err = run_level(sweep, series, offsets, shape, &series->resized);
	bench_offsets_free(offsets);
	return err;
}

static int compare(struct bench_sweep *sweep, struct bench_series *series,
		   struct bench_offsets *offsets)
{
	struct bench_shape shape = bench_series_lowest(series)->shape;
	bool was_split = shape.split > 1;
	int err = 0;

	/* One level was asked for, and gives no verdict, so nothing more is read. */
	if (!was_split && arrlen(series->levels) == 1)
		return 0;
	shape.split = was_split ? 1 : COMPARISON_SPLIT;
	if (was_split || (shape.chunk >= SIZE_CONTRAST * sweep->file->page_size &&
			  shape.parallel * shape.split <= BENCH_MAX_IN_FLIGHT))
		err = run_level(sweep, series, offsets, shape, &series->recut);
	return err ?: compare_size(sweep, series, shape);
}

static int run_series(struct bench_sweep *sweep, uint64_t chunk)
{
	struct bench_offsets *offsets = new_offsets(sweep, chunk);
	struct bench_series series = { 0 };
	int err = 0;

	if (sweep->file->storage == STORAGE_MEMORY)
		series.unfit_because = "the file lives in memory, so no storage was measured";
	for (ptrdiff_t i = 0; !err && i < arrlen(sweep->options.parallels); i++) {
		struct bench_shape shape = { chunk, sweep->options.parallels[i],
					     sweep->options.split };
		struct bench_level level = { 0 };

		err = run_level(sweep, &series, offsets, shape, &level);
		if (!err && level.reads) {
			arrput(series.levels, level);
			note_level(sweep, &level);
		}
	}
	if (!err && series.levels && !series.unfit_because)
		err = compare(sweep, &series, offsets);
	if (sweep->interrupted)
		series.unfit_because = "the run was interrupted";
	if (bench_offsets_repeated(offsets) && sweep->file->storage != STORAGE_MEMORY)
		note(sweep, "Parts of the file were read more than once, so a cache inside the "
			    "storage may have answered; a larger file avoids that.");
	if (series.levels)
		arrput(sweep->series, series);
	bench_offsets_free(offsets);
	return err;
}

int bench_sweep_run(struct bench_sweep *sweep)
{
	int err = 0;

	for (ptrdiff_t i = 0; !err && i < arrlen(sweep->options.chunks); i++)
		err = run_series(sweep, sweep->options.chunks[i]);
	return err;
}

void bench_sweep_free(struct bench_sweep *sweep)
{
	if (!sweep)
		return;
	array_for_each(series, sweep->series)
		arrfree(series->levels);
	arrfree(sweep->series);
	arrfree(sweep->notes);
	bench_watch_close(sweep->watch);
	bench_file_close(sweep->file);
	free(sweep);
}
