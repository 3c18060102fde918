/* The probes' records of MSTX and NVTX calls, whose every argument is the target's to choose. */
#include "tests/fuzz/recording.h"
#include "trace/decode_mstx.h"

#define PROCESSES 2
#define AN_EXEC	  (MSTX_REGIONS_UNREGISTER + 1)

static void play_mark(struct mstx_decoder *decoder, struct process *process,
		      struct mstx_record *record, struct input *fields)
{
	uint8_t flags = take_byte(fields);
	char *text;

	record->names_domain = flags & 1;
	record->nvtx = flags >> 1 & 1;
	record->unread_text = flags == UINT8_MAX;
	record->domain = take_number(fields);
	record->handle = take_number(fields);
	record->stream = take_number(fields);
	text = take_text(fields);
	snprintf(record->text, sizeof(record->text), "%s", text);
	free(text);
	decode_mstx(decoder, process, record);
}

static void play_region(struct mstx_decoder *decoder, struct process *process,
			struct region_record *record, struct input *fields)
{
	record->by_handle = take_byte(fields) & 1;
	record->domain = take_number(fields);
	record->address = take_number(fields);
	record->size = take_number(fields);
	record->handle = take_number(fields);
	record->heap = take_number(fields);
	record->device = take_number(fields);
	record->sequence = take_number(fields);
	decode_region(decoder, process, record, STACK_UNKNOWN);
}

/* A call, its process and thread, and then its arguments. */
static void play(struct mstx_decoder *decoder, struct process processes[PROCESSES],
		 struct input fields, uint64_t time_ns)
{
	uint8_t call = take_byte(&fields) % (AN_EXEC + 1), who = take_byte(&fields);
	struct process *process = &processes[who % PROCESSES];
	struct record head = { .channel = CHANNEL_MARKS,
			       .tid = process->options.pid + who / PROCESSES % 3,
			       .time_ns = time_ns };

	if (call == AN_EXEC) {
		mstx_decoder_forget(decoder, process);
		recording_tell(EVENT_EXEC, process->options.pid, .time_ns = time_ns);
	} else if (call <= MSTX_RANGE_END) {
		play_mark(decoder, process, &(struct mstx_record){ head, .call = call }, &fields);
	} else {
		play_region(decoder, process, &(struct region_record){ head, .call = call },
			    &fields);
	}
}

static void run(struct input input)
{
	struct process_context context = { .emitter.sink = { .deliver = recording_add } };
	struct mstx_decoder *decoder = mstx_decoder_new();
	struct code_map *no_code = code_map_new();
	uint32_t choice = input_hash(input);
	struct process processes[PROCESSES];
	struct process_slot slot = { 0 };

	recording_start();
	/* Notices are stamped with the clock; from this start, all are at 0 and runs repeat. */
	context.emitter.start_ns = INT64_MAX;
	for (uint32_t i = 0; i < PROCESSES; i++) {
		processes[i] =
			(struct process){ &context, .options.pid = 100 * (i + 1), .slot = &slot,
					  .code = no_code, .hook_sequence = 5 * i };
		recording_tell(EVENT_PROCESS, processes[i].options.pid, .process.from_birth = !i);
	}
	for (uint64_t time_ns = context.emitter.start_ns; input.size; time_ns += NS_PER_SEC)
		play(decoder, processes, take_part(&input), time_ns);
	recording_finish(choice);
	code_map_free(no_code);
	mstx_decoder_free(decoder);
}

/* Each number is one byte. */
#define PUT_CALL(seed, ...) \
	put_part(seed, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

static void put_named(FILE *seed, enum mstx_call call, uint8_t handle, const char *text)
{
	fwrite((const uint8_t[]){ call, 0, 0, 0, handle, 0 }, 6, 1, seed);
	put_part(seed, text, strlen(text));
}

static void write_seeds(void)
{
	static const char *const domains[] = { "kv", "atb", "ptaCaching", "ptaWorkspace",
					       "mindsporeMemPool" };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(domains); i++) {
		FILE *seed = seed_create();
		uint8_t tool = i % 2; /* without one, every handle is 0 */

		put_named(seed, MSTX_DOMAIN_CREATE, tool, domains[i / 2]);
		PUT_CALL(seed, MSTX_HEAP_REGISTER, 0, 0, tool, 16, 128, 2 * tool);
		for (uint8_t step = 1; step <= 4; step++) {
			put_named(seed, MSTX_RANGE_START, step * tool, "step start");
			PUT_CALL(seed, MSTX_REGIONS_REGISTER, 0, 0, tool, 16 * step, 8,
				 (2 + step) * tool, 2 * tool);
			put_named(seed, MSTX_RANGE_END, step * tool, "");
		}
		put_named(seed, MSTX_MARK, 0, "leaks-aten-ac:ptr=32");
		PUT_CALL(seed, MSTX_REGIONS_UNREGISTER, 0, tool, tool, tool ? 3 : 16);
		PUT_CALL(seed, MSTX_HEAP_UNREGISTER, 0, 1, tool, 2 * tool);
		fclose(seed);
	}
}

const struct target mstx_target = { "mstx", run, write_seeds };
