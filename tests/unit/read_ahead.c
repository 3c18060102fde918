#include "events/read_ahead.h"

#include <string.h>

#include "events/capture_format.h"
#include "events/capture_writer.h"
#include "tests/support/scope.h"

#define ROUNDS	   40000 /* more events than all batches hold together */
#define MAX_FRAMES 300

/* Now and then the longest that a capture takes, which no batch has room for. */
static size_t text_length(uint32_t round)
{
	return round % 5000 == 7 ? CAPTURE_MAX_TEXT : round % 90;
}

static const char *write_capture(void)
{
	const char *path = temp_path("ahead.tide");
	static char text[CAPTURE_MAX_TEXT + 1];
	struct capture_writer *writer;
	uint32_t frames[MAX_FRAMES];

	assert_int_equal(capture_writer_open(path, true, &writer), 0);
	capture_writer_add(writer, &(struct event){ EVENT_START, .start = { 0, "", "", "" } });
	for (uint32_t round = 1; round <= ROUNDS; round++) {
		for (uint32_t i = 0; i < round % MAX_FRAMES; i++)
			frames[i] = round - i;
		memset(text, 'a' + round % 26, text_length(round));
		text[text_length(round)] = '\0';
		capture_writer_add(writer, &(struct event){ EVENT_FRAME, .frame.id = round });
		capture_writer_add(
			writer, &(struct event){ EVENT_SYMBOL, .symbol = { round, 0, text, "" } });
		capture_writer_add(
			writer,
			&(struct event){
				EVENT_STACK,
				.stack = { round, false, { frames, round % MAX_FRAMES } } });
	}
	capture_writer_add(writer, &(struct event){ .kind = EVENT_STOP });
	assert_int_equal(capture_writer_close(writer), 0);
	return path;
}

struct tally {
	uint64_t events;
	uint64_t wrong;
};

static bool is_right(const struct event *event, uint32_t round)
{
	const char letter[] = { 'a' + round % 26, '\0' };
	const struct u32_list *frames = &event->stack.frames;

	if (event->kind == EVENT_SYMBOL)
		return strlen(event->symbol.function) == text_length(round) &&
		       strspn(event->symbol.function, letter) == text_length(round);
	if (event->kind != EVENT_STACK)
		return true;
	for (uint32_t i = 0; i < frames->count; i++)
		if (frames->items[i] != round - i)
			return false;
	return event->stack.id == round && frames->count == round % MAX_FRAMES;
}

static void check(void *context, const struct event *events, size_t count)
{
	struct tally *tally = context;

	for (size_t i = 0; i < count; i++)
		tally->wrong += !is_right(&events[i], (tally->events++ + 2) / 3);
}

TEST(events_come_in_order_with_their_texts_and_lists)
{
	struct capture_status status;
	struct tally tally = { 0 };

	assert_int_equal(read_ahead(write_capture(), NULL, check, &tally, &status), 0);
	assert_true(status.complete);
	assert_int_equal(tally.events, 3 * ROUNDS + 2);
	assert_int_equal(tally.wrong, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(events_come_in_order_with_their_texts_and_lists),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
