/* The texts of marks and ranges: operators, tensor accesses and steps, among a pool's blocks. */
#include "model/aten_mark.h"
#include "tests/fuzz/recording.h"

#define PID   100
#define TORCH 1

enum action {
	DO_MARK,
	DO_RANGE_START,
	DO_RANGE_END,
	DO_ALLOC,
	DO_FREE,
	ACTIONS
};

static void check_parser(const char *text)
{
	struct aten_mark mark = { 0 };
	enum aten_kind kind = aten_mark_parse(text, &mark);

	require(kind == ATEN_NONE || strstr(text, "-aten-"));
	require(aten_mark_address(text) == (kind == ATEN_ACCESS ? mark.address : 0));
	require(strstr(text, mark.name));
	/* A number that does not fit must not come out as another. */
	if (mark.address) {
		char *digits = xasprintf("%ju", (uintmax_t)mark.address);

		require(strstr(text, digits));
		free(digits);
	}
}

/* An action, its thread and domain, a range's id or a block's address, and then the text. */
static void play(struct input line, uint64_t time_ns)
{
	static const enum event_kind kinds[ACTIONS] = { EVENT_MARK, EVENT_RANGE_START,
							EVENT_RANGE_END, EVENT_ALLOC, EVENT_FREE };
	uint8_t action = take_byte(&line) % ACTIONS, where = take_byte(&line);
	struct event event = { kinds[action], PID, PID + (where & 3), .time_ns = time_ns };
	uint64_t number = take_byte(&line);
	char *text = take_text(&line);

	check_parser(text);
	/* Threads' times may step back. */
	event.time_ns -= (where & 3) * (where >> 4) * 100;
	if (action == DO_ALLOC)
		event.alloc = (struct event_alloc){ TORCH, .address = number, .size = 16 };
	else if (action == DO_FREE)
		event.free = (struct event_free){ TORCH, .address = number };
	else
		event.mark = (struct event_mark){ where >> 2 & 1, where >> 3 & 1, number,
						  .text = action == DO_RANGE_END ? "" : text };
	recording_add(NULL, &event);
	free(text);
}

static void run(struct input input)
{
	uint32_t choice = input_hash(input);

	recording_start();
	recording_tell(EVENT_ALLOCATOR, .allocator = { TORCH, LAYER_FRAMEWORK, "torch" });
	recording_tell(EVENT_DOMAIN, .domain = { 1, "model" });
	recording_tell(EVENT_PROCESS, PID, PID, .process = { .from_birth = true, .name = "train" });
	for (uint64_t time_ns = 10000; input.size; time_ns += 1000)
		play(take_part(&input), time_ns);
	recording_finish(choice);
}

static void put_line(FILE *seed, enum action action, uint8_t number, const char *text)
{
	fprintf(seed, "%c%c%c", action, 0, number);
	put_part(seed, text, strlen(text));
}

static void write_seeds(void)
{
	FILE *seed = seed_create();

	put_line(seed, DO_ALLOC, 32, "");
	put_line(seed, DO_RANGE_START, 0, "layer");
	for (int i = 0; i < 3; i++) {
		put_line(seed, DO_MARK, 0, "memscope-aten-b: {name=torch._ops.aten.mm;}");
		put_line(seed, DO_ALLOC, 64 + 16 * i, "");
		put_line(seed, DO_MARK, 0,
			 i ? "leaks-aten-ac:ptr=64;is_write=False;tensor_size=16;device=npu:0"
			   : "memscope-aten-ac: {shape=(2, 2); tensor_size=8; ptr=36}");
		put_line(seed, DO_MARK, 0, "memscope-aten-e:");
	}
	put_line(seed, DO_FREE, 32, "");
	put_line(seed, DO_RANGE_END, 0, "");
	fclose(seed);

	seed = seed_create();
	for (int step = 1; step <= 5; step++) {
		put_line(seed, DO_RANGE_START, step, "step start");
		put_line(seed, DO_ALLOC, 16 * step, "");
		put_line(seed, DO_MARK, 0, "loss=0.5 \"<é>\"");
		put_line(seed, DO_RANGE_END, step, "");
	}
	put_line(seed, DO_FREE, 32, "");
	fclose(seed);
}

const struct target marks_target = { "marks", run, write_seeds };
