#include "top/console.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/out_file.h"

#define STANDARD_FDS   3
#define RECENT_NS      (8 * NS_PER_SEC)
#define MAX_HELD_BYTES (256 * KIB)
#define PREFIX	       "tideline: "

struct console {
	FILE *real_stderr;
	int saved_fds[STANDARD_FDS];
	bool errors_go_to_terminal;
	char *output_path;

	/* Under the lock of stderr. */
	bool holding;
	char *held;
	char *recent;
	uint64_t recent_ns;
};

static ssize_t take_message(void *cookie, const char *text, size_t size)
{
	struct console *console = cookie;

	if (console->holding) {
		free(console->recent);
		console->recent = xchecked(strndup(text, size));
		console->recent_ns = clock_now_ns();
	}
	if (!console->holding || !console->errors_go_to_terminal)
		dprintf(console->saved_fds[STDERR_FILENO], "%.*s", (int)size, text);
	else if (arrlenu(console->held) < MAX_HELD_BYTES)
		memcpy(arraddnptr(console->held, size), text, size);
	return size;
}

struct console *console_new(void)
{
	struct console *console = xcalloc(1, sizeof(*console));

	for (int fd = 0; fd < STANDARD_FDS; fd++)
		console->saved_fds[fd] = fcntl(fd, F_DUPFD_CLOEXEC, STANDARD_FDS);
	console->errors_go_to_terminal = isatty(STDERR_FILENO);
	console->real_stderr = stderr;
	stderr = xchecked(
		fopencookie(console, "w", (cookie_io_functions_t){ .write = take_message }));
	setlinebuf(stderr);
	return console;
}

void console_free(struct console *console)
{
	struct stat status;

	if (!console)
		return;
	fclose(stderr);
	stderr = console->real_stderr;
	if (console->output_path && !lstat(console->output_path, &status)) {
		if (status.st_size)
			log_info("the command's output is in %s", console->output_path);
		else
			unlink(console->output_path);
	}
	for (int fd = 0; fd < STANDARD_FDS; fd++)
		close(console->saved_fds[fd]);
	free(console->output_path);
	free(console->recent);
	free(console);
}

int console_divert_command(struct console *console)
{
	char *path = out_file_new_name("log");
	int output = out_file_create(path, 0600, false), input;

	if (output < 0) {
		log_info(
			"that file is for the command's output: start in a directory that you may write to");
		free(path);
		return output;
	}
	console->output_path = path;
	input = open("/dev/null", O_RDONLY | O_CLOEXEC);
	for (int fd = 0; fd < STANDARD_FDS; fd++)
		if (isatty(fd))
			dup2(fd == STDIN_FILENO ? input : output, fd);
	close(input);
	close(output);
	return 0;
}

void console_end_diversion(struct console *console)
{
	for (int fd = 0; fd < STANDARD_FDS; fd++)
		dup2(console->saved_fds[fd], fd);
}

void console_hold(struct console *console, bool hold)
{
	flockfile(stderr);
	console->holding = hold;
	if (!hold && console->held) {
		fwrite(console->held, 1, arrlenu(console->held), console->real_stderr);
		arrfree(console->held);
	}
	funlockfile(stderr);
}

char *console_recent_message(struct console *console)
{
	char *message = NULL;

	flockfile(stderr);
	if (console->recent && clock_now_ns() - console->recent_ns < RECENT_NS) {
		const char *text = console->recent;

		text += strncmp(text, PREFIX, strlen(PREFIX)) ? 0 : strlen(PREFIX);
		message = xchecked(strndup(text, strcspn(text, "\n")));
	}
	funlockfile(stderr);
	return message;
}
