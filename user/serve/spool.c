#include "serve/spool.h"

#include <errno.h>
#include <pthread.h>

#include "base/containers.h"
#include "events/capture_decoder.h"
#include "events/capture_encoder.h"

struct chunk {
	struct chunk_header header;
	uint8_t *streams;
};

struct spool {
	size_t limit;
	struct capture_encoder *encoder; /* the adder's */

	/* The taker's. */
	struct capture_decoder *decoder;
	struct event_sink sink;
	int err;

	pthread_mutex_t lock;
	pthread_cond_t emptied;
	struct chunk *chunks;
	size_t size;
};

static struct capture_decoder *new_decoder(const struct event_sink *sink)
{
	struct capture_header header = { 0 };

	for (int kind = 0; kind < EVENT_KINDS; kind++)
		header.field_counts[kind] = schemas[kind].field_count;
	return capture_decoder_new(&header, sink);
}

static void deliver_taken(void *context, const struct event *event)
{
	const struct spool *spool = context;

	event_deliver(&spool->sink, event);
}

struct spool *spool_new(size_t limit)
{
	struct spool *spool = xcalloc(1, sizeof(*spool));

	spool->limit = limit;
	spool->encoder = capture_encoder_new();
	spool->decoder = new_decoder(&(struct event_sink){ deliver_taken, spool });
	pthread_mutex_init(&spool->lock, NULL);
	pthread_cond_init(&spool->emptied, NULL);
	return spool;
}

static void free_chunks(struct chunk *chunks)
{
	array_for_each(chunk, chunks)
		free(chunk->streams);
	arrfree(chunks);
}

void spool_free(struct spool *spool)
{
	if (!spool)
		return;
	free_chunks(spool->chunks);
	capture_decoder_free(spool->decoder);
	capture_encoder_free(spool->encoder);
	free(spool);
}

void spool_add(struct spool *spool, const struct event *event)
{
	if (capture_encoder_add(spool->encoder, event))
		spool_flush(spool);
}

void spool_flush(struct spool *spool)
{
	struct chunk chunk = {};
	size_t size;

	chunk.streams = capture_encoder_take(spool->encoder, chunk.header.stream_bytes);
	if (!chunk.streams)
		return;
	size = chunk_unpacked_bytes(&chunk.header);
	chunk.streams = xrealloc(chunk.streams, size + CAPTURE_DECODER_SLACK);
	memset(chunk.streams + size, 0, CAPTURE_DECODER_SLACK);

	pthread_mutex_lock(&spool->lock);
	while (spool->size > spool->limit)
		pthread_cond_wait(&spool->emptied, &spool->lock);
	arrput(spool->chunks, chunk);
	spool->size += size;
	pthread_mutex_unlock(&spool->lock);
}

size_t spool_size(struct spool *spool)
{
	size_t size;

	pthread_mutex_lock(&spool->lock);
	size = spool->size;
	pthread_mutex_unlock(&spool->lock);
	return size;
}

static int decode(struct capture_decoder *decoder, const struct chunk *chunks)
{
	array_for_each(chunk, chunks) {
		const char *fault = capture_decoder_run(decoder, &chunk->header, chunk->streams);

		if (fault)
			return log_error(-EBADMSG, "a fault in tideline itself: %s", fault);
	}
	return 0;
}

int spool_take(struct spool *spool, const struct event_sink *sink)
{
	struct chunk *chunks;

	pthread_mutex_lock(&spool->lock);
	chunks = spool->chunks;
	spool->chunks = NULL;
	spool->size = 0;
	pthread_cond_signal(&spool->emptied);
	pthread_mutex_unlock(&spool->lock);

	spool->sink = *sink;
	spool->err = spool->err ?: decode(spool->decoder, chunks);
	free_chunks(chunks);
	return spool->err;
}

int spool_replay(struct spool *spool, const struct event_sink *sink)
{
	struct capture_decoder *decoder = new_decoder(sink);
	int err;

	pthread_mutex_lock(&spool->lock);
	err = decode(decoder, spool->chunks);
	pthread_mutex_unlock(&spool->lock);
	capture_decoder_free(decoder);
	return err;
}
