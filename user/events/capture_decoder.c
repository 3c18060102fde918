#include "events/capture_decoder.h"

#include "base/containers.h"

#define MALFORMED    "a malformed event"
#define BAD_ID	     "an id that is undefined or out of order"
#define UNKNOWN_ENUM "a value that only a newer tideline could know"

struct cursor {
	const uint8_t *at;
	const uint8_t *end;
};

/* Bit masks of the fields that this file has for one kind. */
struct layout {
	uint32_t all;
	uint32_t always_stored;
};

struct capture_decoder {
	struct event_sink sink;
	struct layout layouts[EVENT_KINDS];
	struct cursor streams[CAPTURE_STREAMS];
	struct chunk_context context;
	uint32_t last_ids[ID_SPACES];
	void *lists[SCHEMA_MAX_FIELDS]; /* by field; allocated at first use */
	uint64_t events;
	bool stopped;
	/* Reads yield 0 after setting this, so that it is tested once an event. */
	const char *fault;
};

struct capture_decoder *capture_decoder_new(const struct capture_header *header,
					    const struct event_sink *sink)
{
	struct capture_decoder *decoder = xcalloc(1, sizeof(*decoder));

	decoder->sink = *sink;
	for (int kind = 0; kind < EVENT_KINDS; kind++) {
		struct layout *layout = &decoder->layouts[kind];

		for (int i = 0; i < header->field_counts[kind]; i++) {
			layout->all |= 1U << i;
			layout->always_stored |= field_is_always_stored(&schemas[kind].fields[i])
						 << i;
		}
	}
	return decoder;
}

void capture_decoder_free(struct capture_decoder *decoder)
{
	if (!decoder)
		return;
	for (int i = 0; i < SCHEMA_MAX_FIELDS; i++)
		free(decoder->lists[i]);
	free(decoder);
}

static uint64_t fail(struct capture_decoder *decoder, const char *fault)
{
	if (!decoder->fault)
		decoder->fault = fault;
	return 0;
}

static inline uint64_t take_varint(struct capture_decoder *decoder, struct cursor *cursor)
{
	uint64_t value = 0;

	if (__builtin_expect(cursor->at < cursor->end && *cursor->at < 0x80, true))
		return *cursor->at++;
	for (int shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
		uint8_t byte = *cursor->at++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	return fail(decoder, MALFORMED);
}

static inline uint64_t get_varint(struct capture_decoder *decoder, enum capture_stream stream)
{
	return take_varint(decoder, &decoder->streams[stream]);
}

static uint64_t get_address(struct capture_decoder *decoder, uint32_t tid)
{
	uint64_t form = get_varint(decoder, STREAM_ADDRESS_FORMS), value;
	int length = form == CAPTURE_RECENT_FORM ? 1 : form >> 1;
	struct cursor *cursor = &decoder->streams[STREAM_ADDRESSES];
	struct chunk_context *context = &decoder->context;
	uint64_t *last = &context->addresses[tid % CAPTURE_THREAD_SLOTS];

	if (form > CAPTURE_RECENT_FORM || length > cursor->end - cursor->at)
		return fail(decoder, MALFORMED);
	memcpy(&value, cursor->at, sizeof(value));
	cursor->at += length;
	value &= ~(UINT64_MAX << 4 * length << 4 * length); /* in halves: 64 is too far to shift */
	if (form == CAPTURE_RECENT_FORM)
		*last = context->recent[(uint8_t)(context->newest - value)];
	else
		*last += unzigzag(value) << (form & 1) * CAPTURE_ALIGNMENT_BITS;
	return context->recent[++context->newest] = *last;
}

static const char *get_text(struct capture_decoder *decoder)
{
	struct cursor *cursor = &decoder->streams[STREAM_BULK];
	const uint8_t *text = cursor->at;
	const uint8_t *nul = memchr(text, '\0', cursor->end - text);

	if (!nul || nul - text > (ptrdiff_t)CAPTURE_MAX_TEXT) {
		fail(decoder, MALFORMED);
		return "";
	}
	cursor->at = nul + 1;
	return (const char *)text;
}

static inline uint64_t checked(struct capture_decoder *decoder, const struct field *field,
			       uint64_t value)
{
	if (field->ids && (value > decoder->last_ids[field->ids] || (!value && !field->optional)))
		return fail(decoder, BAD_ID);
	if (field->limit && value >= field->limit)
		return fail(decoder, UNKNOWN_ENUM);
	return value;
}

/* The frames of stacks are most of a capture of Python: checking the extremes checks them all. */
static __attribute__((noinline)) void
get_ids(struct capture_decoder *decoder, const struct field *field, uint32_t *ids, uint32_t count)
{
	struct cursor cursor = decoder->streams[STREAM_BULK];
	uint64_t least = UINT64_MAX, most = 0;

	for (uint32_t i = 0; i < count; i++) {
		uint64_t id = take_varint(decoder, &cursor);

		least = MIN(least, id);
		most = MAX(most, id);
		ids[i] = id;
	}
	decoder->streams[STREAM_BULK] = cursor;
	if (count) {
		checked(decoder, field, least);
		checked(decoder, field, most);
	}
}

static void get_list(struct capture_decoder *decoder, const struct field *field, void **room,
		     void *member)
{
	uint64_t count = get_varint(decoder, STREAM_BULK);

	if (count > CAPTURE_MAX_LIST)
		count = fail(decoder, MALFORMED);
	if (!*room)
		*room = xcalloc(CAPTURE_MAX_LIST, sizeof(uint64_t));

	if (field->type == FIELD_ID_LIST) {
		get_ids(decoder, field, *room, count);
		*(struct u32_list *)member = (struct u32_list){ *room, count };
	} else {
		uint64_t *numbers = *room;

		for (uint32_t i = 0; i < count; i++)
			numbers[i] = get_varint(decoder, STREAM_BULK);
		*(struct u64_list *)member = (struct u64_list){ numbers, count };
	}
}

static inline void get_field(struct capture_decoder *decoder, const struct field *fields, int index,
			     struct event *event)
{
	const struct field *field = &fields[index];
	void *member = (char *)event + field->offset;
	uint64_t value;

	if (field->type == FIELD_ADDRESS) {
		*(uint64_t *)member = get_address(decoder, event->tid);
	} else if (field->type == FIELD_TEXT) {
		*(const char **)member = get_text(decoder);
	} else if (field->type == FIELD_ID_LIST || field->type == FIELD_LIST) {
		get_list(decoder, field, &decoder->lists[index], member);
	} else {
		value = get_varint(decoder, STREAM_NUMBERS);
		if (field->type == FIELD_NEARBY)
			value = field_get(field, event) + unzigzag(value);
		else if (field->type == FIELD_NEW_ID && value != ++decoder->last_ids[field->ids])
			fail(decoder, BAD_ID);
		field_set(field, event, checked(decoder, field, value));
	}
}

/* The first event of a kind in a chunk stores every field, so none escapes its check. */
static bool begin_kind(struct capture_decoder *decoder, uint32_t kind, uint64_t stored)
{
	const struct schema *schema = &schemas[kind];
	struct event *event = &decoder->context.last[kind];

	decoder->context.seen[kind] = true;
	event->kind = kind;
	/* For those that this file predates. */
	for (uint32_t i = 0; i < schema->field_count; i++)
		if (schema->fields[i].type == FIELD_TEXT)
			*(const char **)((char *)event + schema->fields[i].offset) = "";
	return stored && stored == decoder->layouts[kind].all;
}

static inline const char *decode_event(struct capture_decoder *decoder, uint8_t time_low)
{
	uint64_t kind = get_varint(decoder, STREAM_SHAPES);
	uint64_t stored = get_varint(decoder, STREAM_SHAPES);
	struct chunk_context *context = &decoder->context;
	const struct schema *schema;
	struct event *event;

	if (kind >= EVENT_KINDS)
		return MALFORMED;
	stored |= decoder->layouts[kind].always_stored;
	if (stored & ~(uint64_t)decoder->layouts[kind].all ||
	    (!context->seen[kind] && !begin_kind(decoder, kind, stored)))
		return MALFORMED;
	if ((kind == EVENT_START) != !decoder->events || decoder->stopped)
		return "an event outside the recording";

	schema = &schemas[kind];
	event = &context->last[kind];
	context->time_ns += unzigzag(get_varint(decoder, STREAM_TIME_HIGH) << 8 | time_low);
	event->time_ns = context->time_ns;
	for (; stored; stored &= stored - 1)
		get_field(decoder, schema->fields, __builtin_ctzll(stored), event);
	if (decoder->fault)
		return decoder->fault;
	if (schema->is_sound && !schema->is_sound(event))
		return "an impossible event";

	decoder->events++;
	decoder->stopped = kind == EVENT_STOP;
	event_deliver(&decoder->sink, event);
	return NULL;
}

const char *capture_decoder_run(struct capture_decoder *decoder, const struct chunk_header *chunk,
				const uint8_t *streams)
{
	struct cursor *times = &decoder->streams[STREAM_TIME_LOW];

	memset(&decoder->context, 0, sizeof(decoder->context));
	for (int i = 0; i < CAPTURE_STREAMS; i++) {
		decoder->streams[i] = (struct cursor){ streams, streams + chunk->stream_bytes[i] };
		streams += chunk->stream_bytes[i];
	}
	while (times->at < times->end) {
		const char *fault = decode_event(decoder, *times->at++);

		if (fault)
			return fault;
	}
	for (int i = 0; i < CAPTURE_STREAMS; i++)
		if (decoder->streams[i].at != decoder->streams[i].end)
			return MALFORMED;
	return NULL;
}

uint64_t capture_decoder_events(const struct capture_decoder *decoder)
{
	return decoder->events;
}

bool capture_decoder_stopped(const struct capture_decoder *decoder)
{
	return decoder->stopped;
}
