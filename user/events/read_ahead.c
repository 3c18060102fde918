#include "events/read_ahead.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "events/event_batch.h"

#define BATCHES 16

struct conveyor {
	const char *path;
	const struct event_filter *filter;
	struct capture_status *status;
	int err;

	pthread_mutex_t lock;
	pthread_cond_t changed; /* the two never wait at once */
	uint64_t filled;
	uint64_t taken;
	bool ended;
	struct event_batch batches[BATCHES];
};

static void hand_over(struct conveyor *conveyor, bool is_last)
{
	pthread_mutex_lock(&conveyor->lock);
	conveyor->filled++;
	conveyor->ended = is_last;
	pthread_cond_signal(&conveyor->changed);
	while (!is_last && conveyor->filled - conveyor->taken == BATCHES)
		pthread_cond_wait(&conveyor->changed, &conveyor->lock);
	pthread_mutex_unlock(&conveyor->lock);
}

static void put(void *context, const struct event *event)
{
	struct conveyor *conveyor = context;

	if (event_batch_add(&conveyor->batches[conveyor->filled % BATCHES], event))
		hand_over(conveyor, false);
}

static void put_filtered(void *context, const struct event *event)
{
	const struct event_filter *filter = ((const struct conveyor *)context)->filter;

	filter->pass(filter->context, event, &(struct event_sink){ put, context });
}

static void *read_capture(void *context)
{
	struct conveyor *conveyor = context;
	struct event_sink sink = { conveyor->filter ? put_filtered : put, conveyor };

	conveyor->err = capture_read(conveyor->path, &sink, conveyor->status);
	hand_over(conveyor, true);
	return NULL;
}

/* Gives back the first `taken` batches, and waits for the next. NULL after the last. */
static struct event_batch *next_batch(struct conveyor *conveyor, uint64_t taken)
{
	bool has_more;

	pthread_mutex_lock(&conveyor->lock);
	conveyor->taken = taken;
	/* Waking a thread is dear, so the reader is woken only for a good deal of room. */
	if (conveyor->filled - taken <= BATCHES / 2)
		pthread_cond_signal(&conveyor->changed);
	while (!(has_more = conveyor->filled > taken) && !conveyor->ended)
		pthread_cond_wait(&conveyor->changed, &conveyor->lock);
	pthread_mutex_unlock(&conveyor->lock);
	return has_more ? &conveyor->batches[taken % BATCHES] : NULL;
}

int read_ahead(const char *path, const struct event_filter *filter, read_ahead_fn *take,
	       void *context, struct capture_status *status)
{
	struct conveyor *conveyor = xcalloc(1, sizeof(*conveyor));
	struct event_batch *batch;
	pthread_t thread;
	int err;

	conveyor->path = path;
	conveyor->filter = filter;
	conveyor->status = status;
	pthread_mutex_init(&conveyor->lock, NULL);
	pthread_cond_init(&conveyor->changed, NULL);
	err = pthread_create(&thread, NULL, read_capture, conveyor);
	if (err) {
		free(conveyor);
		return log_error(-err, "cannot start a thread: %s", strerror(err));
	}
	for (uint64_t taken = 0; (batch = next_batch(conveyor, taken)); taken++) {
		take(context, batch->events, batch->count);
		event_batch_clear(batch);
	}
	pthread_join(thread, NULL);
	err = conveyor->err;
	free(conveyor);
	return err;
}
