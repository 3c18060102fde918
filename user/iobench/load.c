#include "iobench/load.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/containers.h"

uint64_t bench_buffer_bytes(const struct bench_file *file, const struct bench_shape *shape)
{
	return roundup(shape->chunk, file->page_size) * shape->parallel;
}

int bench_load_new(const struct bench_job *job, struct bench_load **out)
{
	const struct bench_shape *shape = &job->shape;
	uint64_t bytes = bench_buffer_bytes(job->file, shape);
	struct bench_load *load;
	struct bench_buffers buffers;
	int err = bench_buffers_map(bytes, job->huge_pages, &buffers);

	if (err)
		return err;
	load = xcalloc(1, sizeof(*load));
	load->job = *job;
	load->buffers = buffers;
	load->lanes = xchecked(aligned_alloc(_Alignof(struct bench_lane),
					     shape->parallel * sizeof(struct bench_lane)));
	/* Lanes cannot share a buffer: btrfs checks its sums there, and would report corruption. */
	for (uint32_t i = 0; i < shape->parallel; i++)
		load->lanes[i] = (struct bench_lane){
			.load = load,
			.pieces = xcalloc(shape->split, sizeof(struct bench_piece)),
			.buffer = buffers.start + bytes / shape->parallel * i,
		};
	*out = load;
	return 0;
}

void bench_load_free(struct bench_load *load)
{
	for (uint32_t i = 0; i < load->job.shape.parallel; i++) {
		free(load->lanes[i].pieces);
		arrfree(load->lanes[i].latencies_ns);
	}
	bench_buffers_unmap(&load->buffers);
	free(load->lanes);
	free(load);
}

void bench_load_fail(struct bench_load *load, int err, const char *action)
{
	int none = 0;

	if (atomic_compare_exchange_strong(&load->error, &none, err))
		log_error(err, "cannot %s '%s': %s", action, load->job.file->path,
			  err == -ENODATA ? "it has become shorter" : strerror(-err));
}

/* Pieces are whole pages, and as equal as that allows. */
static void cut_pieces(struct bench_lane *lane)
{
	const struct bench_shape *shape = &lane->load->job.shape;
	const struct bench_file *file = lane->load->job.file;
	uint64_t pages = howmany(shape->chunk, file->page_size);

	for (uint32_t i = 0; i < shape->split; i++) {
		uint64_t start = pages * i / shape->split * file->page_size;
		uint64_t end = MIN(pages * (i + 1) / shape->split * file->page_size, shape->chunk);

		lane->pieces[i] = (struct bench_piece){
			.lane = lane,
			.buffer = lane->buffer + start,
			.offset = lane->offset + start,
			.length = roundup(end - start, file->direct ? file->alignment : 1),
			.needed = end - start,
		};
	}
}

static bool claim_read(struct bench_load *load, uint64_t now_ns)
{
	uint64_t earlier = atomic_fetch_add(&load->reads_begun, 1);

	if (load->error || *load->job.stop || earlier >= BENCH_MAX_READS)
		return false;
	return earlier < load->job.min_reads ||
	       (load->job.min_ns && now_ns < load->began_ns + load->job.min_ns);
}

bool bench_lane_begin(struct bench_lane *lane)
{
	const struct bench_job *job = &lane->load->job;
	uint64_t unset = 0;

	if (!lane->ended_ns)
		atomic_compare_exchange_strong(&lane->load->began_ns, &unset, clock_now_ns());
	if (!claim_read(lane->load, lane->ended_ns ?: clock_now_ns()))
		return false;
	if (job->file->direct) {
		lane->offset = bench_offsets_next(job->offsets);
	} else {
		/* Two buffered reads of one range would share one trip to the device. */
		lane->offset = bench_offsets_hold(job->offsets);
		bench_file_evict(job->file, lane->offset, job->shape.chunk);
	}
	cut_pieces(lane);
	lane->began_ns = clock_now_ns();
	return true;
}

void bench_lane_end(struct bench_lane *lane)
{
	const struct bench_job *job = &lane->load->job;

	lane->ended_ns = clock_now_ns();
	arrput(lane->latencies_ns, lane->ended_ns - lane->began_ns);
	if (!job->file->direct)
		bench_offsets_release(job->offsets, lane->offset);
}

bool bench_piece_advance(struct bench_piece *piece, ssize_t result)
{
	if (result == -EINTR)
		return true;
	if (result <= 0) {
		bench_load_fail(piece->lane->load, result ?: -ENODATA, "read");
		return false;
	}
	if ((uint64_t)result >= piece->needed)
		return false;
	piece->buffer += result;
	piece->offset += result;
	piece->length -= result;
	piece->needed -= result;
	return true;
}
