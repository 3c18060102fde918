#include "trace/session.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/log.h"
#include "base/stop_signals.h"
#include "target/hook_env.h"
#include "target/launch.h"
#include "trace/kernel.h"

/* Busy targets can fill every core, and a ring that is not drained loses events. */
#define DRAIN_NICENESS	(-10)
#define ATTACHED_BUDGET 0.10
/* Left to itself, glibc raises this, and then keeps the room of every symbol table once read. */
#define MMAP_THRESHOLD (512 * 1024)

struct target {
	struct proc_info info;
	enum trace_level level;
	uint64_t sample_period;
};

struct session {
	const struct session_options *options;
	struct target *targets; /* found, and not traced yet */
	struct tracer *tracer;
	struct launch *launch;
	struct finder *finder;
	enum trace_level level; /* of the latest target */
	int signal_fd;
	uint64_t deadline_ns;
	bool started;
	bool has_failed;
	struct refused {
		pid_t key;
	} * refused;
};

static int launch_command(struct session *session)
{
	const struct session_options *options = session->options;
	struct launch_options launch = { options->command, .user = options->user,
					 .hold_children = !options->tracer.no_children };
	int err = options->no_hook ? 0 : hook_env_variables(&launch.environment);

	if (!err && options->tracer.sample.period)
		err = hook_env_add_sampler(&launch.environment, options->tracer.sample.period);
	err = err ?: launch_start(&launch, &session->launch);
	hook_env_free(launch.environment);
	return err;
}

static int add_target(struct session *session, pid_t pid)
{
	struct survey survey;
	int err = tracer_survey(session->tracer, pid, &survey);
	const char *obstacle = survey_choose_sampler(&survey, &session->options->tracer.sample);
	struct target target = { survey.info, survey_level(&survey, session->options->level),
				 survey.sample_period };
	bool is_new = true;

	if (!err && obstacle && !session->launch)
		err = log_error(-ENOENT, "cannot sample process %d (%s): %s", pid, survey.info.name,
				obstacle);
	/* Only one that was named must have it: a command has loaded nothing yet. */
	if (!err && session->options->pids && survey_lacks_allocator(&survey, target.level))
		err = log_error(-ENOENT, "no allocator found in process %d (%s): %s", pid,
				survey.info.name, survey_no_allocator_advice);
	array_for_each(known, session->targets)
		is_new &= known->info.pid != target.info.pid;
	if (!err && is_new)
		arrput(session->targets, target);
	survey_free(&survey);
	return err;
}

static bool is_known(void *context, pid_t pid)
{
	struct session *session = context;

	return tracer_has_process(session->tracer, pid) || hmgeti(session->refused, pid) >= 0;
}

static void find_targets(struct session *session)
{
	pid_t *found = session->finder ? finder_look(session->finder, is_known, session) : NULL;

	array_for_each(pid, found) {
		int err = add_target(session, *pid);

		/* Said once, and not at every look. */
		if (err && err != -ESRCH)
			hmputs(session->refused, (struct refused){ *pid });
	}
	arrfree(found);
}

static int open_tracer(struct session *session)
{
	const struct session_options *options = session->options;
	struct tracer_options tracer = options->tracer;

	tracer.io_only = !options->pids && !options->command && !session->finder;
	tracer.level = options->level;
	tracer.no_syscall_tracepoints = options->no_syscall_tracepoints;
	tracer.max_overhead = options->max_overhead.is_given ? options->max_overhead.share
			      : options->command	     ? 0
							     : ATTACHED_BUDGET;
	/* For the budget, or for a status line. */
	tracer.measures_overhead |= tracer.max_overhead > 0 || !options->command;
	return tracer_open(&tracer, &session->tracer);
}

/* No error: a library that has it may yet be loaded. */
static void warn_of_unfound(const struct probe_table *table)
{
	size_t row = 0;

	for (const char *symbol; (symbol = probe_table_next_unfound(table, &row));)
		log_warning("%s: %s", symbol, survey_unfound_advice);
}

int session_open(const struct session_options *options, struct session **out)
{
	struct session *session = xcalloc(1, sizeof(*session));
	int err = kernel_require_bpf();

	mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
	session->options = options;
	session->level = options->level ?: TRACE_HEAP;
	session->signal_fd = -1;
	if (!err && finder_options_given(&options->finder))
		err = finder_open(&options->finder, &session->finder);
	if (!err && options->command)
		err = launch_command(session);
	if (!err) {
		/* A closed pipe or a size limit must not end us with the capture unfinished. */
		signal(SIGPIPE, SIG_IGN);
		signal(SIGXFSZ, SIG_IGN);
		session->signal_fd = stop_signals_open();
		err = session->signal_fd < 0 ? session->signal_fd : open_tracer(session);
	}
	if (!err && session->launch)
		err = add_target(session, launch_pid(session->launch));
	array_for_each(pid, options->pids)
		err = err ?: add_target(session, *pid);
	if (!err && options->pids)
		warn_of_unfound(options->tracer.table);
	if (!err)
		find_targets(session);
	if (!err && session->finder && !session->targets && !options->waits)
		err = hmlen(session->refused) ? -EACCES : finder_report_none(session->finder);
	if (err) {
		session_close(session);
		return err;
	}
	*out = session;
	return 0;
}

static void announce(const struct session *session)
{
	const struct target *first = session->targets;
	ptrdiff_t others = arrlen(session->targets) - 1;
	char more[32] = "", level[128] = "";

	if (others < 0) {
		log_info("tracing block I/O%s",
			 session->finder ? ", and waiting for a target" : "");
		return;
	}
	if (others)
		snprintf(more, sizeof(more), " and %td more", others);
	if (first->sample_period)
		snprintf(level, sizeof(level), " through its sampler (--sample off probes malloc)");
	array_for_each(target, session->targets)
		if (target->level != TRACE_HEAP)
			snprintf(
				level, sizeof(level), " at --level %s%s",
				trace_level_names[target->level],
				session->options->level
					? ""
					: ", as a device runtime or the hook is loaded (--level heap adds malloc)");
	log_info("tracing %s (%d)%s%s%s", first->info.name, first->info.pid, more, level,
		 session->started ? "" : "; Ctrl-C stops");
}

static int trace_targets(struct session *session)
{
	int result = 0;

	array_for_each(target, session->targets) {
		int err = tracer_add(session->tracer, target->info.pid, target->level,
				     session->launch);

		session->level = target->level;
		if (err == -ESRCH && !session->finder)
			result = log_error(
				err,
				"process %d exited before it could be traced: start it with `tideline record -- COMMAND`",
				target->info.pid);
		else if (err != -ESRCH)
			result = result ?: err;
	}
	if (!result)
		announce(session);
	array_clear(session->targets);
	return result;
}

int session_start(struct session *session, const struct event_sink *sink)
{
	uint64_t duration_ns = session->options->duration_ns;
	int err = tracer_start(session->tracer, sink) ?: trace_targets(session);

	if (err)
		return err;
	setpriority(PRIO_PROCESS, gettid(), DRAIN_NICENESS);
	session->started = true;
	session->deadline_ns = duration_ns ? clock_now_ns() + duration_ns : UINT64_MAX;
	return 0;
}

struct session_status session_status(const struct session *session)
{
	struct tracer_status status = tracer_status(session->tracer);

	return (struct session_status){ status.overhead, trace_level_names[session->level],
					status.processes, status.is_between_windows };
}

bool session_step(struct session *session)
{
	struct pollfd fds[] = {
		{ .fd = session->signal_fd, .events = POLLIN },
		{ .fd = tracer_fd(session->tracer), .events = POLLIN },
		{ .fd = session->launch ? launch_fd(session->launch) : -1, .events = POLLIN },
	};
	struct tracer_status status;
	struct launch_hold hold;
	bool held;

	poll(fds, ARRAY_SIZE(fds), TRACER_POLL_MS);
	held = session->launch && launch_next_hold(session->launch, &hold);
	tracer_poll(session->tracer);
	if (held)
		launch_release(session->launch,
			       hold.by_signal && tracer_claim_signal(session->tracer, hold.tid));
	find_targets(session);
	if (arrlen(session->targets))
		session->has_failed |= trace_targets(session) != 0;
	status = tracer_status(session->tracer);
	return !fds[0].revents && clock_now_ns() < session->deadline_ns &&
	       !status.is_out_of_memory && (status.processes || session->options->waits);
}

int session_stop(struct session *session)
{
	bool failed = session->has_failed || tracer_has_failed(session->tracer);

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
	stop_signals_release(session->signal_fd);
	if (!launch_has_ended(session->launch) && proc_live_thread(launch_pid(session->launch)))
		log_info("waiting for %s (%d) to exit; it is no longer traced",
			 session->options->command[0], launch_pid(session->launch));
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
	finder_close(session->finder);
	hmfree(session->refused);
	arrfree(session->targets);
	free(session);
	return status;
}
