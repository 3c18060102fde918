#include "serve/loop.h"

#include <event2/event.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

struct loop {
	struct loop_handlers handlers;
	struct event_base *base;
	struct event *timer;
	struct event *user_signal;
	pthread_t thread;
	bool started;
	_Atomic bool stopping;
};

static void dispatch(evutil_socket_t source __attribute__((unused)), short what, void *context)
{
	struct loop *loop = context;

	if (what & EV_SIGNAL)
		loop->handlers.user_signal(loop->handlers.context);
	else if (loop->stopping)
		event_base_loopbreak(loop->base);
	else
		loop->handlers.tick(loop->handlers.context);
}

static void log_libevent(int severity __attribute__((unused)), const char *message)
{
	log_debug("libevent: %s", message);
}

struct loop *loop_new(const struct loop_handlers *handlers)
{
	struct loop *loop = xcalloc(1, sizeof(*loop));

	event_set_log_callback(log_libevent);
	loop->handlers = *handlers;
	loop->base = xchecked(event_base_new());
	loop->timer = xchecked(event_new(loop->base, -1, EV_PERSIST, dispatch, loop));
	loop->user_signal = xchecked(evsignal_new(loop->base, SIGUSR1, dispatch, loop));
	event_add(loop->timer, &(struct timeval){ .tv_usec = LOOP_TICK_MS * 1000L });
	event_add(loop->user_signal, NULL);
	return loop;
}

void loop_free(struct loop *loop)
{
	if (!loop)
		return;
	event_free(loop->user_signal);
	event_free(loop->timer);
	event_base_free(loop->base);
	free(loop);
}

struct event_base *loop_base(const struct loop *loop)
{
	return loop->base;
}

static void *run(void *base)
{
	event_base_dispatch(base);
	return NULL;
}

int loop_start(struct loop *loop)
{
	int err = pthread_create(&loop->thread, NULL, run, loop->base);

	loop->started = !err;
	return err ? log_error(-err, "cannot start a thread: %s", strerror(err)) : 0;
}

void loop_stop(struct loop *loop)
{
	loop->stopping = true;
	if (loop->started)
		pthread_join(loop->thread, NULL);
	loop->started = false;
}
