#include "trace/session.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/log.h"
#include "base/stop_signals.h"
#include "target/hook_env.h"
#include "target/launch.h"
#include "trace/kernel.h"

/* Busy targets can fill every core, and a ring that is not drained loses events. */
#define DRAIN_NICENESS (-10)

struct target {
	struct proc_info info;
	enum trace_level level;
};

struct session {
	const struct session_options *options;
	struct target *targets;
	struct tracer *tracer;
	struct launch *launch;
	int signal_fd;
	uint64_t deadline_ns;
	bool started;
};

static int launch_command(struct session *session)
{
	const struct session_options *options = session->options;
	struct launch_options launch = { options->command, .user = options->user,
					 .hold_children = !options->tracer.no_children };
	int err = options->no_hook ? 0 : hook_env_variables(&launch.environment);

	err = err ?: launch_start(&launch, &session->launch);
	hook_env_free(launch.environment);
	return err;
}

static int add_target(struct session *session, pid_t pid)
{
	enum trace_level asked = session->options->level;
	struct survey survey;
	int err = tracer_survey(session->tracer, pid, &survey);
	struct target target = { survey.info, survey_level(&survey, asked) };

	/* A launched command has loaded nothing yet. */
	if (!err && !session->launch && survey_lacks_allocator(&survey, target.level))
		err = log_error(-ENOENT, "no allocator found in process %d (%s): %s", pid,
				survey.info.name, survey_no_allocator_advice);
	arrput(session->targets, target);
	survey_free(&survey);
	return err;
}

int session_open(const struct session_options *options, struct session **out)
{
	struct session *session = xcalloc(1, sizeof(*session));
	int err = kernel_require_bpf();

	session->options = options;
	session->signal_fd = -1;
	if (!err && options->command)
		err = launch_command(session);
	if (!err) {
		/* A closed pipe or a size limit must not end us with the capture unfinished. */
		signal(SIGPIPE, SIG_IGN);
		signal(SIGXFSZ, SIG_IGN);
		session->signal_fd = stop_signals_open();
		err = session->signal_fd < 0 ? session->signal_fd
					     : tracer_open(&options->tracer, &session->tracer);
	}
	if (!err && session->launch)
		err = add_target(session, launch_pid(session->launch));
	array_for_each(pid, options->pids)
		err = err ?: add_target(session, *pid);
	if (err) {
		session_close(session);
		return err;
	}
	*out = session;
	return 0;
}

static void announce(const struct session *session)
{
	const struct target *first = &session->targets[0];
	ptrdiff_t others = arrlen(session->targets) - 1;
	bool chose_pools = false;
	char more[32] = "";

	array_for_each(target, session->targets)
		chose_pools |=
			target->level == TRACE_POOLS && session->options->level == TRACE_AUTO;
	if (others)
		snprintf(more, sizeof(more), " and %td more", others);
	log_info(
		"tracing %s (%d)%s%s; Ctrl-C stops", first->info.name, first->info.pid, more,
		chose_pools
			? " at --level pools, as a device runtime or the hook is loaded (--level heap adds malloc)"
		: first->level == TRACE_POOLS ? " at --level pools"
					      : "");
}

int session_start(struct session *session, const struct event_sink *sink)
{
	int err = tracer_start(session->tracer, sink);

	array_for_each(target, session->targets)
		err = err
			      ?: tracer_add(session->tracer, target->info.pid, target->level,
					    session->launch);
	if (err)
		return err;
	setpriority(PRIO_PROCESS, gettid(), DRAIN_NICENESS);
	session->started = true;
	session->deadline_ns = session->options->duration_ns
				       ? clock_now_ns() + session->options->duration_ns
				       : UINT64_MAX;
	announce(session);
	return 0;
}

bool session_step(struct session *session)
{
	struct pollfd fds[] = {
		{ .fd = session->signal_fd, .events = POLLIN },
		{ .fd = tracer_fd(session->tracer), .events = POLLIN },
		{ .fd = session->launch ? launch_fd(session->launch) : -1, .events = POLLIN },
	};
	struct launch_hold hold;
	bool held;

	poll(fds, ARRAY_SIZE(fds), TRACER_POLL_MS);
	held = session->launch && launch_next_hold(session->launch, &hold);
	tracer_poll(session->tracer);
	if (held)
		launch_release(session->launch,
			       hold.by_signal && tracer_claim_signal(session->tracer, hold.tid));
	return !fds[0].revents && clock_now_ns() < session->deadline_ns &&
	       tracer_process_count(session->tracer);
}

int session_stop(struct session *session)
{
	bool failed = tracer_has_failed(session->tracer);

	tracer_freeze(session->tracer);
	if (session->launch)
		launch_detach(session->launch);
	tracer_stop(session->tracer);
	tracer_close(session->tracer);
	session->tracer = NULL;
	return failed ? -EIO : 0;
}

/* From here on a stop signal ends tideline, and leaves the command be. */
static int wait_for_command(struct session *session)
{
	struct signalfd_siginfo spent;
	sigset_t none;

	while (read(session->signal_fd, &spent, sizeof(spent)) > 0)
		continue;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (!launch_has_ended(session->launch) && proc_live_thread(launch_pid(session->launch)))
		log_info("waiting for %s (%d) to exit; it is no longer traced",
			 session->targets[0].info.name, launch_pid(session->launch));
	return launch_wait(session->launch);
}

int session_close(struct session *session)
{
	int status = 0;

	if (!session)
		return 0;
	tracer_close(session->tracer);
	if (session->launch && session->started)
		status = wait_for_command(session);
	else
		launch_cancel(session->launch);
	if (session->signal_fd >= 0)
		close(session->signal_fd);
	arrfree(session->targets);
	free(session);
	return status;
}
