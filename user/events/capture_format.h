/* The layout of a capture file, which docs/capture-format.md explains. */
#pragma once

#include <stddef.h>
#include <string.h>
#include <zlib.h>

#include "base/units.h"
#include "events/schema.h"

#define CAPTURE_MAGIC	       "TIDELINE"
#define CAPTURE_VERSION	       1
#define CAPTURE_MAX_KINDS      108
#define CAPTURE_MAX_CHUNK      (8 * MIB) /* packed or unpacked */
#define CAPTURE_MAX_TEXT       (128 * KIB)
#define CAPTURE_MAX_LIST       16384
#define CAPTURE_THREAD_SLOTS   256
#define CAPTURE_ALIGNMENT_BITS 4
#define CAPTURE_RECENT_FORM    18 /* lower forms are a step's length << 1 | aligned */

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "captures are little-endian");
_Static_assert(EVENT_KINDS <= CAPTURE_MAX_KINDS, "the header has no room for more kinds");

/* Like is kept with like, so that the noise in times does not hide the patterns in the rest. */
enum capture_stream {
	STREAM_SHAPES,	 /* each event's kind, and which fields it stores */
	STREAM_TIME_LOW, /* one byte an event */
	STREAM_TIME_HIGH,
	STREAM_NUMBERS,
	STREAM_ADDRESS_FORMS, /* one byte an address */
	STREAM_ADDRESSES,
	STREAM_BULK, /* texts and lists */
	CAPTURE_STREAMS
};

/* The same in every version, so that any build can tell a newer file from a damaged one. */
struct capture_header {
	char magic[8];
	uint32_t version;
	uint32_t nonce; /* reaches every checksum: a chunk of another capture does not fit */
	uint8_t field_counts[CAPTURE_MAX_KINDS];
	uint32_t checksum;
};

/* Followed by the streams, end to end, as one zstd frame. */
struct chunk_header {
	uint32_t sequence;
	uint32_t packed_bytes;
	uint32_t stream_bytes[CAPTURE_STREAMS];
	uint32_t checksum;
};

/* What events are stored relative to. Every chunk starts from zeros. */
struct chunk_context {
	uint64_t time_ns;
	uint64_t addresses[CAPTURE_THREAD_SLOTS]; /* by thread, as each keeps to its own arena */
	uint64_t recent[UINT8_MAX + 1]; /* a ring, as allocators soon hand out what was freed */
	uint8_t newest;
	bool seen[EVENT_KINDS];
	struct event last[EVENT_KINDS];
};

static inline uint32_t capture_header_checksum(const struct capture_header *header)
{
	return crc32(0, (const Bytef *)header, offsetof(struct capture_header, checksum));
}

static inline uint32_t chunk_checksum(const struct capture_header *file,
				      const struct chunk_header *chunk, const void *packed)
{
	uLong sum = crc32(file->checksum, (const Bytef *)chunk,
			  offsetof(struct chunk_header, checksum));

	return crc32(sum, packed, chunk->packed_bytes);
}

static inline size_t chunk_unpacked_bytes(const struct chunk_header *chunk)
{
	size_t total = 0;

	for (int i = 0; i < CAPTURE_STREAMS; i++)
		total += chunk->stream_bytes[i];
	return total;
}

/* 0, -1, 1, -2... become 0, 1, 2, 3... */
static inline uint64_t zigzag(int64_t value)
{
	return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

static inline uint64_t unzigzag(uint64_t value)
{
	return value >> 1 ^ -(value & 1);
}

static inline uint64_t field_get(const struct field *field, const struct event *event)
{
	const void *member = (const char *)event + field->offset;

	return field->size == sizeof(uint32_t) ? *(const uint32_t *)member
					       : *(const uint64_t *)member;
}

static inline void field_set(const struct field *field, struct event *event, uint64_t value)
{
	void *member = (char *)event + field->offset;

	if (field->size == sizeof(uint32_t))
		*(uint32_t *)member = value;
	else
		*(uint64_t *)member = value;
}
