#include "record/recorder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "events/capture_writer.h"
#include "events/event_batch.h"
#include "output/report_text.h"

#define FLUSH_PERIOD_NS (500 * NS_PER_MS)
#define HIGH_OVERHEAD	0.1
#define CLEAR_LINE	"\r\033[K"

struct recorder {
	struct capture_writer *capture;
	struct model *model;
	struct event_batch *pending; /* written, and not in the model yet */
};

static void update_model(struct recorder *recorder)
{
	model_apply_batch(recorder->model, recorder->pending->events, recorder->pending->count,
			  NULL);
	event_batch_clear(recorder->pending);
}

static void deliver(void *context, const struct event *event)
{
	struct recorder *recorder = context;

	capture_writer_add(recorder->capture, event);
	if (event_batch_add(recorder->pending, event))
		update_model(recorder);
}

/* The cursor goes back to the line's start, so that a message overwrites it. */
static void print_status(const struct model *model, struct session_status status,
			 uint64_t elapsed_ns)
{
	struct model_totals totals = model_totals(model);

	fprintf(stderr, CLEAR_LINE "%llu s", elapsed_ns / NS_PER_SEC);
	if (totals.pool)
		fprintf(stderr, ", %s in %.12s", units_bytes(totals.live_bytes).text, totals.pool);
	if (totals.lost)
		fprintf(stderr, ", %s lost", units_count(totals.lost).text);
	fprintf(stderr, ", overhead %.0f%%%s\r", 100 * status.overhead,
		status.is_between_windows ? " (between heap windows)"
		: status.overhead > HIGH_OVERHEAD && !strcmp(status.level, "heap")
			? " (--level pools or pages is cheaper)"
			: "");
}

static void trace_until_stopped(struct recorder *recorder, struct session *session,
				bool show_status)
{
	uint64_t start_ns = clock_now_ns(), flushed_ns = 0;

	while (session_step(session)) {
		uint64_t now = clock_now_ns();

		if (now - flushed_ns < FLUSH_PERIOD_NS)
			continue;
		flushed_ns = now;
		if (capture_writer_flush(recorder->capture))
			break;
		update_model(recorder);
		if (show_status)
			print_status(recorder->model, session_status(session), now - start_ns);
	}
	if (show_status)
		fputs(CLEAR_LINE, stderr);
}

static void remove_unstarted(const char *path)
{
	struct stat status;

	if (lstat(path, &status) == 0 && S_ISREG(status.st_mode))
		unlink(path);
}

static int record(const struct recorder_options *options, struct session *session,
		  struct recorder *recorder)
{
	int err = session_start(session, &(struct event_sink){ deliver, recorder });
	int capture_err;

	if (err) {
		capture_writer_close(recorder->capture);
		remove_unstarted(options->path);
		return err;
	}
	/* A launched command has the terminal to itself. */
	trace_until_stopped(recorder, session, isatty(STDERR_FILENO) && !options->session.command);
	err = session_stop(session);
	capture_err = capture_writer_close(recorder->capture);
	update_model(recorder);
	fputc('\n', stderr);
	report_text_print(recorder->model, &(struct report_options){ 0 }, stderr);
	fputc('\n', stderr);
	if (capture_err)
		log_info("%s was cut short; `tideline report` reads what it holds", options->path);
	else
		log_info("wrote %s; `tideline report` and `tideline export` read it",
			 options->path);
	return err ?: capture_err;
}

int recorder_run(const struct recorder_options *options, int *command_status)
{
	struct recorder recorder = { .model = model_new(),
				     .pending = xcalloc(1, sizeof(*recorder.pending)) };
	struct session *session = NULL;
	int err = session_open(&options->session, &session) ?:
		  capture_writer_open(options->path, options->replace, &recorder.capture) ?:
		  record(options, session, &recorder);

	event_batch_clear(recorder.pending);
	free(recorder.pending);
	model_free(recorder.model);
	*command_status = session_close(session);
	return err;
}
