#include "tests/support/child.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/support/sizes.h"

#define RUNNING (-1)

/* A file in memory, not a pipe, so that a child never waits for the test to read. */
struct output {
	int fd;
	size_t searched;
};

struct child {
	const char *name;
	pid_t pid;
	int status;
	int input;
	struct output out, err;
};

static char *read_output(const struct output *output)
{
	struct stat status;
	char *text;

	assert_return_code(fstat(output->fd, &status), errno);
	text = xcalloc(status.st_size + 1, 1);
	assert_return_code(pread(output->fd, text, status.st_size, 0), errno);
	return text;
}

static const char *keep(char *text)
{
	scope_defer(free, text);
	return text;
}

const char *child_out(const struct child *child)
{
	return keep(read_output(&child->out));
}

const char *child_err(const struct child *child)
{
	return keep(read_output(&child->err));
}

/* Not through cmocka, which cuts messages short. */
static void show_output(const struct child *child)
{
	fprintf(stderr, "--- stdout of %s:\n%.4000s--- stderr:\n%.8000s---\n", child->name,
		child_out(child), child_err(child));
}

static void end_child(void *argument)
{
	struct child *child = argument;
	siginfo_t info;

	/* While a child of ours is in the group, its number cannot be another's. */
	if (!waitid(P_PGID, child->pid, &info, WEXITED | WNOHANG | WNOWAIT))
		kill(-child->pid, SIGKILL);
	while (waitpid(-child->pid, NULL, 0) > 0)
		;
	close(child->input);
	close(child->out.fd);
	close(child->err.fd);
	free(child);
}

static void run_program(const struct child *child, int input, int (*prepare)(void),
			const char *const *argv)
{
	int program = strchr(argv[0], '/') && prepare ? open(argv[0], O_PATH | O_CLOEXEC) : -1;

	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* A shell starts background jobs with SIGINT ignored. */
	signal(SIGINT, SIG_DFL);
	signal(SIGPIPE, SIG_DFL);
	unsetenv("SUDO_UID");
	unsetenv("SUDO_GID");
	unsetenv("SUDO_USER");
	dup2(input, STDIN_FILENO);
	dup2(child->out.fd, STDOUT_FILENO);
	dup2(child->err.fd, STDERR_FILENO);
	if (!prepare || !prepare()) {
		if (program >= 0)
			fexecve(program, (char *const *)argv, environ);
		execvp(argv[0], (char *const *)argv);
	}
	fprintf(stderr, "cannot run %s: %s\n", argv[0], strerror(errno));
	_exit(127);
}

static int open_output(void)
{
	int fd = memfd_create("output", MFD_CLOEXEC);

	assert_return_code(fd, errno);
	assert_return_code(fcntl(fd, F_SETFL, O_APPEND), errno);
	return fd;
}

struct child *child_start_after(int (*prepare)(void), const char *const *argv)
{
	struct child *child = xcalloc(1, sizeof(*child));
	int input[2];

	/* Orphans come to us, so that they can be ended too. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	signal(SIGPIPE, SIG_IGN);
	assert_return_code(pipe2(input, O_CLOEXEC), errno);
	child->name = scope_printf("%s %s", basename(argv[0]), argv[1] ?: "");
	child->status = RUNNING;
	child->input = input[1];
	child->out.fd = open_output();
	child->err.fd = open_output();
	child->pid = fork();
	assert_return_code(child->pid, errno);
	if (child->pid == 0)
		run_program(child, input[0], prepare, argv);
	setpgid(child->pid, 0);
	close(input[0]);
	scope_defer(end_child, child);
	return child;
}

struct child *child_start(const char *const *argv)
{
	return child_start_after(NULL, argv);
}

int become_nobody(void)
{
	if (geteuid() != 0)
		return 0;
	return setgroups(0, NULL) ?: setgid(NOBODY) ?: setuid(NOBODY);
}

int enter_private_mounts(void)
{
	return unshare(CLONE_NEWNS) ?: mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL);
}

pid_t child_pid(const struct child *child)
{
	return child->pid;
}

const char *child_pid_text(const struct child *child)
{
	return scope_printf("%d", child->pid);
}

bool child_is_running(struct child *child)
{
	int status;

	if (child->status == RUNNING && waitpid(child->pid, &status, WNOHANG) > 0)
		child->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	return child->status == RUNNING;
}

void child_send(struct child *child, const char *text)
{
	if (write(child->input, text, strlen(text)) >= 0)
		return;
	show_output(child);
	fail_with("%s no longer reads its input", child->name);
}

void child_signal(struct child *child, int signal)
{
	if (child_is_running(child) && !kill(child->pid, signal))
		return;
	show_output(child);
	fail_with("%s has already ended, with status %d", child->name, child->status);
}

static void pause_for(const struct child *child, uint64_t since_ns, const char *awaited)
{
	uint64_t limit_s = at_full_size() ? 600 : in_guest() ? 150 : 60;

	if (clock_now_ns() - since_ns > limit_s * NS_PER_SEC) {
		show_output(child);
		fail_with("%s: no \"%s\" in %lu s", child->name, awaited, limit_s);
	}
	usleep(in_guest() ? 20000 : 2000);
}

static bool find_output(struct output *output, const char *wanted)
{
	char *text = read_output(output);
	const char *found = strstr(text + output->searched, wanted);

	if (found)
		output->searched = found - text + strlen(wanted);
	free(text);
	return found;
}

static bool group_is_running(struct child *child)
{
	return child_is_running(child) || waitpid(-child->pid, NULL, WNOHANG) >= 0;
}

static void await_output(struct child *child, struct output *output, const char *text)
{
	uint64_t since_ns = clock_now_ns();

	while (group_is_running(child)) {
		if (find_output(output, text))
			return;
		pause_for(child, since_ns, text);
	}
	if (find_output(output, text))
		return;
	show_output(child);
	fail_with("%s ended with status %d before \"%s\"", child->name, child->status, text);
}

void child_await_out(struct child *child, const char *text)
{
	await_output(child, &child->out, text);
}

void child_await_err(struct child *child, const char *text)
{
	await_output(child, &child->err, text);
}

void child_await_stop(struct child *child)
{
	siginfo_t info;

	assert_return_code(waitid(P_PID, child->pid, &info, WSTOPPED | WEXITED | WNOWAIT), errno);
	assert_int_equal(info.si_code, CLD_STOPPED);
}

int child_wait(struct child *child)
{
	uint64_t since_ns = clock_now_ns();

	close(child->input);
	child->input = -1;
	while (child_is_running(child))
		pause_for(child, since_ns, "exit");
	return child->status;
}

struct child *child_expect(struct child *child, int status)
{
	if (child_wait(child) == status)
		return child;
	show_output(child);
	fail_with("%s ended with status %d, not %d", child->name, child->status, status);
}

void assert_refusal(struct child *child, int status, const char *cause, const char *remedy)
{
	const char *message = child_err(child_expect(child, status));

	assert_contains(message, cause);
	assert_contains(message, remedy);
	if (strcmp(strchrnul(message, '\n'), "\n") != 0)
		fail_with("not one line:\n%s", message);
	assert_string_equal(child_out(child), "");
}

const char *output_of(const char *const *argv)
{
	return child_out(child_expect(child_start(argv), 0));
}
