/* `tideline top` on a real terminal, which tmux provides and reads back, and on a pipe. */
#include "tests/support/traced.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

#define WAIT_NS (30 * NS_PER_SEC)
#define UTF8	"LC_ALL=C.UTF-8"

#define TMUX(...)  output_of(ARGS("tmux", "-u", "-S", temp_path("tmux"), __VA_ARGS__))
#define press(...) TMUX("send-keys", __VA_ARGS__)

/* The server stays a child of the test, so that it ends with it. */
static void open_terminal(int width, int height, const char *environment, const char *arguments)
{
	if (in_guest())
		skip_because("the guest has no tmux");
	child_start(ARGS("tmux", "-D", "-u", "-f", "/dev/null", "-S", temp_path("tmux")));
	for (uint64_t end_ns = clock_now_ns() + WAIT_NS; access(temp_path("tmux"), F_OK);) {
		assert_true(clock_now_ns() < end_ns);
		usleep(10000);
	}
	TMUX("new-session", "-d", "-x", scope_printf("%d", width), "-y", scope_printf("%d", height),
	     "-c", temp_path(""), "sh", "-c",
	     scope_printf("trap : INT; %s %s top --interval 100ms --max-overhead off %s; "
			  "echo status $?; stty -a | grep -o ' -*echo '; read line",
			  environment, build_path("tideline"), arguments));
}

static const char *await_screen(const char *text)
{
	for (uint64_t end_ns = clock_now_ns() + WAIT_NS;; usleep(30000)) {
		const char *screen = TMUX("capture-pane", "-p");

		if (strstr(screen, text))
			return screen;
		if (clock_now_ns() > end_ns)
			fail_with("\"%s\" is not on the screen:\n%s", text, screen);
	}
}

static const char *line_of(const char *screen, int number)
{
	while (number--) {
		screen += strcspn(screen, "\n");
		screen += *screen != '\0';
	}
	return scope_printf("%.*s", (int)strcspn(screen, "\n"), screen);
}

/* Each step leaks 100 KiB in 1,024 blocks. */
static struct child *watch_leaker(int width, int height, const char *environment)
{
	struct child *leaker = workload_start(WORKLOAD("leaker", "1024"));

	open_terminal(width, height, environment, scope_printf("-p %d", child_pid(leaker)));
	await_screen("Nothing has been allocated");
	workload_step(leaker);
	await_screen("leak (leaker.c:");
	return leaker;
}

static const char *only_file(const char *pattern)
{
	const char *path;
	glob_t found;

	assert_int_equal(glob(temp_path(pattern), 0, NULL, &found), 0);
	assert_int_equal(found.gl_pathc, 1);
	path = scope_printf("%s", found.gl_pathv[0]);
	globfree(&found);
	return path;
}

TEST(at_80_by_24_it_shows_pauses_saves_and_quits)
{
	struct child *leaker = watch_leaker(80, 24, UTF8);
	const char *screen = await_screen("100 KiB   100 KiB");
	const cJSON *report;

	assert_contains(line_of(screen, 0), scope_printf("leaker (pid %d)", child_pid(leaker)));
	assert_contains(line_of(screen, 0), "overhead");
	assert_contains(line_of(screen, 2), "> heap");
	assert_contains(line_of(screen, 23), "q quit");
	assert_contains(line_of(screen, 23), "s save");

	press("p");
	await_screen("PAUSED");
	workload_step(leaker);
	press("Enter");
	screen = await_screen("innermost frame first");
	assert_contains(screen, "100 KiB live in 1,024 blocks");
	assert_contains(screen, "main");
	press("f");
	await_screen("_start");
	press("p");
	await_screen("200 KiB live in 2,048 blocks");
	press("q");
	await_screen("\u2581\u2588");

	press("s");
	await_screen("saved tideline-");
	report = report_of(only_file("*.tide"));
	assert_true(bool_at(report, "complete"));
	assert_live(pool_named(report, "heap"), "leak", 2048, 204800);

	press("?");
	await_screen("Sort by live bytes");
	press("q", "q");
	assert_contains(await_screen(" echo"), "status 0");
	workload_step(leaker);
}

TEST(it_follows_the_windows_size)
{
	const char *screen;

	watch_leaker(160, 50, UTF8);
	screen = await_screen("1,024");
	assert_contains(line_of(screen, 1), "GROWTH  HISTORY");
	assert_contains(line_of(screen, 49), "q quit");
	assert_int_equal(strlen(line_of(screen, 0)), 160);

	TMUX("resize-window", "-x", "30", "-y", "5");
	await_screen("too small");
	TMUX("resize-window", "-x", "80", "-y", "24");
	screen = await_screen("s save");
	assert_contains(line_of(screen, 23), "q quit");
	assert_int_equal(strlen(line_of(screen, 0)), 80);
	press("C-c");
	assert_contains(await_screen(" echo"), "status 0");
}

TEST(a_launched_command_is_sorted_by_growth_and_stays_in_sight)
{
	const char *screen;

	open_terminal(120, 40, UTF8, scope_printf("-- %s", build_path("tests/workloads/growth")));
	screen = await_screen("ENDED");
	assert_contains(screen, "exited with status 0");
	assert_null(strstr(screen, "ready"));
	assert_true(strstr(screen, "fill_cache") < strstr(screen, "leak_steadily"));
	press("g");
	screen = await_screen("\u25beGROWTH");
	assert_true(strstr(screen, "leak_steadily") < strstr(screen, "fill_cache"));
	press("Down", "Enter");
	assert_contains(await_screen("innermost"), "4.00 MiB live in 64 blocks");
	press("Escape");
	await_screen("q quit");
	press("q");
	assert_contains(await_screen("status 0\n"), "the command's output is in");
	assert_string_equal(file_contents(only_file("*.log"), NULL), "ready\n");
}

TEST(without_utf8_it_is_ascii_and_hostile_names_stay_text)
{
	const char *program = temp_path("\x1b[2J\xff\xc3\xa9"), *screen;
	struct child *leaker;

	assert_int_equal(symlink(build_path("tests/workloads/leaker"), program), 0);
	leaker = workload_start(ARGS(program, "1024"));
	open_terminal(80, 24, "LC_ALL=C NO_COLOR=1", scope_printf("-p %d", child_pid(leaker)));
	await_screen("Nothing has been allocated");
	workload_step(leaker);
	screen = await_screen("*LIVE");
	assert_contains(screen, "\\x1b[2J\\xff? (pid");
	for (const char *sign = screen; *sign; sign++)
		assert_true((uint8_t)*sign < 0x80);
	assert_null(strstr(TMUX("capture-pane", "-p", "-e"), "[36m"));
}

TEST(on_a_pipe_it_prints_plain_snapshots)
{
	struct child *leaker = workload_start(WORKLOAD("leaker", "1024"));
	struct child *top = child_start(TIDELINE("top", "--interval", "100ms", "--max-overhead",
						 "off", "-p", child_pid_text(leaker)));

	child_await_out(top, "Nothing has been allocated");
	workload_step(leaker);
	child_await_out(top, "100 KiB     1,024");
	child_await_out(top, "leak (leaker.c:");
	child_signal(top, SIGTERM);
	assert_null(strchr(child_out(child_expect(top, 0)), '\033'));
	workload_step(leaker);
}

TEST(a_launched_commands_overhead_is_measured_too)
{
	struct child *top = child_start(TIDELINE("top", "--interval", "100ms", "--",
						 build_path("tests/workloads/busy"), "1"));
	const char *last = NULL;

	for (int snapshots = 0; snapshots < 5; snapshots++)
		child_await_out(top, "borrows (busy.c:");
	for (const char *at = child_out(top); (at = strstr(at, "  overhead ")); at++)
		last = at;
	assert_true(last && strtod(last + strlen("  overhead "), NULL) > 0);
	child_expect(top, 0);
}

TEST(a_reader_that_has_had_enough_is_no_error)
{
	struct child *leaker = workload_start(WORKLOAD("leaker", "1"));
	const char *script =
		scope_printf("{ %s top --interval 100ms -p %d; echo status $? >&2; } | head -n 1",
			     build_path("tideline"), child_pid(leaker));

	assert_contains(child_err(child_expect(child_start(ARGS("sh", "-c", script)), 0)),
			"status 0");
}

TEST(wrong_calls_are_refused)
{
	child_expect(child_start(TIDELINE("top")), 2);
	child_expect(child_start(TIDELINE("top", "--sort", "size", "--", "true")), 2);
	child_expect(child_start(TIDELINE("top", "--interval", "1ms", "--", "true")), 2);
	assert_refusal(child_start(TIDELINE("top", "-p", "2147483647")), 1, "2147483647", "ps");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(at_80_by_24_it_shows_pauses_saves_and_quits),
		SCOPED_TEST(it_follows_the_windows_size),
		SCOPED_TEST(a_launched_command_is_sorted_by_growth_and_stays_in_sight),
		SCOPED_TEST(without_utf8_it_is_ascii_and_hostile_names_stay_text),
		SCOPED_TEST(on_a_pipe_it_prints_plain_snapshots),
		SCOPED_TEST(a_launched_commands_overhead_is_measured_too),
		SCOPED_TEST(a_reader_that_has_had_enough_is_no_error),
		SCOPED_TEST(wrong_calls_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
