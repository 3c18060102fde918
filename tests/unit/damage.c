/* A capture that is cut or has a flipped bit crashes no reader, and passes as whole with none. */
#include <stdio.h>
#include <unistd.h>

#include "events/capture_format.h"
#include "tests/support/readers.h"
#include "tests/support/results.h"
#include "tests/support/sizes.h"

#define CAPS ((struct caps){ 128, 10 })

static const char *const fixtures[] = { "tests/fixtures/v1-every-kind.tide",
					"tests/fixtures/v1-record.tide",
					"tests/fixtures/v1-rolled.tide" };

static const char *written(const char *bytes, size_t size)
{
	const char *path = temp_path("damaged.tide");
	FILE *file;

	unlink(path);
	file = xchecked(fopen(path, "w"));
	fwrite(bytes, 1, size, file);
	assert_int_equal(fclose(file), 0);
	return path;
}

static void assert_noticed(enum reader reader, struct child *child)
{
	/* What is kept, or shown to another person, must say so too. */
	static const char *const in_output[READERS] = {
		[READER_REPORT] = "incomplete",		[READER_JSON] = "\"complete\":false",
		[READER_CHROME] = "\"complete\":false", [READER_HTML] = "incomplete",
		[READER_DIFF] = "incomplete",		[READER_DIFF_JSON] = "\"complete\":false",
	};

	if (child_wait(child) != 0) {
		assert_contains(child_err(child_expect(child, 1)), "tideline: error: ");
		return;
	}
	assert_contains(child_err(child), "is incomplete");
	if (in_output[reader])
		assert_contains(child_out(child), in_output[reader]);
}

/* The readers from `first` on, in steps of `stride`. */
static void try_readers(const char *bytes, size_t size, size_t first, size_t stride)
{
	struct child *children[READERS];
	const char *path;

	scope_enter(NULL);
	path = written(bytes, size);
	for (size_t reader = first; reader < READERS; reader += stride)
		children[reader] = reader_start(reader, path, CAPS);
	for (size_t reader = first; reader < READERS; reader += stride)
		assert_noticed(reader, children[reader]);
	scope_leave(NULL);
}

/* Readers take whole chunks, so these are all the different things that a cut can leave them. */
TEST(every_reader_notices_a_cut_after_any_chunk)
{
	for (size_t i = 0; i < ARRAY_SIZE(fixtures); i++) {
		size_t size, at = sizeof(struct capture_header);
		const char *bytes = file_contents(fixtures[i], &size);
		struct chunk_header chunk;

		for (; at < size; at += sizeof(chunk) + chunk.packed_bytes) {
			memcpy(&chunk, bytes + at, sizeof(chunk));
			try_readers(bytes, at, 0, 1);
		}
	}
}

/* The smallest file goes to every reader; in the others they take turns. */
static void try_offset(size_t fixture, const char *bytes, size_t size, size_t at)
{
	if (at_full_size() && fixture == 0)
		try_readers(bytes, size, 0, 1);
	else
		try_readers(bytes, size, at % READERS, READERS);
}

TEST(a_cut_or_a_flipped_bit_at_any_offset_is_noticed)
{
	uint64_t seed = 1;

	for (size_t i = 0; i < ARRAY_SIZE(fixtures); i++) {
		size_t size;
		char *bytes = file_contents(fixtures[i], &size);

		for (size_t at = 0; at < size; at += sized(1 + size / 20, 1)) {
			char bit = (char)(1 << test_random(&seed) % 8);

			try_offset(i, bytes, at, at);
			bytes[at] ^= bit;
			try_offset(i, bytes, size, at);
			bytes[at] ^= bit;
		}
	}
}

TEST(a_leak_check_does_not_pass_on_a_part_of_a_capture)
{
	size_t size;
	const char *bytes = file_contents(fixtures[1], &size), *cut = written(bytes, size / 2);

	output_of(TIDELINE("report", fixtures[1], "--fail-on-leak", "1GiB"));
	child_expect(child_start(TIDELINE("report", cut, "--fail-on-leak", "1GiB")), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(every_reader_notices_a_cut_after_any_chunk),
		SCOPED_TEST(a_cut_or_a_flipped_bit_at_any_offset_is_noticed),
		SCOPED_TEST(a_leak_check_does_not_pass_on_a_part_of_a_capture),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
