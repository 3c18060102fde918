/* What every command does for the person at the terminal. */
#include "tests/support/story.h"

static const char *complaint(const char *const *argv)
{
	return child_err(child_expect(child_start(argv), 2));
}

TEST(a_mistyped_command_gets_a_suggestion)
{
	assert_refusal(child_start(TIDELINE("reprot")), 2, "'reprot'", "did you mean 'report'?");
	assert_contains(complaint(TIDELINE("Record")), "did you mean 'record'?");
	assert_contains(complaint(TIDELINE("exp")), "did you mean 'export'?");
	assert_contains(complaint(TIDELINE("version")), "did you mean '--version'?");
	assert_contains(complaint(TIDELINE("frobnicate")), "'tideline --help' lists them");
	assert_contains(complaint(TIDELINE("")), "'tideline --help' lists them");
	assert_contains(complaint(TIDELINE(scope_printf("%0500d", 0))), "lists them");
}

TEST(a_mistyped_option_gets_a_suggestion)
{
	assert_contains(complaint(TIDELINE("report", "x", "--jsno")), "did you mean '--json'?");
	assert_contains(complaint(TIDELINE("report", "--fail_on_leak=1k", "x")),
			"did you mean '--fail-on-leak'?");
	assert_contains(complaint(TIDELINE("record", "--overhead", "5")),
			"did you mean '--max-overhead'?");
	assert_contains(complaint(TIDELINE("io", "--hlep")), "did you mean '--help'?");
}

TEST(nothing_is_suggested_for_other_mistakes)
{
	assert_null(strstr(complaint(TIDELINE("report", "--frobnicate")), "did you mean"));
	assert_null(strstr(complaint(TIDELINE("report", "--top=x")), "did you mean"));
	assert_null(strstr(complaint(TIDELINE("report", "--jso")), "did you mean"));
	assert_null(strstr(complaint(TIDELINE("report", "--")), "did you mean"));
}

TEST(choices_limits_and_pid_lists_are_read_alike_by_every_command)
{
	assert_contains(complaint(TIDELINE("top", "--sort", "size")),
			"--sort takes live, growth or rate, not 'size'");
	assert_contains(complaint(TIDELINE("record", "--level", "")),
			"--level takes auto, heap, pools or pages, not ''");
	assert_contains(complaint(TIDELINE("export", "-f", "svg")),
			"pprof, folded or memscope-csv, not 'svg'");
	assert_contains(complaint(TIDELINE("top", "--sort", "RATE")), "name a target");
	assert_contains(complaint(TIDELINE("serve", "--rotate", "1ms")),
			"--rotate must be at least 1.00 s, not '1ms'");
	assert_contains(complaint(TIDELINE("record", "--duration", "0")), "must be more than 0");
	assert_contains(complaint(TIDELINE("report", "-p", "1 2\n3,x")), "not 'x'");
	assert_contains(complaint(TIDELINE("io", "-p", " ")), "got none");
}

/* The capture comes through a pipe, and late. */
static const char *slow_report(const char *capture, const char *redirection)
{
	const char *pipe = temp_path("pipe");
	const char *line = scope_printf(
		"rm -f %1$s; mkfifo %1$s; { sleep 0.6; cat %2$s; } >%1$s & %3$s report %1$s %4$s",
		pipe, capture, build_path("tideline"), redirection);

	return output_of(ARGS("env", "SHELL=/bin/sh", "script", "-qec", line, "/dev/null"));
}

TEST(a_long_replay_shows_progress_on_a_terminal_only)
{
	const char *capture = story_capture(story_begin());
	const char *screen = slow_report(capture, "");

	assert_contains(screen, "tideline: reading the capture: ");
	assert_contains(screen, "    \rCapture of");
	screen = slow_report(capture, "2>&1 | cat");
	assert_contains(screen, "Capture of");
	assert_null(strstr(screen, "reading the capture"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(a_mistyped_command_gets_a_suggestion),
		SCOPED_TEST(a_mistyped_option_gets_a_suggestion),
		SCOPED_TEST(nothing_is_suggested_for_other_mistakes),
		SCOPED_TEST(choices_limits_and_pid_lists_are_read_alike_by_every_command),
		SCOPED_TEST(a_long_replay_shows_progress_on_a_terminal_only),
	};

	return run_group(tests, NULL);
}
