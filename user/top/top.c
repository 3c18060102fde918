/* The calling thread traces. Another shows, so that a slow terminal or pipe holds up nothing. */
#include "top/top.h"

#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/stop_signals.h"
#include "top/view.h"

#define TICK_MS		  50
#define FIRST_SNAPSHOT_NS (300 * NS_PER_MS)
#define PLAIN_WIDTH	  120
/* Where a snapshot takes long, they come this many times as far apart, whatever the interval. */
#define REST_FACTOR 10

struct top {
	const struct top_options *options;
	struct monitor *monitor;
	struct console *console; /* NULL unless there is a screen */
	int signal_fd;
	int niceness;
	bool unicode;
	_Atomic bool lingers; /* the targets are gone, and their last state stays on the screen */
	_Atomic bool quit;

	/* The showing thread's. */
	struct snapshot *snapshot;
	uint64_t due_ns;
	ptrdiff_t notices_told;
	int err;
};

static void take_snapshot(struct top *top)
{
	uint64_t start_ns = clock_now_ns();

	snapshot_free(top->snapshot);
	top->snapshot = monitor_snapshot(top->monitor);
	top->due_ns = start_ns +
		      MAX(top->options->interval_ns, REST_FACTOR * (clock_now_ns() - start_ns));
}

static void print_snapshot(struct top *top, enum site_order order, int width)
{
	struct page page = { width, .unicode = top->unicode };

	for (; top->notices_told < arrlen(top->snapshot->notices); top->notices_told++)
		log_info("%s", top->snapshot->notices[top->notices_told]);
	tables_plain(&page, top->snapshot, order, top->options->plain_sites, top->monitor);
	page_print(&page, stdout);
	page_clear(&page);
	if (fflush(stdout) || ferror(stdout)) {
		/* `| head` has had enough. */
		top->err = errno == EPIPE ? 0 : log_errno("cannot write to standard output");
		clearerr(stdout);
		top->quit = true;
	}
}

static void show_plainly(struct top *top)
{
	top->due_ns = clock_now_ns() + top->options->interval_ns;
	for (bool last = false; !last && !top->quit;) {
		poll(NULL, 0, TRACER_POLL_MS);
		last = monitor_is_finished(top->monitor);
		if (last || clock_now_ns() >= top->due_ns) {
			take_snapshot(top);
			print_snapshot(top, top->options->order, PLAIN_WIDTH);
		}
	}
}

/* True if the view has a new snapshot. */
static bool update(struct top *top, struct view *view)
{
	bool finished = monitor_is_finished(top->monitor);

	if (view->paused || view->ended || (!finished && clock_now_ns() < top->due_ns))
		return false;
	take_snapshot(top);
	view->snapshot = top->snapshot;
	view->ended = finished;
	return true;
}

static void run_view(struct top *top, struct view *view, struct page *page)
{
	struct pollfd fds[] = { { top->signal_fd, .events = POLLIN },
				{ STDIN_FILENO, .events = POLLIN } };
	uint64_t drawn_ns = 0;
	int key = SCREEN_NO_KEY, height;

	while (top->lingers || !monitor_is_finished(top->monitor)) {
		bool resized = screen_measure(&page->width, &height);

		/* Names and messages come in their own time. */
		if (update(top, view) || resized || key != SCREEN_NO_KEY ||
		    clock_now_ns() - drawn_ns > NS_PER_SEC / 2) {
			view_draw(view, page, height);
			screen_show(page);
			page_clear(page);
			drawn_ns = clock_now_ns();
		}
		key = screen_read_key();
		poll(fds, ARRAY_SIZE(fds), key == SCREEN_NO_KEY ? TICK_MS : 0);
		if (fds[0].revents || fds[1].revents & ~POLLIN || !view_press(view, key))
			return;
	}
}

static void show_on_screen(struct top *top)
{
	struct view view = { top->monitor, top->console, .order = top->options->order };
	struct page page = { .unicode = top->unicode };

	take_snapshot(top);
	top->due_ns = MIN(top->due_ns, clock_now_ns() + FIRST_SNAPSHOT_NS);
	view.snapshot = top->snapshot;
	console_hold(top->console, true);
	screen_open();
	run_view(top, &view, &page);
	top->quit = true;
	screen_close();
	console_hold(top->console, false);
	/* What was on the screen stays in the scrollback, unless the terminal is gone. */
	if (isatty(STDOUT_FILENO))
		print_snapshot(top, view.order, page.width ?: PLAIN_WIDTH);
}

static void *show(void *context)
{
	struct top *top = context;

	/* It was born with the tracing thread's high priority. */
	setpriority(PRIO_PROCESS, gettid(), top->niceness);
	if (top->console)
		show_on_screen(top);
	else
		show_plainly(top);
	return NULL;
}

static int publish(struct top *top, const struct session *session)
{
	struct session_status status = session_status(session);

	return monitor_publish(top->monitor,
			       (struct tracing_status){ status.overhead, status.processes });
}

static int trace(struct top *top, struct session *session)
{
	struct event_sink sink = monitor_sink(top->monitor);
	int err = session_start(session, &sink), stop_err, finish_err;
	struct session_status last;
	pthread_t shower;

	if (err)
		return err;
	err = publish(top, session);
	errno = pthread_create(&shower, NULL, show, top);
	if (errno)
		return log_errno("cannot start a thread");
	while (!err && !top->quit && session_step(session))
		err = publish(top, session);
	last = session_status(session);
	top->lingers = !last.processes && !top->options->session.duration_ns;
	stop_err = session_stop(session);
	finish_err = monitor_finish(top->monitor, last.processes);
	pthread_join(shower, NULL);
	return err ?: stop_err ?: finish_err ?: top->err;
}

static int open_session(struct top *top, struct session **session)
{
	const struct session_options *options = &top->options->session;
	int err;

	if (!top->console || !options->command)
		return session_open(options, session);
	err = console_divert_command(top->console) ?: session_open(options, session);
	console_end_diversion(top->console);
	return err;
}

int top_run(const struct top_options *options, int *command_status)
{
	struct top top = {
		.options = options,
		.monitor = monitor_new(),
		.console = screen_is_possible() ? console_new() : NULL,
		.signal_fd = -1,
		.niceness = getpriority(PRIO_PROCESS, 0),
	};
	struct session *session = NULL;
	int err;

	top.unicode = setlocale(LC_CTYPE, "") && !strcmp(nl_langinfo(CODESET), "UTF-8");
	err = open_session(&top, &session);
	if (!err) {
		top.signal_fd = stop_signals_open();
		err = top.signal_fd < 0 ? top.signal_fd : trace(&top, session);
	}
	if (top.signal_fd >= 0)
		close(top.signal_fd);
	*command_status = session_close(session);
	snapshot_free(top.snapshot);
	monitor_free(top.monitor);
	console_free(top.console);
	return err;
}
