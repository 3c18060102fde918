#include "target/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pthread.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/invoker.h"
#include "base/log.h"
#include "base/units.h"

/*
 * A thread of its own is the ptracer. It passes signals on without waiting for the ring to be
 * drained, and when it ends, the kernel detaches every thread without interrupting any.
 */
struct launch {
	pid_t pid;
	int ptrace_options;
	int gate; /* to the child: a byte lets it exec, and it answers with errno if it cannot */
	int ours; /* holds come out of this end of a socket pair, and releases go in */
	int ptracers;	 /* the other end */
	int seize_errno; /* set by the ptracer before it shuts its end */
	pthread_t ptracer;
	bool attached;
	bool ended;
	int wait_status;
};

struct identity {
	bool change;
	uid_t uid;
	gid_t gid;
	const struct passwd *account; /* NULL for a number that has none */
};

static int find_identity(const char *user, struct identity *who)
{
	uint64_t number;

	if (!user) {
		who->change = invoker_ids(&who->uid, &who->gid);
		who->account = who->change ? getpwuid(who->uid) : NULL;
		return 0;
	}
	if (units_parse_count(user, &number) == 0 && number < UINT32_MAX) {
		*who = (struct identity){ true, number, number, getpwuid(number) };
	} else {
		*who = (struct identity){ .change = true, .account = getpwnam(user) };
		if (!who->account)
			return log_error(-EINVAL,
					 "there is no user '%s': give --user a name or a number",
					 user);
	}
	if (who->account) {
		who->uid = who->account->pw_uid;
		who->gid = who->account->pw_gid;
	}
	return 0;
}

static int become(const struct identity *who)
{
	const struct passwd *account = who->account;

	if (!who->change)
		return 0;
	if (account) {
		setenv("HOME", account->pw_dir, true);
		setenv("USER", account->pw_name, true);
		setenv("LOGNAME", account->pw_name, true);
	}
	return (account ? initgroups(account->pw_name, who->gid) : setgroups(0, NULL)) ||
	       setgid(who->gid) || setuid(who->uid);
}

static _Noreturn void run_child(const struct launch_options *options, const struct identity *who,
				int gate)
{
	char go;

	array_for_each(assignment, options->environment)
		putenv(*assignment);
	if (read(gate, &go, 1) != 1)
		_exit(1);
	if (become(who) == 0)
		execvp(options->argv[0], options->argv);
	send(gate, &errno, sizeof(errno), MSG_NOSIGNAL);
	_exit(1);
}

/* Returns whether to swallow the signal. Once our end is shut, nothing waits. */
static bool hold(struct launch *launch, pid_t tid, bool by_signal)
{
	struct launch_hold request = { .tid = tid, .by_signal = by_signal };
	bool swallow = false;

	return send(launch->ptracers, &request, sizeof(request), MSG_NOSIGNAL) > 0 &&
	       recv(launch->ptracers, &swallow, sizeof(swallow), 0) > 0 && swallow;
}

static bool is_from_kernel(pid_t tid)
{
	siginfo_t info;

	return ptrace(PTRACE_GETSIGINFO, tid, 0, &info) == 0 && info.si_code == SI_KERNEL;
}

static bool has_terminal(void)
{
	int fd = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	return fd >= 0 && close(fd) == 0;
}

/*
 * Ctrl-Z must not stop us before we have passed it on to the command. We stop when the command
 * does, which is what the shell waits for.
 */
static void set_job_control(sighandler_t action)
{
	signal(SIGQUIT, action); /* the command's to act on; we report how it ended */
	signal(SIGTSTP, action);
	signal(SIGTTIN, action);
	signal(SIGTTOU, action);
}

static void resume(struct launch *launch, pid_t tid, int status)
{
	int signal = status & 0xff, event = status >> 8;
	bool is_main_thread = event == PTRACE_EVENT_STOP && tgkill(tid, tid, 0) == 0;

	if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
		ptrace(PTRACE_LISTEN, tid, 0, 0); /* job control: it stays stopped */
		if (tid == launch->pid && signal != SIGSTOP && has_terminal())
			kill(getpid(), SIGSTOP);
		return;
	}
	/* After an exec by another thread, ptrace refuses everything until the stop is collected.
	 */
	if (event == PTRACE_EVENT_EXEC)
		waitid(P_PID, tid, &(siginfo_t){ 0 }, WSTOPPED | WNOHANG | __WALL);
	if (event == PTRACE_EVENT_EXEC || is_main_thread)
		hold(launch, tid, false);
	if (event || (signal == SIGURG && is_from_kernel(tid) && hold(launch, tid, true)))
		signal = 0;
	ptrace(PTRACE_CONT, tid, 0, signal);
}

static void reap(struct launch *launch, pid_t tid)
{
	int status;

	if (waitpid(tid, &status, __WALL | WNOHANG) == launch->pid && !WIFSTOPPED(status)) {
		launch->wait_status = status;
		launch->ended = true;
	}
}

static void *run_ptracer(void *context)
{
	struct launch *launch = context;
	siginfo_t info;
	int err = 0;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	if (ptrace(PTRACE_SEIZE, launch->pid, 0, launch->ptrace_options) ||
	    send(launch->gate, "", 1, MSG_NOSIGNAL) < 0)
		err = launch->seize_errno = errno;
	while (!err) {
		/* WNOWAIT leaves a signal with its thread, so that it survives our death. */
		pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
		err = waitid(P_ALL, 0, &info, WEXITED | WNOWAIT | __WALL | __WNOTHREAD) &&
		      errno != EINTR;
		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
		if (err)
			break;
		if (info.si_code == CLD_TRAPPED)
			resume(launch, info.si_pid, info.si_status);
		else
			reap(launch, info.si_pid);
	}
	shutdown(launch->ptracers, SHUT_WR);
	return NULL;
}

static int start_ptracer(struct launch *launch)
{
	pthread_attr_t attributes;
	sigset_t all;
	int err;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &all);
	err = pthread_create(&launch->ptracer, &attributes, run_ptracer, launch);
	pthread_attr_destroy(&attributes);
	launch->attached = !err;
	return err ? log_error(-err, "cannot start a thread: %s", strerror(err)) : 0;
}

static int wait_for_exec(struct launch *launch, const char *command)
{
	struct launch_hold first;
	int cause = ECHILD;

	if (recv(launch->ours, &first, sizeof(first), MSG_PEEK) > 0)
		return 0;
	if (launch->seize_errno)
		return log_error(
			-EPERM,
			"cannot hold the command while probes go in (ptrace: %s): start it yourself and attach with -p",
			strerror(launch->seize_errno));
	recv(launch->gate, &cause, sizeof(cause), MSG_DONTWAIT);
	return log_error(-cause, "cannot run '%s': %s; check its path%s", command, strerror(cause),
			 cause == EACCES ? ", or choose who runs it with --user" : "");
}

int launch_start(const struct launch_options *options, struct launch **out)
{
	struct launch *launch;
	struct identity who;
	int gate[2], holds[2];
	int err = find_identity(options->user, &who);

	if (err)
		return err;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, gate) ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, holds))
		return log_errno("cannot start the command");
	launch = xcalloc(1, sizeof(*launch));
	launch->gate = gate[0];
	launch->ours = holds[0];
	launch->ptracers = holds[1];
	launch->ptrace_options =
		PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE |
		(options->hold_children ? PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK : 0);
	launch->pid = fork();
	if (launch->pid == 0) {
		close(gate[0]);
		run_child(options, &who, gate[1]);
	}
	/* Were it ignored, the command's status would be thrown away. */
	signal(SIGCHLD, SIG_DFL);
	set_job_control(SIG_IGN);
	err = launch->pid < 0 ? log_errno("cannot start the command") : start_ptracer(launch);
	close(gate[1]);
	err = err ?: wait_for_exec(launch, options->argv[0]);
	if (err) {
		launch_cancel(launch);
		return err;
	}
	*out = launch;
	return 0;
}

pid_t launch_pid(const struct launch *launch)
{
	return launch->pid;
}

int launch_fd(const struct launch *launch)
{
	return launch->ours;
}

bool launch_next_hold(struct launch *launch, struct launch_hold *hold)
{
	return recv(launch->ours, hold, sizeof(*hold), MSG_DONTWAIT) > 0;
}

void launch_release(struct launch *launch, bool swallow_signal)
{
	send(launch->ours, &swallow_signal, sizeof(swallow_signal), MSG_NOSIGNAL);
}

void launch_detach(struct launch *launch)
{
	if (!launch->attached)
		return;
	shutdown(launch->ours, SHUT_RDWR);
	pthread_cancel(launch->ptracer);
	pthread_join(launch->ptracer, NULL);
	launch->attached = false;
	set_job_control(SIG_DFL);
}

bool launch_has_ended(struct launch *launch)
{
	launch_detach(launch);
	if (!launch->ended)
		reap(launch, launch->pid);
	return launch->ended;
}

int launch_wait(struct launch *launch)
{
	int status;

	launch_detach(launch);
	close(launch->gate);
	close(launch->ours);
	close(launch->ptracers);
	status = launch->wait_status;
	if (!launch->ended && launch->pid > 0)
		TEMP_FAILURE_RETRY(waitpid(launch->pid, &status, 0));
	free(launch);
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void launch_cancel(struct launch *launch)
{
	if (!launch)
		return;
	if (launch->pid > 0 && !launch->ended)
		kill(launch->pid, SIGKILL);
	launch_wait(launch);
}
