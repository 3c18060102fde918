#include "tests/fuzz/recording.h"

#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "events/capture_encoder.h"
#include "events/capture_reader.h"

/* These are made once: the encoder alone takes longer to make than a run does. */
static struct capture_encoder *encoder;
static ZSTD_CCtx *zstd;
static int fd;
static char *path;

static struct capture_header header;
static uint32_t sequence;
static uLong sum_written;

static void append(const void *data, size_t size)
{
	require(write(fd, data, size) == (ssize_t)size);
}

void recording_begin(const uint8_t field_counts[EVENT_KINDS])
{
	if (!path) {
		encoder = capture_encoder_new();
		zstd = xchecked(ZSTD_createCCtx());
		fd = memfd_create("capture", MFD_CLOEXEC);
		path = xasprintf("/proc/self/fd/%d", fd);
	}
	require(!ftruncate(fd, 0) && !lseek(fd, 0, SEEK_SET));
	header = (struct capture_header){ .version = CAPTURE_VERSION };
	memcpy(header.magic, CAPTURE_MAGIC, sizeof(header.magic));
	for (int kind = 0; kind < EVENT_KINDS; kind++)
		header.field_counts[kind] = MIN(schemas[kind].field_count,
						field_counts ? field_counts[kind] : UINT8_MAX);
	header.checksum = capture_header_checksum(&header);
	append(&header, sizeof(header));
	sequence = 0;
}

void recording_add_chunk(const uint32_t stream_bytes[CAPTURE_STREAMS], const void *streams)
{
	struct chunk_header chunk = { .sequence = sequence++ };
	size_t size, room;
	void *packed;

	memcpy(chunk.stream_bytes, stream_bytes, sizeof(chunk.stream_bytes));
	size = chunk_unpacked_bytes(&chunk);
	room = ZSTD_compressBound(size);
	packed = xrealloc(NULL, room);
	chunk.packed_bytes = ZSTD_compressCCtx(zstd, packed, room, streams, size, ZSTD_minCLevel());
	chunk.checksum = chunk_checksum(&header, &chunk, packed);
	append(&chunk, sizeof(chunk));
	append(packed, chunk.packed_bytes);
	free(packed);
}

void recording_examine(uint32_t choice)
{
	readers_check(path, choice);
}

static uLong sum_field(uLong sum, const struct field *field, const struct event *event)
{
	const void *member = (const char *)event + field->offset;
	const struct u32_list *ids = member;
	const struct u64_list *numbers = member;
	size_t size = field->size;

	if (field->type == FIELD_TEXT) {
		member = *(const char *const *)member;
		size = member ? strlen(member) : 0;
	} else if (field->type == FIELD_ID_LIST) {
		member = ids->items;
		size = ids->count * sizeof(*ids->items);
	} else if (field->type == FIELD_LIST) {
		member = numbers->items;
		size = numbers->count * sizeof(*numbers->items);
	}
	return size ? crc32(sum, member, size) : sum;
}

static void sum_event(void *context, const struct event *event)
{
	const struct schema *schema = &schemas[event->kind];
	uLong *sum = context;

	*sum = crc32(*sum + event->kind, (const Bytef *)&event->time_ns, sizeof(event->time_ns));
	for (uint32_t i = 0; i < schema->field_count; i++)
		*sum = sum_field(*sum, &schema->fields[i], event);
}

static void end_chunk(void)
{
	uint32_t stream_bytes[CAPTURE_STREAMS];
	uint8_t *streams = capture_encoder_take(encoder, stream_bytes);

	if (streams)
		recording_add_chunk(stream_bytes, streams);
	free(streams);
}

void recording_add(void *unused __attribute__((unused)), const struct event *event)
{
	if (event->kind == EVENT_START) {
		recording_begin(NULL);
		sum_written = 0;
	}
	sum_event(&sum_written, event);
	if (capture_encoder_add(encoder, event))
		end_chunk();
}

void recording_start(void)
{
	recording_tell(EVENT_START, .start = { 1780000000 * NS_PER_SEC, "host", "6.1", "1" });
}

void recording_finish(uint32_t choice)
{
	struct capture_status status;
	uLong sum_read = 0;

	recording_tell(EVENT_STOP);
	end_chunk();
	require(!capture_read(path, &(struct event_sink){ sum_event, &sum_read }, &status));
	if (!status.complete)
		fuzz_fail(__FILE__, __LINE__, "what was written reads back", status.damage);
	require(sum_read == sum_written);
	recording_examine(choice);
}
