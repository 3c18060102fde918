/*
 * A thread that runs libevent's loop. It has a file to itself, as libevent's `struct event` and
 * ours cannot meet in one.
 */
#pragma once

#define LOOP_TICK_MS 100

struct event_base;
struct loop;

struct loop_handlers {
	void (*tick)(void *context);
	void (*user_signal)(void *context); /* SIGUSR1 */
	void *context;
};

/* From now on SIGUSR1 waits for its handler. */
struct loop *loop_new(const struct loop_handlers *handlers);
void loop_free(struct loop *loop); /* NULL is fine */
struct event_base *loop_base(const struct loop *loop);

/* Logs its errors. */
int loop_start(struct loop *loop);
/* Returns when the thread has ended, if it was started. */
void loop_stop(struct loop *loop);
