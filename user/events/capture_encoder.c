#include "events/capture_encoder.h"

#include "base/containers.h"

#define MAX_VARINT 10
#define PLACE_BITS 12
/* A chunk is full at either limit. */
#define CHUNK_EVENTS 16384
#define CHUNK_BULK   (256 * KIB)

#define MAX_EVENT_BULK (SCHEMA_MAX_FIELDS * (CAPTURE_MAX_LIST + 1) * MAX_VARINT)
#define MAX_EVENT_REST ((SCHEMA_MAX_FIELDS + 2) * MAX_VARINT)
/* Any stream fits in this, and so do all together. Pages that are never reached cost nothing. */
#define STREAM_ROOM (CHUNK_EVENTS * MAX_EVENT_REST + CHUNK_BULK + MAX_EVENT_BULK)

_Static_assert(CAPTURE_MAX_TEXT <= CAPTURE_MAX_LIST * MAX_VARINT, "a list is the largest field");
_Static_assert(STREAM_ROOM < CAPTURE_MAX_CHUNK, "readers would refuse the largest chunk");

struct capture_encoder {
	uint8_t *starts[CAPTURE_STREAMS];
	uint8_t *ends[CAPTURE_STREAMS];
	struct chunk_context context;
	uint8_t places[1 << PLACE_BITS]; /* by hash: where an address may be in the context's ring
					  */
};

struct capture_encoder *capture_encoder_new(void)
{
	struct capture_encoder *encoder = xcalloc(1, sizeof(*encoder));

	for (int i = 0; i < CAPTURE_STREAMS; i++)
		encoder->starts[i] = encoder->ends[i] = xrealloc(NULL, STREAM_ROOM);
	return encoder;
}

void capture_encoder_free(struct capture_encoder *encoder)
{
	for (int i = 0; i < CAPTURE_STREAMS; i++)
		free(encoder->starts[i]);
	free(encoder);
}

static inline uint8_t *put_varint(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = value | 0x80;
	*at++ = value;
	return at;
}

/* As the step from the thread's last address or, where shorter, as its age among recent ones. */
static void put_address(struct capture_encoder *encoder, uint32_t tid, uint64_t address)
{
	struct chunk_context *context = &encoder->context;
	uint64_t *last = &context->addresses[tid % CAPTURE_THREAD_SLOTS];
	uint8_t *place = &encoder->places[address * 0x9e3779b97f4a7c15 >> (64 - PLACE_BITS)];
	int64_t step = address - *last;
	bool aligned = step % (1 << CAPTURE_ALIGNMENT_BITS) == 0;
	uint64_t value = zigzag(step >> aligned * CAPTURE_ALIGNMENT_BITS);
	int length = value ? (71 - __builtin_clzll(value)) / 8 : 0;
	int form = length << 1 | aligned;

	if (length > 1 && context->recent[*place] == address) {
		form = CAPTURE_RECENT_FORM;
		value = (uint8_t)(context->newest - *place);
		length = 1;
	}
	*place = ++context->newest;
	*last = context->recent[context->newest] = address;
	*encoder->ends[STREAM_ADDRESS_FORMS]++ = form;
	memcpy(encoder->ends[STREAM_ADDRESSES], &value, sizeof(value));
	encoder->ends[STREAM_ADDRESSES] += length;
}

static uint8_t *put_text(uint8_t *at, const char *text)
{
	if (text)
		at = mempcpy(at, text, strnlen(text, CAPTURE_MAX_TEXT));
	*at++ = '\0';
	return at;
}

static uint8_t *put_bulk(uint8_t *at, const struct field *field, const struct event *event)
{
	const void *member = (const char *)event + field->offset;
	const struct u32_list *ids = member;
	const struct u64_list *numbers = member;
	uint32_t count;

	if (field->type == FIELD_TEXT)
		return put_text(at, *(const char *const *)member);
	count = MIN(field->type == FIELD_ID_LIST ? ids->count : numbers->count, CAPTURE_MAX_LIST);
	at = put_varint(at, count);
	for (uint32_t i = 0; i < count; i++)
		at = put_varint(at,
				field->type == FIELD_ID_LIST ? ids->items[i] : numbers->items[i]);
	return at;
}

static void put_stored_field(struct capture_encoder *encoder, const struct field *field,
			     const struct event *event)
{
	uint8_t **ends = encoder->ends;

	if (field->type == FIELD_ADDRESS)
		put_address(encoder, event->tid, field_get(field, event));
	else if (field->type == FIELD_NEW_ID)
		ends[STREAM_NUMBERS] = put_varint(ends[STREAM_NUMBERS], field_get(field, event));
	else
		ends[STREAM_BULK] = put_bulk(ends[STREAM_BULK], field, event);
}

static size_t stream_size(const struct capture_encoder *encoder, enum capture_stream stream)
{
	return encoder->ends[stream] - encoder->starts[stream];
}

bool capture_encoder_add(struct capture_encoder *encoder, const struct event *event)
{
	const struct schema schema = schemas[event->kind];
	struct chunk_context *context = &encoder->context;
	struct event *last = &context->last[event->kind];
	uint64_t time_step = zigzag(event->time_ns - context->time_ns);
	bool seen = context->seen[event->kind];
	uint8_t **ends = encoder->ends;
	uint32_t changed = 0;

	for (uint32_t i = 0; i < schema.field_count; i++) {
		const struct field *field = &schema.fields[i];
		uint64_t value, old;

		if (field_is_always_stored(field)) {
			put_stored_field(encoder, field, event);
			continue;
		}
		value = field_get(field, event);
		old = field_get(field, last);
		if (value == old && seen)
			continue;
		changed |= 1U << i;
		field_set(field, last, value);
		ends[STREAM_NUMBERS] =
			put_varint(ends[STREAM_NUMBERS],
				   field->type == FIELD_NEARBY ? zigzag(value - old) : value);
	}
	context->seen[event->kind] = true;
	context->time_ns = event->time_ns;

	ends[STREAM_SHAPES] = put_varint(put_varint(ends[STREAM_SHAPES], event->kind), changed);
	*ends[STREAM_TIME_LOW]++ = time_step;
	ends[STREAM_TIME_HIGH] = put_varint(ends[STREAM_TIME_HIGH], time_step >> 8);
	return stream_size(encoder, STREAM_TIME_LOW) == CHUNK_EVENTS ||
	       stream_size(encoder, STREAM_BULK) >= CHUNK_BULK;
}

size_t capture_encoder_size(const struct capture_encoder *encoder)
{
	size_t total = 0;

	for (int i = 0; i < CAPTURE_STREAMS; i++)
		total += stream_size(encoder, i);
	return total;
}

uint8_t *capture_encoder_take(struct capture_encoder *encoder,
			      uint32_t stream_bytes[CAPTURE_STREAMS])
{
	uint8_t *streams, *at;
	size_t total = 0;

	for (int i = 0; i < CAPTURE_STREAMS; i++)
		total += stream_bytes[i] = stream_size(encoder, i);
	if (!total)
		return NULL;

	at = streams = xrealloc(NULL, total);
	for (int i = 0; i < CAPTURE_STREAMS; i++) {
		at = mempcpy(at, encoder->starts[i], stream_bytes[i]);
		encoder->ends[i] = encoder->starts[i];
	}
	memset(&encoder->context, 0, sizeof(encoder->context));
	return streams;
}
