#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "events/capture_format.h"
#include "events/capture_reader.h"
#include "events/capture_writer.h"
#include "tests/support/scope.h"

#define START                                                                    \
	{                                                                        \
		.kind = EVENT_START, .start = { 1, "host", "kernel", "version" } \
	}
#define HEAP                                                                    \
	{                                                                       \
		.kind = EVENT_ALLOCATOR, .allocator = { 1, LAYER_HEAP, "heap" } \
	}
#define STOP                       \
	{                          \
		.kind = EVENT_STOP \
	}

static const uint32_t frame_ids[] = { 2, 1, 2 };
static const uint64_t buckets[] = { 0, 1, UINT64_MAX };

/*
 * Every field is set, and none to zero, so that one which the schema forgets is noticed. The rows
 * up to the exit are in a fixture and must not change: a new kind or field gets a row after it.
 */
static const struct event every_kind[] = {
	{ EVENT_START, 1, 2, 0,
	  .start = { .unix_ns = UINT64_MAX,
		     .host = "host",
		     .kernel = "6.1",
		     .version = "\xff\n" } },
	{ EVENT_ALLOCATOR, 1, 2, 9,
	  .allocator = { .id = 1, .layer = LAYER_FRAMEWORK, .name = "torch" } },
	{ EVENT_LOSS, 1, 2, 3,
	  .loss = { .cause = LOSS_BAD_TIME,
		    .source = SOURCE_ALLOCATOR,
		    .allocator = 1,
		    .count = 77 } },
	{ EVENT_NOTICE, 1, 2, UINT64_MAX, .notice = { .topic = NOTICE_IO, .text = "" } },
	{ EVENT_PROCESS, UINT32_MAX, 2, 4,
	  .process = { .start_ns = 5,
		       .parent_pid = 6,
		       .from_birth = 1,
		       .name = "name",
		       .command_line = "name --flag",
		       .inner_pid = 9,
		       .addresses = "10.0.0.1" } },
	{ EVENT_EXEC, 1, UINT32_MAX, 5,
	  .process = { .start_ns = 7,
		       .parent_pid = 8,
		       .from_birth = 1,
		       .name = "other",
		       .command_line = "other",
		       .inner_pid = 1,
		       .addresses = "" } },
	{ EVENT_THREAD, 1, 2, 6, .thread = { .name = "worker" } },
	{ EVENT_RSS, 1, 2, 7,
	  .rss = { .anonymous_bytes = 1 * GIB, .file_bytes = 2, .shared_bytes = 3 } },
	{ EVENT_RSS, 1, 2, 8,
	  .rss = { .anonymous_bytes = 1, .file_bytes = 2, .shared_bytes = 8 * GIB } },
	{ EVENT_MODULE, 1, 2, 9,
	  .module = { .id = 1, .path = "/lib/libc.so", .build_id = "abcd" } },
	{ EVENT_FRAME, 1, 2, 10, .frame = { .id = 1, .module = 1, .address = 0x1234 } },
	{ EVENT_FRAME, 1, 2, 11, .frame = { .id = 2, .module = 1, .address = UINT64_MAX } },
	{ EVENT_SYMBOL, 1, 2, 12,
	  .symbol = { .frame = 2, .line = 42, .function = "main", .file = "main.c" } },
	{ EVENT_STACK, 1, 2, 13, .stack = { .id = 1, .truncated = 1, .frames = { frame_ids, 3 } } },
	{ EVENT_WINDOW, 1, 2, 14, .window = { .allocator = 1, .open = 1 } },
	{ EVENT_ALLOC, 1, 2, 15,
	  .alloc = { .allocator = 1,
		     .stack = 1,
		     .device = DEVICE_HOST,
		     .driver_tag = 3,
		     .address = 0x7f0000001010,
		     .size = 24 } },
	{ EVENT_FREE, 1, 2, 16,
	  .free = { .allocator = 1, .tentative = 1, .address = 0x7f0000001010 } },
	{ EVENT_FREE_UNDONE, 1, 2, 17,
	  .free = { .allocator = 1, .tentative = 1, .address = 0x8000000000000001 } },
	{ EVENT_FREE, 1, 3, 17,
	  .free = { .allocator = 1, .tentative = 1, .address = 0x7f0000001010 } },
	{ EVENT_MAP, 1, 2, 18,
	  .alloc = { .allocator = 1,
		     .stack = 1,
		     .device = 7,
		     .driver_tag = 1,
		     .address = 4096,
		     .size = UINT64_MAX - 4096 } },
	{ EVENT_UNMAP, 1, 2, 19,
	  .unmap = { .allocator = 1,
		     .replaced = 1,
		     .address = 4096,
		     .size = 8192,
		     .called_ns = 17 } },
	{ EVENT_DOMAIN, 1, 2, 20, .domain = { .id = 1, .name = "ptaCaching" } },
	{ EVENT_MARK, 1, 2, 21,
	  .mark = { .domain = 1, .nvtx = 1, .range_id = 2, .stream = 3, .text = "mark" } },
	{ EVENT_RANGE_START, 1, 2, 22,
	  .mark = { .domain = 1, .nvtx = 1, .range_id = 4, .stream = 5, .text = "range" } },
	{ EVENT_RANGE_END, 1, 2, 23,
	  .mark = { .domain = 1, .nvtx = 1, .range_id = 4, .stream = 5, .text = "" } },
	{ EVENT_HEAP_REGISTER, 1, 2, 24,
	  .region = { .domain = 1,
		      .stack = 1,
		      .device = 2,
		      .inherited = 1,
		      .address = 3,
		      .size = 4,
		      .handle = 5,
		      .heap = 6 } },
	{ EVENT_HEAP_UNREGISTER, 1, 2, 25,
	  .release = { .domain = 1, .by_handle = 1, .reference = 5 } },
	{ EVENT_REGION_REGISTER, 1, 2, 26,
	  .region = { .domain = 1,
		      .stack = 1,
		      .device = DEVICE_UNKNOWN,
		      .inherited = 1,
		      .address = 7,
		      .size = 8,
		      .handle = 9,
		      .heap = 10 } },
	{ EVENT_REGION_UNREGISTER, 1, 2, 27,
	  .release = { .domain = 1, .by_handle = 1, .reference = 9 } },
	{ EVENT_DISK, 1, 2, 28, .disk = { .id = 1, .name = "loop0" } },
	{ EVENT_IO, 1, 2, 29,
	  .io = { .disk = 1,
		  .op = IO_OTHER,
		  .failed = 1,
		  .sector = 2,
		  .bytes = 3,
		  .queue_ns = 4,
		  .device_ns = 5 } },
	{ EVENT_IO_INTERVAL, 1, 2, 30,
	  .io_interval = { .disk = 1,
			   .op = IO_WRITE,
			   .kernel_only = 1,
			   .bytes = 2,
			   .errors = 3,
			   .device_ns = { buckets, 3 },
			   .queue_ns = { buckets + 1, 2 } } },
	{ EVENT_ALLOC_FAILED, 1, 2, 31,
	  .alloc = { .allocator = 1,
		     .stack = 1,
		     .device = 2,
		     .driver_tag = 3,
		     .address = 4,
		     .size = UINT64_MAX } },
	{ EVENT_POOL_TOTALS, 1, 2, 32,
	  .pool_totals = { .allocator = 1,
			   .device = 2,
			   .allocated_bytes = 3,
			   .reserved_bytes = 4 } },
	{ EVENT_CARRY, 1, 2, 32, .start = {} },
	{ EVENT_CARRIED_POOL, 1, 2, 32,
	  .carried_pool = { .allocator = 1,
			    .domain = 1,
			    .device = -1,
			    .device_is_guess = 1,
			    .steps_begun = 5,
			    .steps_ended = 4,
			    .steps_ended_at_close = 3,
			    .counts = { buckets, 3 } } },
	{ EVENT_CARRIED_BLOCK, 1, 2, 32,
	  .carried_block = { .kind = CARRIED_MAPPING,
			     .stack = 1,
			     .step = 2,
			     .driver_tag = 3,
			     .address = 4,
			     .size = 5,
			     .handle = 6,
			     .born_ns = 7,
			     .owner = "outer\x1f",
			     .operator_name = "add" } },
	{ EVENT_CARRIED_SITE, 1, 2, 32,
	  .carried_site = { .allocs = 1,
			    .allocated_bytes = 2,
			    .stack = 1,
			    .inherited = 1,
			    .shrank = 1,
			    .span_shift = 9,
			    .start_ns = 3,
			    .changed_ns = 4,
			    .floors = { buckets, 2 } } },
	{ EVENT_EXIT, 1, 2, 33, .exit = { .cause = EXIT_BY_OOM_KILL, .code = 9 } },
	{ EVENT_WINDOW, 1, 2, 34, .window = { .allocator = 1, .open = 1, .sample_period = 4096 } },
	{ EVENT_INHERITED, 1, 2, 34, .alloc = { .allocator = 1, .address = 64, .size = 5 } },
	{ EVENT_REGION_UNREGISTER, 1, 2, 34,
	  .release = { .domain = 1, .by_handle = 1, .reference = 9, .may_be_untold = 1 } },
	{ EVENT_STOP, 1, 2, 34, .start = {} },
};

#define A_THIRD ((ARRAY_SIZE(every_kind) + 2) / 3)

/* Checks what a list or text points to, then makes the pointers equal. */
static void assert_same_bulk(const struct field *field, struct event *got, const struct event *sent)
{
	void *ours = (char *)got + field->offset;
	const void *theirs = (const char *)sent + field->offset;

	if (field->type == FIELD_TEXT) {
		assert_string_equal(*(char **)ours, *(char *const *)theirs);
	} else if (field->type == FIELD_ID_LIST) {
		const struct u32_list *a = ours, *b = theirs;

		assert_int_equal(a->count, b->count);
		assert_memory_equal(a->items, b->items, a->count * sizeof(*a->items));
	} else if (field->type == FIELD_LIST) {
		const struct u64_list *a = ours, *b = theirs;

		assert_int_equal(a->count, b->count);
		assert_memory_equal(a->items, b->items, a->count * sizeof(*a->items));
	} else {
		return;
	}
	memcpy(ours, theirs, field->size);
}

static void compare_next(void *context, const struct event *event)
{
	const struct event **next = context, *sent = (*next)++;
	struct event got = *event;

	assert_int_equal(got.kind, sent->kind);
	assert_int_equal(got.pid, sent->pid);
	assert_int_equal(got.tid, sent->tid);
	for (uint32_t i = 0; i < schemas[got.kind].field_count; i++)
		assert_same_bulk(&schemas[got.kind].fields[i], &got, sent);
	assert_memory_equal(&got.time_ns, &sent->time_ns,
			    sizeof(got) - offsetof(struct event, time_ns));
}

/* Whatever is delivered must be the start of `sent`. */
static int replay(const char *path, const struct event *sent, struct capture_status *status)
{
	return capture_read(path, &(struct event_sink){ compare_next, &sent }, status);
}

static struct capture_status replayed(const char *path, const struct event *sent)
{
	struct capture_status status;

	assert_int_equal(replay(path, sent, &status), 0);
	return status;
}

static int write_events(const char *path, const struct event *events, size_t count,
			size_t per_chunk)
{
	struct capture_writer *writer;

	assert_int_equal(capture_writer_open(path, true, &writer), 0);
	for (size_t i = 0; i < count; i++) {
		capture_writer_add(writer, &events[i]);
		if ((i + 1) % per_chunk == 0)
			capture_writer_flush(writer);
	}
	return capture_writer_close(writer);
}

static const char *written(const struct event *events, size_t count, size_t per_chunk)
{
	const char *path = temp_path("written.tide");

	assert_int_equal(write_events(path, events, count, per_chunk), 0);
	return path;
}

struct bytes {
	char *data;
	size_t size;
};

static struct bytes every_kind_bytes(size_t per_chunk)
{
	struct bytes file;

	file.data =
		file_contents(written(every_kind, ARRAY_SIZE(every_kind), per_chunk), &file.size);
	return file;
}

static const char *joined(const struct bytes *parts, size_t count)
{
	const char *path = temp_path("joined.tide");
	FILE *file;

	unlink(path); /* truncating instead makes ext4 wait for the disk */
	file = xchecked(fopen(path, "w"));
	for (size_t i = 0; i < count; i++)
		fwrite(parts[i].data, 1, parts[i].size, file);
	assert_int_equal(fclose(file), 0);
	return path;
}

#define JOINED(...) \
	joined((struct bytes[]){ __VA_ARGS__ }, ARRAY_SIZE(((struct bytes[]){ __VA_ARGS__ })))

/* The file's header, then each chunk. */
static void split(struct bytes file, struct bytes *parts, size_t count)
{
	parts[0] = (struct bytes){ file.data, sizeof(struct capture_header) };
	for (size_t i = 1; i < count; i++) {
		struct chunk_header chunk;

		parts[i].data = parts[i - 1].data + parts[i - 1].size;
		memcpy(&chunk, parts[i].data, sizeof(chunk));
		parts[i].size = sizeof(chunk) + chunk.packed_bytes;
	}
	assert_ptr_equal(parts[count - 1].data + parts[count - 1].size, file.data + file.size);
}

/* Makes the checksums of a one-chunk file right again, as a forger would. */
static void reseal(struct bytes file)
{
	struct capture_header *header = (void *)file.data;
	struct chunk_header *chunk = (void *)(header + 1);

	header->checksum = capture_header_checksum(header);
	chunk->checksum = chunk_checksum(header, chunk, chunk + 1);
}

static FILE *real_stderr;

static void restore_stderr(void *file)
{
	stderr = real_stderr;
	fclose(file);
}

/* Sends the log to a file, whose path it returns. */
static const char *divert_log(void)
{
	const char *path = temp_path("log");

	real_stderr = stderr;
	stderr = xchecked(fopen(path, "w"));
	setbuf(stderr, NULL);
	scope_defer(restore_stderr, stderr);
	return path;
}

/* Four threads that each free a random one of 25,000 blocks and allocate another. */
static struct event *churn(size_t count)
{
	static uint64_t blocks[4][25000];
	struct event *events = xcalloc(count, sizeof(*events));
	uint64_t seed = 1, now = 0;
	size_t n = 0;

	scope_defer(free, events);
	memset(blocks, 0, sizeof(blocks));
	events[n++] = (struct event)START;
	events[n++] = (struct event)HEAP;
	for (uint32_t id = 1; id <= 50; id++)
		events[n++] = (struct event){ .kind = EVENT_STACK, .stack.id = id };
	for (; n < count - 1; n++) {
		uint64_t thread = test_random(&seed) % 4, slot = test_random(&seed) % 25000;
		uint64_t *block = &blocks[thread][slot];
		struct event *event = &events[n];

		now += 500 + test_random(&seed) % 500;
		*event = (struct event){ .pid = 90000, .tid = 90001 + thread, .time_ns = now };
		if (*block) {
			event->kind = EVENT_FREE;
			event->free = (struct event_free){ .allocator = 1, .address = *block };
			*block = 0;
		} else {
			uint32_t stack = 1 + test_random(&seed) % 50;

			*block = 0x7f0000000010 + (thread << 26) + slot * 512;
			event->kind = EVENT_ALLOC;
			event->alloc =
				(struct event_alloc){ 1, stack, DEVICE_HOST, 0, *block, stack * 8 };
		}
	}
	events[n] = (struct event)STOP;
	return events;
}

TEST(every_kind_comes_back_as_it_went_in)
{
	bool covered[EVENT_KINDS] = {};

	for (size_t i = 0; i < ARRAY_SIZE(every_kind); i++)
		covered[every_kind[i].kind] = true;
	assert_null(memchr(covered, false, sizeof(covered)));

	for (size_t per_chunk = 1; per_chunk <= 64; per_chunk *= 4) {
		const char *path = written(every_kind, ARRAY_SIZE(every_kind), per_chunk);
		struct capture_status status = replayed(path, every_kind);

		assert_string_equal(status.damage, "");
		assert_true(status.complete);
		assert_int_equal(status.events, ARRAY_SIZE(every_kind));
	}
}

TEST(every_kind_of_version_1_is_read_as_it_was_written)
{
	struct event events[ARRAY_SIZE(every_kind)];
	struct capture_status status;
	size_t count = 0;

	memcpy(events, every_kind, sizeof(events));
	while (events[count++].kind != EVENT_EXIT)
		continue;
	events[count++] = every_kind[ARRAY_SIZE(every_kind) - 1];
	status = replayed("tests/fixtures/v1-every-kind.tide", events);
	assert_string_equal(status.damage, "");
	assert_true(status.complete);
	assert_int_equal(status.events, count);
}

TEST(random_heap_traffic_takes_at_most_six_bytes_an_event)
{
	const size_t count = 200000;
	const struct event *events = churn(count);
	const char *path = written(events, count, SIZE_MAX);
	struct stat file;

	assert_true(replayed(path, events).complete);
	assert_int_equal(stat(path, &file), 0);
	assert_in_range(file.st_size, count, 6 * count);
	assert_int_equal(file.st_mode & 0777, 0600);
}

static void expect_cut_text(void *context __attribute__((unused)), const struct event *event)
{
	if (event->kind == EVENT_NOTICE)
		assert_int_equal(strlen(event->notice.text), CAPTURE_MAX_TEXT);
}

TEST(long_texts_are_cut_and_never_overflow_a_chunk)
{
	struct event events[100] = { START, [99] = STOP };
	const char *text = scope_printf("%*s", (int)MIB, "");
	struct event_sink sink = { expect_cut_text, NULL };
	struct capture_status status;

	for (int i = 1; i < 99; i++)
		events[i] = (struct event){ .kind = EVENT_NOTICE, .notice.text = text };
	assert_int_equal(capture_read(written(events, 100, SIZE_MAX), &sink, &status), 0);
	assert_true(status.complete);
}

TEST(a_file_cut_anywhere_gives_its_whole_chunks)
{
	struct bytes file = every_kind_bytes(A_THIRD), parts[4];
	struct capture_status status;

	split(file, parts, 4);
	divert_log();
	for (size_t size = 0; size < file.size; size++) {
		int err = replay(JOINED({ file.data, size }), every_kind, &status);
		int chunks =
			(file.data + size >= parts[2].data) + (file.data + size >= parts[3].data);

		assert_int_equal(err != 0, size < parts[0].size);
		assert_false(status.complete);
		assert_int_equal(status.events, chunks * A_THIRD);
		if (!err)
			assert_contains(
				status.damage,
				scope_printf("byte %td)", parts[chunks + 1].data - file.data));
	}
}

TEST(no_flipped_bit_passes_as_whole)
{
	struct bytes file = every_kind_bytes(A_THIRD);
	struct capture_status status;
	uint64_t seed = 1;

	divert_log();
	for (size_t at = 0; at < file.size; at++) {
		char bit = 1 << test_random(&seed) % 8;

		file.data[at] ^= bit;
		assert_true(replay(JOINED(file), every_kind, &status) || status.damage[0]);
		assert_false(status.complete);
		file.data[at] ^= bit;
	}
}

TEST(chunks_out_of_place_are_noticed)
{
	struct bytes ours[4], theirs[4];
	struct capture_status status;

	split(every_kind_bytes(A_THIRD), ours, 4);
	split(every_kind_bytes(A_THIRD), theirs, 4);
	status = replayed(JOINED(ours[0], ours[1], ours[3]), every_kind);
	assert_contains(status.damage, "missing");
	assert_int_equal(status.events, A_THIRD);
	status = replayed(JOINED(ours[0], ours[1], ours[1], ours[2], ours[3]), every_kind);
	assert_contains(status.damage, "repeated");
	status = replayed(JOINED(ours[0], ours[2], ours[1], ours[3]), every_kind);
	assert_int_equal(status.events, 0);
	status = replayed(JOINED(ours[0], ours[1], theirs[2], ours[3]), every_kind);
	assert_contains(status.damage, "checksum");
	status = replayed(JOINED(ours[0], ours[1], ours[2], ours[3], { "", 1 }), every_kind);
	assert_contains(status.damage, "follows the end");
	assert_false(status.complete);
}

TEST(reading_stops_at_an_event_that_breaks_a_rule)
{
	static const struct event broken[] = {
		START,
		HEAP,
		{ .kind = EVENT_ALLOCATOR, .allocator = { 3, LAYER_HEAP, "gap" } },
		{ .kind = EVENT_ALLOCATOR, .allocator = { 2, UINT8_MAX, "layer" } },
		{ .kind = EVENT_ALLOC, .alloc = { .allocator = 0 } },
		{ .kind = EVENT_ALLOC, .alloc = { .allocator = 1, .stack = 1 } },
		{ .kind = EVENT_MAP,
		  .alloc = { .allocator = 1, .address = 1, .size = UINT64_MAX } },
		{ .kind = EVENT_UNMAP,
		  .unmap = { .allocator = 1, .address = UINT64_MAX, .size = 1 } },
		{ .kind = EVENT_REGION_REGISTER, .region = { .address = 2, .size = UINT64_MAX } },
		{ .kind = EVENT_FREE, .free.allocator = 2 },
		{ .kind = EVENT_STACK, .stack = { 1, 0, { frame_ids, 1 } } },
		{ .kind = EVENT_FRAME, .frame = { .id = 1, .module = 1 } },
		{ .kind = EVENT_SYMBOL, .symbol.frame = 0 },
		{ .kind = EVENT_MARK, .mark.domain = 1 },
		{ .kind = EVENT_IO, .io.disk = 1 },
		{ .kind = EVENT_LOSS, .loss.cause = LOSS_CAUSES },
		{ .kind = EVENT_LOSS, .loss.source = SOURCE_ALLOCATOR },
	};
	static const struct event no_start[] = { HEAP, STOP }, late[] = { START, STOP, HEAP };

	for (size_t i = 0; i < ARRAY_SIZE(broken); i++) {
		static struct event events[] = { START, HEAP, {}, STOP };
		struct capture_status status;

		events[2] = broken[i];
		status = replayed(written(events, 4, SIZE_MAX), events);
		assert_false(status.complete);
		assert_int_equal(status.events, 2);
	}
	assert_int_equal(replayed(written(no_start, 2, SIZE_MAX), no_start).events, 0);
	assert_false(replayed(written(late, 3, SIZE_MAX), late).complete);
}

static void touch_event(void *context, const struct event *event)
{
	assert_in_range(event->kind, 0, EVENT_KINDS - 1);
	compare_next(&(const struct event *){ event }, event);
	++*(uint64_t *)context;
}

/* Streams this short are stored as they are, so the changes reach the decoder. */
TEST(forged_chunks_are_read_within_bounds)
{
	const size_t first = sizeof(struct capture_header) + sizeof(struct chunk_header);
	struct bytes file = every_kind_bytes(SIZE_MAX);
	uint64_t seed = 1, events = 0, refused_midway = 0;
	struct event_sink sink = { touch_event, &events };

	for (int round = 0; round < 1500; round++) {
		size_t at = first + test_random(&seed) % (file.size - first);
		struct capture_status status;
		char old = file.data[at];

		file.data[at] = test_random(&seed);
		reseal(file);
		events = 0;
		assert_int_equal(capture_read(JOINED(file), &sink, &status), 0);
		assert_int_equal(status.events, events);
		refused_midway += events && !status.complete;
		file.data[at] = old;
	}
	assert_true(refused_midway > 300);
}

TEST(fields_that_a_file_predates_read_as_empty)
{
	static const struct event events[] = {
		START, { .kind = EVENT_MODULE, .module = { 1, "path", "" } }
	};
	struct bytes file;
	struct capture_header *header;
	struct chunk_header *chunk;

	/* The old file lacks build_id. The byte that it took is left over, after the last event. */
	file.data = file_contents(written(events, 2, SIZE_MAX), &file.size);
	header = (void *)file.data;
	chunk = (void *)(header + 1);
	assert_int_equal(chunk->stream_bytes[STREAM_TIME_LOW], 2);
	header->field_counts[EVENT_MODULE]--;
	header->field_counts[EVENT_POOL_TOTALS] = 0;
	reseal(file);
	assert_int_equal(replayed(JOINED(file), events).events, 2);
}

static void assert_refused(const char *path, const char *log, const char *reason)
{
	struct capture_status status;
	size_t logged;

	file_contents(log, &logged);
	assert_int_not_equal(replay(path, every_kind, &status), 0);
	assert_contains(file_contents(log, NULL) + logged, reason);
}

TEST(other_files_are_refused_with_the_reason)
{
	struct bytes file = every_kind_bytes(SIZE_MAX);
	struct capture_header *header = (void *)file.data;
	uint8_t *raised[] = { (uint8_t *)&header->version, &header->field_counts[EVENT_ALLOC],
			      &header->field_counts[EVENT_KINDS] };
	const char *log = divert_log();

	assert_refused(temp_path("missing"), log, "No such file");
	assert_refused(temp_path(""), log, "Is a directory");
	assert_refused(JOINED({ "", 0 }), log, "is empty");
	assert_refused(JOINED({ "{}\n", 3 }), log, "not a capture");
	for (size_t i = 0; i < ARRAY_SIZE(raised); i++) {
		++*raised[i];
		assert_refused(JOINED(file), log, "damaged");
		reseal(file);
		assert_refused(JOINED(file), log, "newer tideline");
		--*raised[i];
	}
}

TEST(a_full_disk_gives_one_error_and_a_readable_file)
{
	const size_t count = 100000;
	const struct event *events = churn(count);
	const char *path = temp_path("full.tide"), *log = divert_log(), *said;
	struct rlimit old, small;
	struct capture_status status;
	int err;

	assert_int_equal(getrlimit(RLIMIT_FSIZE, &old), 0);
	small = (struct rlimit){ 100 * KIB, old.rlim_max };
	assert_int_equal(setrlimit(RLIMIT_FSIZE, &small), 0);
	err = write_events(path, events, count, 1000);
	assert_int_equal(setrlimit(RLIMIT_FSIZE, &old), 0);
	assert_int_not_equal(err, 0);
	said = file_contents(log, NULL);
	assert_contains(said, "ulimit -f");
	assert_string_equal(strchr(said, '\n'), "\n");

	status = replayed(path, events);
	assert_false(status.complete);
	assert_in_range(status.events, 10000, count / 2);

	assert_int_not_equal(write_events("/dev/full", events, count, 1000), 0);
	assert_contains(file_contents(log, NULL), "free some space");
}

TEST(a_stalled_disk_does_not_stall_the_caller)
{
	const size_t count = 200000;
	const struct event *events = churn(count);
	const char *path = temp_path("pipe");
	struct capture_writer *writer;
	int unread;

	divert_log();
	assert_int_equal(mkfifo(path, 0600), 0);
	unread = open(path, O_RDONLY | O_NONBLOCK);
	assert_int_equal(capture_writer_open(path, false, &writer), 0);
	for (size_t i = 0; i < count; i++)
		capture_writer_add(writer, &events[i]);
	assert_int_equal(capture_writer_flush(writer), 0);
	close(unread);
	assert_int_equal(capture_writer_close(writer), -EPIPE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(every_kind_comes_back_as_it_went_in),
		SCOPED_TEST(every_kind_of_version_1_is_read_as_it_was_written),
		SCOPED_TEST(random_heap_traffic_takes_at_most_six_bytes_an_event),
		SCOPED_TEST(long_texts_are_cut_and_never_overflow_a_chunk),
		SCOPED_TEST(a_file_cut_anywhere_gives_its_whole_chunks),
		SCOPED_TEST(no_flipped_bit_passes_as_whole),
		SCOPED_TEST(chunks_out_of_place_are_noticed),
		SCOPED_TEST(reading_stops_at_an_event_that_breaks_a_rule),
		SCOPED_TEST(forged_chunks_are_read_within_bounds),
		SCOPED_TEST(fields_that_a_file_predates_read_as_empty),
		SCOPED_TEST(other_files_are_refused_with_the_reason),
		SCOPED_TEST(a_full_disk_gives_one_error_and_a_readable_file),
		SCOPED_TEST(a_stalled_disk_does_not_stall_the_caller),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
