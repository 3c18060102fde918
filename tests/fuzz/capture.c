/*
 * Captures, with their checksums and compression put right. An input is one of two things:
 *
 * - the streams of its chunks, which tries the decoder;
 * - a script of events, each bent until the schema allows it. One mutation there adds an event,
 *   which in the streams takes several at once, so this is what gets deep into the model.
 */
#include "events/capture_encoder.h"
#include "events/capture_reader.h"
#include "tests/fuzz/recording.h"
#include "tests/fuzz/stories.h"

#define AS_STREAMS 'S'
#define MAX_LIST   80

static void run_streams(struct input input, uint32_t choice)
{
	struct input fewer_fields = take_part(&input);
	uint8_t field_counts[EVENT_KINDS], *streams = xrealloc(NULL, input.size);

	/* As in a file from an earlier build. */
	memset(field_counts, UINT8_MAX, sizeof(field_counts));
	while (fewer_fields.size) {
		int kind = take_byte(&fewer_fields) % EVENT_KINDS;

		field_counts[kind] = take_byte(&fewer_fields) % SCHEMA_MAX_FIELDS;
	}
	recording_begin(field_counts);
	while (input.size) {
		uint32_t stream_bytes[CAPTURE_STREAMS];
		uint8_t *at = streams;

		for (int i = 0; i < CAPTURE_STREAMS; i++) {
			struct input stream = take_part(&input);

			at = mempcpy(at, stream.data, stream_bytes[i] = stream.size);
		}
		recording_add_chunk(stream_bytes, streams);
	}
	free(streams);
	recording_examine(choice);
}

struct script {
	struct input input;
	uint64_t time_ns;
	uint32_t last_ids[ID_SPACES];
	bool refers_to_nothing;
	void *held[SCHEMA_MAX_FIELDS]; /* the texts and lists of one event */
};

static uint64_t take_value(struct script *script, const struct field *field)
{
	uint64_t value = take_number(&script->input), ids = script->last_ids[field->ids];

	if (!field->ids)
		return field->limit ? value % field->limit : value;
	if (field->optional)
		return value % (ids + 1);
	script->refers_to_nothing |= !ids;
	return ids ? (value - 1) % ids + 1 : 0;
}

/* Returns what it allocated. */
static void *take_field(struct script *script, const struct field *field, struct event *event)
{
	void *member = (char *)event + field->offset;
	uint64_t *numbers;
	uint32_t *ids, count;

	switch (field->type) {
	case FIELD_TEXT:
		return *(char **)member = take_text(&script->input);
	case FIELD_ID_LIST:
		count = take_byte(&script->input) % MAX_LIST;
		ids = xcalloc(count, sizeof(*ids));
		for (uint32_t i = 0; i < count; i++)
			ids[i] = take_value(script, field);
		*(struct u32_list *)member = (struct u32_list){ ids, count };
		return ids;
	case FIELD_LIST:
		count = take_byte(&script->input) % MAX_LIST;
		numbers = xcalloc(count, sizeof(*numbers));
		for (uint32_t i = 0; i < count; i++)
			numbers[i] = take_value(script, field);
		*(struct u64_list *)member = (struct u64_list){ numbers, count };
		return numbers;
	case FIELD_NEW_ID:
		field_set(field, event, script->last_ids[field->ids] + 1);
		return NULL;
	default:
		field_set(field, event, take_value(script, field));
		return NULL;
	}
}

static void play_event(struct script *script, bool first)
{
	uint32_t kind = take_byte(&script->input) % EVENT_KINDS;
	struct event event = { .kind = first ? EVENT_START : kind };
	const struct schema *schema = &schemas[event.kind];
	bool allowed = first || (kind != EVENT_START && kind != EVENT_STOP);

	event.time_ns = script->time_ns += unzigzag(take_number(&script->input));
	script->refers_to_nothing = false;
	for (uint32_t i = 0; i < schema->field_count; i++)
		script->held[i] = take_field(script, &schema->fields[i], &event);
	allowed &= !script->refers_to_nothing && (!schema->is_sound || schema->is_sound(&event));
	if (allowed)
		recording_add(NULL, &event);
	else if (first)
		recording_start();
	for (uint32_t i = 0; i < schema->field_count; i++) {
		if (allowed && schema->fields[i].type == FIELD_NEW_ID)
			script->last_ids[schema->fields[i].ids]++;
		free(script->held[i]);
	}
}

/* Each event is a part, so that a slip in one does not garble the rest. */
static void run_script(struct input input, uint32_t choice)
{
	struct script script = { .input = take_part(&input) };

	play_event(&script, true);
	while (input.size) {
		script.input = take_part(&input);
		play_event(&script, false);
	}
	recording_finish(choice);
}

static void run(struct input input)
{
	uint32_t choice = input_hash(input);

	if (take_byte(&input) == AS_STREAMS)
		run_streams(input, choice);
	else
		run_script(input, choice);
}

struct seeds {
	FILE *script, *streams;
	struct capture_encoder *encoder;
	uint64_t time_ns;
};

static void put_field(FILE *seed, const struct field *field, const struct event *event)
{
	const void *member = (const char *)event + field->offset;
	const struct u32_list *ids = member;
	const struct u64_list *numbers = member;

	if (field->type == FIELD_TEXT) {
		put_text(seed, *(const char *const *)member);
	} else if (field->type == FIELD_ID_LIST) {
		fputc(ids->count, seed);
		for (uint32_t i = 0; i < ids->count; i++)
			put_number(seed, ids->items[i]);
	} else if (field->type == FIELD_LIST) {
		fputc(numbers->count, seed);
		for (uint32_t i = 0; i < numbers->count; i++)
			put_number(seed, numbers->items[i]);
	} else if (field->type != FIELD_NEW_ID) {
		put_number(seed, field_get(field, event));
	}
}

static void put_chunk(struct seeds *seeds)
{
	uint32_t stream_bytes[CAPTURE_STREAMS];
	uint8_t *streams = capture_encoder_take(seeds->encoder, stream_bytes), *at = streams;

	for (int i = 0; i < CAPTURE_STREAMS; at += stream_bytes[i++])
		put_part(seeds->streams, at, stream_bytes[i]);
	free(streams);
}

static void put_event(void *context, const struct event *event)
{
	const struct schema *schema = &schemas[event->kind];
	struct seeds *seeds = context;

	fputc(event->kind, seeds->script);
	put_number(seeds->script, zigzag(event->time_ns - seeds->time_ns));
	seeds->time_ns = event->time_ns;
	for (uint32_t i = 0; i < schema->field_count; i++)
		put_field(seeds->script, &schema->fields[i], event);
	put_part(seeds->script, NULL, 0);

	capture_encoder_add(seeds->encoder, event);
	if (event->kind == EVENT_START || event->kind == EVENT_STOP)
		put_chunk(seeds);
}

static void write_seeds(void)
{
	for (size_t i = 0; seed_stories[i]; i++) {
		struct seeds seeds = { seed_create(), seed_create(), capture_encoder_new(), 0 };
		struct capture_status status;
		struct story *story;

		scope_enter(NULL);
		story = story_begin();
		seed_stories[i](story);
		fputc(0, seeds.script);
		fputc(AS_STREAMS, seeds.streams);
		put_part(seeds.streams, NULL, 0);
		require(!capture_read(story_capture(story),
				      &(struct event_sink){ put_event, &seeds }, &status));
		require(status.complete);
		scope_leave(NULL);
		fclose(seeds.script);
		fclose(seeds.streams);
		capture_encoder_free(seeds.encoder);
	}
}

const struct target capture_target = { "capture", run, write_seeds };
