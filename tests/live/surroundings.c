/* Outputs that are no plain files, and targets with unusual credentials. */
#include <errno.h>
#include <grp.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "tests/support/story.h"
#include "tests/support/traced.h"

static mode_t type_of(const char *path)
{
	struct stat status;

	assert_return_code(lstat(path, &status), errno);
	return status.st_mode & S_IFMT;
}

/* The link stands for /dev/stdout and /dev/stderr, which a fault here would replace. */
TEST(a_link_to_a_redirected_stream_is_written_and_stays)
{
	const char *link = temp_path("link"), *file = temp_path("file"),
		   *program = build_path("tideline");

	assert_return_code(symlink("/proc/self/fd/1", link), errno);
	output_of(ARGS("sh", "-c", "\"$0\" record --force -o \"$1\" -- true >\"$2\"", program, link,
		       file));
	assert_int_equal(type_of(link), S_IFLNK);
	assert_true(bool_at(report_of(file), "complete"));

	assert_return_code(unlink(link) ?: symlink("/proc/self/fd/2", link), errno);
	output_of(ARGS("sh", "-c", "\"$0\" export \"$3\" -o \"$1\" 2>\"$2\"", program, link, file,
		       story_capture(story_begin())));
	assert_int_equal(type_of(link), S_IFLNK);
	assert_contains(file_contents(file, NULL), "traceEvents");
}

TEST(a_disk_is_no_output)
{
	const char *node = temp_path("disk");

	/* No driver has these numbers. */
	assert_return_code(mknod(node, S_IFBLK | 0600, makedev(0, 0)), errno);
	assert_refusal(child_start(TIDELINE("export", story_capture(story_begin()), "-o", node)), 1,
		       "is a disk", "name a file");
	assert_refusal(child_start(TIDELINE("record", "--force", "-o", node, "--", "true")), 1,
		       "is a disk", "name a file");
	assert_int_equal(type_of(node), S_IFBLK);
}

static int join_many_groups(void)
{
	static gid_t groups[2000];

	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		groups[i] = 1500000000 + i;
	return setgroups(ARRAY_SIZE(groups), groups);
}

TEST(a_target_may_be_in_thousands_of_groups)
{
	struct child *leaker = child_start_after(join_many_groups, WORKLOAD("leaker", "40"));
	struct traced traced;

	child_await_out(leaker, "ready");
	traced = traced_attach_to(leaker, NULL);
	workload_step(leaker);
	assert_live(pool_named(traced_interrupt(traced), "heap"), "leak", 40, 4000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(a_link_to_a_redirected_stream_is_written_and_stays),
		SCOPED_TEST(a_disk_is_no_output),
		SCOPED_TEST(a_target_may_be_in_thousands_of_groups),
	};

	return run_group(tests, NULL);
}
