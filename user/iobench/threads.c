/* The engine of blocking reads: a thread for each piece of each lane. */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/units.h"
#include "iobench/load.h"

#define STACK_BYTES (256 * KIB)

/* A lane's readers lie side by side. The first leads: it begins and ends each chunk. */
struct reader {
	pthread_t thread;
	struct bench_lane *lane;
	uint32_t piece;
	sem_t wake; /* for a leader: the level starts, or a piece is done */
	bool dismissed;
};

static void wait_for(sem_t *semaphore)
{
	while (sem_wait(semaphore) && errno == EINTR)
		;
}

static void read_piece(const struct reader *reader)
{
	struct bench_piece *piece = &reader->lane->pieces[reader->piece];
	int fd = reader->lane->load->job.file->fd;
	ssize_t result;

	do
		result = pread(fd, piece->buffer, piece->length, piece->offset);
	while (bench_piece_advance(piece, result < 0 ? -errno : result));
}

static void *lead(void *argument)
{
	struct reader *leader = argument;
	uint32_t split = leader->lane->load->job.shape.split;

	wait_for(&leader->wake);
	while (bench_lane_begin(leader->lane)) {
		for (uint32_t i = 1; i < split; i++)
			sem_post(&leader[i].wake);
		read_piece(leader);
		for (uint32_t i = 1; i < split; i++)
			wait_for(&leader->wake);
		bench_lane_end(leader->lane);
	}
	return NULL;
}

static void *follow(void *argument)
{
	struct reader *reader = argument;

	for (wait_for(&reader->wake); !reader->dismissed; wait_for(&reader->wake)) {
		read_piece(reader);
		sem_post(&(reader - reader->piece)->wake);
	}
	return NULL;
}

static uint32_t start_readers(struct bench_load *load, struct reader *readers, uint32_t count)
{
	pthread_attr_t attributes;
	uint32_t started;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	for (started = 0; started < count; started++) {
		struct reader *reader = &readers[started];
		int err;

		reader->lane = &load->lanes[started / load->job.shape.split];
		reader->piece = started % load->job.shape.split;
		sem_init(&reader->wake, 0, 0);
		err = pthread_create(&reader->thread, &attributes, reader->piece ? follow : lead,
				     reader);
		if (err) {
			bench_load_fail(load, -err, "start that many threads to read");
			break;
		}
	}
	pthread_attr_destroy(&attributes);
	return started;
}

static void run(struct bench_load *load)
{
	uint32_t count = load->job.shape.parallel * load->job.shape.split;
	struct reader *readers = xcalloc(count, sizeof(*readers));
	uint32_t started = start_readers(load, readers, count);

	for (uint32_t i = 0; i < started; i += load->job.shape.split)
		sem_post(&readers[i].wake);
	/* In order, so that a follower is dismissed only after its leader has finished. */
	for (uint32_t i = 0; i < started; i++) {
		if (readers[i].piece) {
			readers[i].dismissed = true;
			sem_post(&readers[i].wake);
		}
		pthread_join(readers[i].thread, NULL);
	}
	free(readers);
}

const struct bench_engine bench_threads = { "threads", run };
