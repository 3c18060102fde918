/*
 * Two threads share nothing but a spool. The first drains the ring into it. The second has the
 * model, the files and the clients, so none of them can keep the first waiting.
 */
#include "serve/server.h"

#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "output/html.h"
#include "output/report_json.h"
#include "serve/loop.h"
#include "serve/metrics.h"
#include "serve/profile.h"
#include "serve/spool.h"

/* Some ten million events. Past them the ring fills, and the kernel counts what is lost. */
#define BACKLOG_BYTES (64 * MIB)
#define MAX_JSON_ROWS 10000
#define STALLED_NS    (60 * NS_PER_SEC)

struct server {
	const struct server_options *options;
	struct spool *spool;
	struct loop *loop;
	_Atomic int err;

	/* The second thread's, while it runs. */
	struct keeper *keeper;
	struct http *http;

	pthread_mutex_t lock;
	struct session_status status;
	uint64_t stepped_ns;
};

static void apply(void *keeper, const struct event *event)
{
	keeper_apply(keeper, event);
}

static void catch_up(void *context)
{
	struct server *server = context;

	server->err = spool_take(server->spool, &(struct event_sink){ apply, server->keeper });
	keeper_tick(server->keeper, clock_now_ns());
}

static void set_aside(void *context)
{
	struct server *server = context;

	catch_up(server);
	if (!keeper_flight(server->keeper))
		log_warning("SIGUSR1 sets a capture aside, but there is none without --dir");
	keeper_note(server->keeper, INCIDENT_SIGNAL);
}

static const struct model *current_model(struct server *server)
{
	catch_up(server);
	return keeper_model(server->keeper);
}

static int print_metrics(void *context, const struct http_query *query __attribute__((unused)),
			 FILE *out)
{
	struct server *server = context;
	struct metrics_tracer tracer = { .backlog_bytes = spool_size(server->spool),
					 .budget = server->options->session.max_overhead.share };

	pthread_mutex_lock(&server->lock);
	tracer.level = server->status.is_between_windows ? trace_level_names[TRACE_POOLS]
							 : server->status.level;
	tracer.processes = server->status.processes;
	tracer.overhead = server->status.overhead;
	pthread_mutex_unlock(&server->lock);
	catch_up(server);
	metrics_print(server->keeper, &tracer, server->options->sites_per_pool, out);
	return 0;
}

/* Waiting for a target is healthy: a restart would not help. */
static int print_health(void *context, const struct http_query *query __attribute__((unused)),
			FILE *out)
{
	struct server *server = context;
	bool stalled;

	pthread_mutex_lock(&server->lock);
	stalled = clock_now_ns() - server->stepped_ns > STALLED_NS;
	pthread_mutex_unlock(&server->lock);
	fputs(stalled ? "the ring has not been drained for a minute\n" : "ok\n", out);
	return stalled ? HTTP_UNAVAILABLE : 0;
}

static int print_json(void *server, const struct http_query *query __attribute__((unused)),
		      FILE *out)
{
	/* The page is made in memory, and PyTorch has gigabytes' worth of sites that hold nothing.
	 */
	report_json_print(current_model(server),
			  &(struct report_options){ .top = MAX_JSON_ROWS, .live_only = true }, out);
	return 0;
}

static int print_profile(void *server, const struct http_query *query, FILE *out)
{
	return profile_print(current_model(server), http_parameter(query, "pool"), out)
		       ? 0
		       : HTTP_NOT_FOUND;
}

static int print_html(void *server, const struct http_query *query __attribute__((unused)),
		      FILE *out)
{
	html_print_model(current_model(server), out);
	return 0;
}

static const struct http_route routes[] = {
	{ "/", "text/html; charset=utf-8", print_html },
	{ "/metrics", METRICS_CONTENT_TYPE, print_metrics },
	{ "/healthz", "text/plain; charset=utf-8", print_health },
	{ "/report.json", "application/json", print_json },
	{ "/debug/pprof/heap", "application/octet-stream", print_profile },
	{ 0 },
};

static void deliver(void *spool, const struct event *event)
{
	spool_add(spool, event);
}

static void publish(struct server *server, const struct session *session)
{
	struct session_status status = session_status(session);

	spool_flush(server->spool);
	pthread_mutex_lock(&server->lock);
	server->status = status;
	server->stepped_ns = clock_now_ns();
	pthread_mutex_unlock(&server->lock);
}

static int trace(struct server *server, struct session *session)
{
	int err;

	publish(server, session);
	log_info("listening on %s", http_url(server->http));
	err = loop_start(server->loop)
		      ?: session_start(session, &(struct event_sink){ deliver, server->spool });
	if (!err) {
		do
			publish(server, session);
		while (!server->err && session_step(session));
		err = session_stop(session);
		spool_flush(server->spool);
	}
	loop_stop(server->loop);
	catch_up(server);
	return err ?: server->err;
}

int server_run(const struct server_options *options, int *command_status)
{
	struct server server = { options, spool_new(BACKLOG_BYTES),
				 .lock = PTHREAD_MUTEX_INITIALIZER };
	struct session *session = NULL;
	int err, file_err;

	/* Left to itself glibc raises this, and each period's large buffers then riddle the heap.
	 */
	mallopt(M_MMAP_THRESHOLD, 128 * KIB);
	server.loop = loop_new(&(struct loop_handlers){ catch_up, set_aside, &server });
	err = http_open(loop_base(server.loop), &options->address, routes, &server, &server.http);
	err = err ?: session_open(&options->session, &session);
	err = err ?: keeper_open(&options->keeper, clock_now_ns(), &server.keeper);
	err = err ?: trace(&server, session);

	file_err = keeper_close(server.keeper);
	http_close(server.http);
	*command_status = session_close(session);
	loop_free(server.loop);
	spool_free(server.spool);
	return err ?: file_err;
}
