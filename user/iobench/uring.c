/* The engine of asynchronous reads: one thread keeps every lane's pieces in one io_uring. */
#include <errno.h>
#include <liburing.h>
#include <string.h>

#include "base/containers.h"
#include "iobench/load.h"

struct queue {
	struct io_uring ring;
	struct bench_load *load;
	uint32_t *pieces_left; /* of each lane */
	uint32_t busy_lanes;
	struct bench_lane **idle;
	size_t next_idle;
};

/* The ring has an entry for every piece, so one is always free. */
static void queue_piece(struct queue *queue, struct bench_piece *piece)
{
	const struct bench_file *file = queue->load->job.file;
	struct io_uring_sqe *entry = io_uring_get_sqe(&queue->ring);

	io_uring_prep_read(entry, file->fd, piece->buffer, MIN(piece->length, 1U << 30),
			   piece->offset);
	io_uring_sqe_set_data(entry, piece);
	/* FUSE would block in the submitting call, and so read one piece at a time. */
	if (file->storage == STORAGE_OPAQUE)
		io_uring_sqe_set_flags(entry, IOSQE_ASYNC);
}

static void begin_lane(struct queue *queue, struct bench_lane *lane)
{
	uint32_t split = queue->load->job.shape.split;

	if (!bench_lane_begin(lane))
		return;
	queue->busy_lanes++;
	queue->pieces_left[lane - queue->load->lanes] = split;
	for (uint32_t i = 0; i < split; i++)
		queue_piece(queue, &lane->pieces[i]);
}

static void reap(struct queue *queue)
{
	struct io_uring_cqe *completion;

	while (io_uring_peek_cqe(&queue->ring, &completion) == 0) {
		struct bench_piece *piece = io_uring_cqe_get_data(completion);
		struct bench_lane *lane = piece->lane;

		if (bench_piece_advance(piece, completion->res)) {
			queue_piece(queue, piece);
		} else if (--queue->pieces_left[lane - queue->load->lanes] == 0) {
			bench_lane_end(lane);
			queue->busy_lanes--;
			arrput(queue->idle, lane);
		}
		io_uring_cqe_seen(&queue->ring, completion);
	}
}

/* One lane a turn: submitting a large read takes long, and would be timed as part of the others. */
static int take_turn(struct queue *queue)
{
	bool must_wait;
	int result;

	if (arrlen(queue->idle))
		begin_lane(queue, queue->idle[queue->next_idle++]);
	if (queue->next_idle == arrlenu(queue->idle)) {
		array_clear(queue->idle);
		queue->next_idle = 0;
	}
	must_wait = queue->busy_lanes && !arrlen(queue->idle);
	result = io_uring_submit_and_wait(&queue->ring, must_wait);
	reap(queue);
	return result < 0 && result != -EINTR ? result : 0;
}

static void run(struct bench_load *load)
{
	const struct bench_shape *shape = &load->job.shape;
	struct queue queue = { .load = load };
	unsigned int pieces = shape->parallel * shape->split;
	int err = io_uring_queue_init(pieces, &queue.ring, 0);

	if (err) {
		load->error = log_error(err, "cannot set up io_uring: %s; use --engine threads",
					strerror(-err));
		return;
	}
	/* Reads that block go to the kernel's workers, of which there are four a CPU by default. */
	io_uring_register_iowq_max_workers(&queue.ring, (unsigned int[]){ pieces, 0 });
	queue.pieces_left = xcalloc(shape->parallel, sizeof(*queue.pieces_left));
	for (uint32_t i = 0; i < shape->parallel; i++)
		arrput(queue.idle, &load->lanes[i]);
	while (!err && (queue.busy_lanes || arrlen(queue.idle)))
		err = take_turn(&queue);
	if (err)
		bench_load_fail(load, err, "submit reads of");
	io_uring_queue_exit(&queue.ring);
	free(queue.pieces_left);
	arrfree(queue.idle);
}

const struct bench_engine bench_io_uring = { "io_uring", run };
