/*
 * Starts a command, and holds it wherever it is about to run code that has no probes yet: after
 * an exec, after a fork, and in the dynamic loader. It is held through ptrace, so that it goes on
 * by itself if we die.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct launch_options {
	char **argv;
	char **environment; /* stb_ds array of "NAME=value" to add */
	const char *user;   /* NULL: whoever ran sudo, else ourselves */
	bool hold_children;
};

struct launch_hold {
	pid_t tid;
	bool by_signal; /* a SIGURG from the kernel, which may be the loader probe's */
};

struct launch;

/*
 * Returns with the command held before its first instruction. Call it before changing anything
 * that a child inherits. -ENOENT if there is no such command.
 */
int launch_start(const struct launch_options *options, struct launch **out);
pid_t launch_pid(const struct launch *launch);

/* Readable when a thread is held. */
int launch_fd(const struct launch *launch);
bool launch_next_hold(struct launch *launch, struct launch_hold *hold);
void launch_release(struct launch *launch, bool swallow_signal);

/* Lets go of every thread for good. */
void launch_detach(struct launch *launch);
bool launch_has_ended(struct launch *launch);
/* Waits for the command, frees launch, and returns the exit status as a shell would. */
int launch_wait(struct launch *launch);
/* For a command that has not been released yet, and so has done nothing. NULL is fine. */
void launch_cancel(struct launch *launch);
