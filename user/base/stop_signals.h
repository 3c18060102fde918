#pragma once

#include <pthread.h>
#include <stdatomic.h>

/*
 * Blocks SIGINT, SIGTERM and SIGHUP, and returns a non-blocking signalfd that is readable once
 * one of them has come. Call it before starting a thread. Logs and returns -errno on failure.
 */
int stop_signals_open(void);
/* Forgets those that have come. The next one ends the program, as long as this thread lives. */
void stop_signals_release(int fd);

/* For threads that cannot poll. A second signal kills: a read from a dead server may never end. */
struct stop_flag {
	atomic_bool is_set;
	int fd;
	pthread_t thread;
};

/* As stop_signals_open(), but returns 0 or -errno. Close the flag either way. */
int stop_flag_open(struct stop_flag *flag);
void stop_flag_close(struct stop_flag *flag);
