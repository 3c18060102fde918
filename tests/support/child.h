/*
 * Programs that a test runs, with their output kept. Every wait has a time limit. A child and
 * all that it started are killed when the test ends. They never see that the tests run under sudo.
 */
#pragma once

#include <sys/types.h>

#include "tests/support/scope.h"

#define ARGS(...)     ((const char *const[]){ __VA_ARGS__, NULL })
#define TIDELINE(...) ARGS(build_path("tideline"), __VA_ARGS__)
#define NOBODY	      65534

struct child;

/* argv[0] is looked for in PATH. Standard input is a pipe from child_send(). */
struct child *child_start(const char *const *argv);
/* prepare runs in the new process, before exec, and returns 0 or -1 with errno set. */
struct child *child_start_after(int (*prepare)(void), const char *const *argv);
/* A `prepare` that drops every privilege. The program need not be within that user's reach. */
int become_nobody(void);
/* Another: after it, what this process mounts is seen only by it and its later children. */
int enter_private_mounts(void);

pid_t child_pid(const struct child *child);
const char *child_pid_text(const struct child *child);
bool child_is_running(struct child *child);
void child_send(struct child *child, const char *text);
void child_signal(struct child *child, int signal);

/* Each waits for text to be printed, after what it last found. */
void child_await_out(struct child *child, const char *text);
void child_await_err(struct child *child, const char *text);
/* Waits for a SIGSTOP to take effect. */
void child_await_stop(struct child *child);
/* Closes its input and waits. Returns the exit status, or 128 plus the signal. */
int child_wait(struct child *child);
/* The same, but any other status fails the test and shows what the child said. */
struct child *child_expect(struct child *child, int status);
/* Expects that status, no output, and one line on stderr that holds both texts. */
void assert_refusal(struct child *child, int status, const char *cause, const char *remedy);
/* Starts a program and expects status 0. Returns its standard output. */
const char *output_of(const char *const *argv);

/* All that it has printed so far. */
const char *child_out(const struct child *child);
const char *child_err(const struct child *child);
