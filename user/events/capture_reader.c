#include "events/capture_reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/containers.h"
#include "base/progress.h"
#include "events/capture_decoder.h"

#define CUT_SHORT "the file is cut short"

struct reader {
	FILE *file;
	struct capture_header header;
	struct capture_decoder *decoder;
	ZSTD_DCtx *zstd;
	uint8_t *packed;
	uint8_t *streams;
	uint32_t sequence;
	uint64_t offset; /* of the chunk being read */
	struct progress progress;
};

static bool needs_newer_build(const struct capture_header *header)
{
	for (int kind = 0; kind < CAPTURE_MAX_KINDS; kind++)
		if (header->field_counts[kind] >
		    (kind < EVENT_KINDS ? schemas[kind].field_count : 0))
			return true;
	return header->version > CAPTURE_VERSION;
}

static int read_header(FILE *file, const char *path, struct capture_header *header)
{
	size_t size = fread(header, 1, sizeof(*header), file);

	if (ferror(file))
		return log_errno("cannot read '%s'", path);
	if (!size)
		return log_error(-ENODATA, "'%s' is empty: nothing was recorded into it", path);
	if (memcmp(header->magic, CAPTURE_MAGIC, sizeof(header->magic)) != 0)
		return log_error(-EINVAL, "'%s' is not a capture; 'tideline record' makes one",
				 path);
	if (size < sizeof(*header) || header->checksum != capture_header_checksum(header))
		return log_error(-EBADMSG, "the header of '%s' is cut or damaged; copy it again",
				 path);
	if (needs_newer_build(header))
		return log_error(-ENOTSUP,
				 "'%s' was written by a newer tideline; upgrade to read it", path);
	return 0;
}

/* Returns NULL, or what is wrong with the chunk. */
static const char *read_chunk(struct reader *reader)
{
	struct chunk_header chunk;
	const char *fault;
	size_t unpacked;

	if (!fread(&chunk, sizeof(chunk), 1, reader->file))
		return CUT_SHORT;
	unpacked = chunk_unpacked_bytes(&chunk);
	if (chunk.packed_bytes > CAPTURE_MAX_CHUNK || unpacked > CAPTURE_MAX_CHUNK)
		return "a chunk has an impossible size";
	arrsetcap(reader->packed, chunk.packed_bytes + 1UL);
	arrsetcap(reader->streams, unpacked + CAPTURE_DECODER_SLACK);
	memset(reader->streams + unpacked, 0, CAPTURE_DECODER_SLACK);
	if (fread(reader->packed, 1, chunk.packed_bytes, reader->file) != chunk.packed_bytes)
		return CUT_SHORT;
	if (chunk.checksum != chunk_checksum(&reader->header, &chunk, reader->packed))
		return "a chunk fails its checksum";
	if (chunk.sequence != reader->sequence++)
		return "a chunk is missing, repeated or out of order";
	if (ZSTD_decompressDCtx(reader->zstd, reader->streams, unpacked, reader->packed,
				chunk.packed_bytes) != unpacked)
		return "a chunk does not decompress";

	fault = capture_decoder_run(reader->decoder, &chunk, reader->streams);
	if (!fault)
		reader->offset += sizeof(chunk) + chunk.packed_bytes;
	return fault;
}

static const char *read_chunks(struct reader *reader)
{
	struct stat file = { 0 };

	fstat(fileno(reader->file), &file);
	while (ungetc(getc(reader->file), reader->file) != EOF) {
		const char *fault;

		if (capture_decoder_stopped(reader->decoder))
			return "data follows the end of the recording";
		fault = read_chunk(reader);
		if (fault)
			return fault;
		progress_update(&reader->progress, reader->offset, file.st_size);
	}
	return capture_decoder_stopped(reader->decoder) ? NULL : "the recording has no end";
}

int capture_read(const char *path, const struct event_sink *sink, struct capture_status *status)
{
	struct reader reader = {
		.offset = sizeof(reader.header),
		.progress = progress_begin("reading the capture"),
	};
	const char *fault;
	int err;

	*status = (struct capture_status){};
	reader.file = fopen(path, "re");
	if (!reader.file)
		return log_errno("cannot open '%s'", path);
	err = read_header(reader.file, path, &reader.header);
	if (err)
		goto out;

	reader.decoder = capture_decoder_new(&reader.header, sink);
	reader.zstd = xchecked(ZSTD_createDCtx());
	fault = read_chunks(&reader);
	progress_end(&reader.progress);
	if (ferror(reader.file))
		fault = "the disk fails to read it";
	if (fault)
		snprintf(status->damage, sizeof(status->damage), "%s (at byte %" PRIu64 ")", fault,
			 reader.offset);
	status->complete = !fault;
	status->events = capture_decoder_events(reader.decoder);
out:
	arrfree(reader.streams);
	arrfree(reader.packed);
	ZSTD_freeDCtx(reader.zstd);
	capture_decoder_free(reader.decoder);
	fclose(reader.file);
	return err;
}
