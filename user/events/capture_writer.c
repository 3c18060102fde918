#include "events/capture_writer.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>
#include <zstd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/out_file.h"
#include "events/capture_encoder.h"

#define ZSTD_LEVEL 1

struct queued_chunk {
	STAILQ_ENTRY(queued_chunk) link;
	struct chunk_header header;
	uint8_t *streams;
};

struct capture_writer {
	char *path;
	int fd;
	pthread_t thread;
	_Atomic int err;
	_Atomic uint64_t size; /* of what is written, and of what is queued while unpacked */

	/* The caller's. */
	struct capture_encoder *encoder;
	uint32_t sequence;

	/* The thread's. */
	struct capture_header header;
	ZSTD_CCtx *zstd;
	uint8_t *output;

	pthread_mutex_t lock;
	pthread_cond_t changed; /* the two never wait at once */
	STAILQ_HEAD(, queued_chunk) queue;
	size_t queued_bytes;
	bool closing;
};

static int log_write_error(const struct capture_writer *writer)
{
	int err = errno;
	const char *remedy = "record to another place";

	if (err == ENOSPC || err == EDQUOT)
		remedy = "free some space, or record to another disk";
	else if (err == EFBIG)
		remedy = "raise the file size limit (ulimit -f), or record for less time";
	return log_error(-err, "cannot write '%s': %s; what it holds so far is readable; %s",
			 writer->path, strerror(err), remedy);
}

static int write_all(const struct capture_writer *writer, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(writer->fd, (const char *)data + done, size - done);

		if (written < 0)
			return log_write_error(writer);
		done += written;
	}
	return 0;
}

static int write_chunk(struct capture_writer *writer, struct queued_chunk *chunk)
{
	struct chunk_header *header = &chunk->header;
	ZSTD_outBuffer packed = { writer->output + sizeof(*header), CAPTURE_MAX_CHUNK, 0 };
	const uint8_t *stream = chunk->streams;

	ZSTD_CCtx_setPledgedSrcSize(writer->zstd, chunk_unpacked_bytes(header));
	for (int i = 0; i < CAPTURE_STREAMS; i++) {
		ZSTD_inBuffer input = { stream, header->stream_bytes[i], 0 };
		/* A flush ends the block, so each stream gets entropy tables of its own. */
		size_t left =
			ZSTD_compressStream2(writer->zstd, &packed, &input,
					     i + 1 < CAPTURE_STREAMS ? ZSTD_e_flush : ZSTD_e_end);

		if (left)
			return log_error(-ENOMEM, "cannot compress '%s': %s", writer->path,
					 ZSTD_getErrorName(left));
		stream += input.size;
	}
	header->packed_bytes = packed.pos;
	writer->size += packed.pos - chunk_unpacked_bytes(header);
	header->checksum = chunk_checksum(&writer->header, header, packed.dst);
	memcpy(writer->output, header, sizeof(*header));
	return write_all(writer, writer->output, sizeof(*header) + packed.pos);
}

/* Waits for a chunk. NULL once the writer is closing and none is left. */
static struct queued_chunk *dequeue(struct capture_writer *writer)
{
	struct queued_chunk *chunk;

	pthread_mutex_lock(&writer->lock);
	while (!(chunk = STAILQ_FIRST(&writer->queue)) && !writer->closing)
		pthread_cond_wait(&writer->changed, &writer->lock);
	if (chunk) {
		STAILQ_REMOVE_HEAD(&writer->queue, link);
		writer->queued_bytes -= chunk_unpacked_bytes(&chunk->header);
		pthread_cond_signal(&writer->changed);
	}
	pthread_mutex_unlock(&writer->lock);
	return chunk;
}

static void *write_queue(void *context)
{
	struct capture_writer *writer = context;
	struct queued_chunk *chunk;

	writer->err = write_all(writer, &writer->header, sizeof(writer->header));
	while ((chunk = dequeue(writer))) {
		if (!writer->err)
			writer->err = write_chunk(writer, chunk);
		free(chunk->streams);
		free(chunk);
	}
	return NULL;
}

/* With every signal blocked: SIGXFSZ and SIGPIPE become errors, and the rest go to the caller. */
static int start_thread(struct capture_writer *writer)
{
	sigset_t all, old;
	int err;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	err = pthread_create(&writer->thread, NULL, write_queue, writer);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return err ? log_error(-err, "cannot start a thread: %s", strerror(err)) : 0;
}

static void fill_header(struct capture_header *header)
{
	memcpy(header->magic, CAPTURE_MAGIC, sizeof(header->magic));
	header->version = CAPTURE_VERSION;
	header->nonce = clock_read_ns(CLOCK_REALTIME);
	for (int kind = 0; kind < EVENT_KINDS; kind++)
		header->field_counts[kind] = schemas[kind].field_count;
	header->checksum = capture_header_checksum(header);
}

static void free_writer(struct capture_writer *writer)
{
	free(writer->output);
	ZSTD_freeCCtx(writer->zstd);
	capture_encoder_free(writer->encoder);
	free(writer->path);
	free(writer);
}

int capture_writer_open(const char *path, bool replace, struct capture_writer **out)
{
	int err, fd = out_file_create(path, 0600, replace);
	struct capture_writer *writer;

	if (fd < 0)
		return fd;
	writer = xcalloc(1, sizeof(*writer));
	writer->path = xstrdup(path);
	writer->fd = fd;
	writer->encoder = capture_encoder_new();
	fill_header(&writer->header);
	writer->zstd = xchecked(ZSTD_createCCtx());
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, ZSTD_LEVEL);
	writer->output = xrealloc(NULL, sizeof(struct chunk_header) + CAPTURE_MAX_CHUNK);
	pthread_mutex_init(&writer->lock, NULL);
	pthread_cond_init(&writer->changed, NULL);
	STAILQ_INIT(&writer->queue);

	err = start_thread(writer);
	if (err) {
		close(fd);
		free_writer(writer);
		return err;
	}
	*out = writer;
	return 0;
}

void capture_writer_add(struct capture_writer *writer, const struct event *event)
{
	if (capture_encoder_add(writer->encoder, event))
		capture_writer_flush(writer);
}

int capture_writer_flush(struct capture_writer *writer)
{
	struct queued_chunk taken = {}, *chunk;

	taken.streams = capture_encoder_take(writer->encoder, taken.header.stream_bytes);
	if (!taken.streams)
		return writer->err;
	taken.header.sequence = writer->sequence++;
	writer->size += sizeof(taken.header) + chunk_unpacked_bytes(&taken.header);
	chunk = xmemdup(&taken, sizeof(taken));

	pthread_mutex_lock(&writer->lock);
	while (writer->queued_bytes >= CAPTURE_QUEUE_BYTES)
		pthread_cond_wait(&writer->changed, &writer->lock);
	STAILQ_INSERT_TAIL(&writer->queue, chunk, link);
	writer->queued_bytes += chunk_unpacked_bytes(&chunk->header);
	pthread_cond_signal(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
	return writer->err;
}

uint64_t capture_writer_size(const struct capture_writer *writer)
{
	return sizeof(writer->header) + writer->size + capture_encoder_size(writer->encoder);
}

int capture_writer_close(struct capture_writer *writer)
{
	int err;

	if (!writer)
		return 0;
	capture_writer_flush(writer);
	pthread_mutex_lock(&writer->lock);
	writer->closing = true;
	pthread_cond_signal(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
	pthread_join(writer->thread, NULL);

	err = writer->err;
	/* NFS reports a full disk only now. */
	if (close(writer->fd) && !err)
		err = log_write_error(writer);
	free_writer(writer);
	return err;
}
