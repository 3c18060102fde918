#include "tests/support/served.h"

#include <arpa/inet.h>
#include <errno.h>
#include <glob.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

#define LISTENING "listening on http://127.0.0.1:"

struct served served_await(struct child *child)
{
	if (in_guest())
		output_of(ARGS("ip", "link", "set", "lo", "up"));
	child_await_err(child, LISTENING);
	child_await_err(child, "tideline: tracing");
	return (struct served){ child,
				atoi(strstr(child_err(child), LISTENING) + strlen(LISTENING)) };
}

void served_stop(struct served served)
{
	child_signal(served.child, SIGTERM);
	child_expect(served.child, 0);
}

static void close_socket(void *fd)
{
	close((intptr_t)fd);
}

int http_send(uint16_t port, const char *method, const char *path)
{
	struct sockaddr_in address = { AF_INET, htons(port),
				       .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	assert_return_code(fd, errno);
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ .tv_sec = 60 },
		   sizeof(struct timeval));
	if (connect(fd, (struct sockaddr *)&address, sizeof(address))) {
		close(fd);
		return -1;
	}
	scope_defer(close_socket, (void *)(intptr_t)fd);
	dprintf(fd, "%s %s HTTP/1.0\r\n\r\n", method, path);
	return fd;
}

const char *http_receive(int socket, size_t *size)
{
	char *text = NULL, part[16384];
	size_t length;
	FILE *out = xchecked(open_memstream(&text, &length));
	ssize_t got;

	while ((got = read(socket, part, sizeof(part))) > 0)
		fwrite(part, 1, got, out);
	assert_return_code(got, errno);
	fclose(out);
	scope_defer(free, text);
	if (size)
		*size = length;
	return text;
}

const char *http_get(uint16_t port, const char *path)
{
	const char *response = http_receive(http_send(port, "GET", path), NULL);

	assert_contains(response, " 200 OK\r\n");
	assert_contains(response, "\r\n\r\n");
	return strstr(response, "\r\n\r\n") + strlen("\r\n\r\n");
}

double metric_sum(const char *page, const char *name, const char *const *labels)
{
	char *rest = scope_printf("%s", page);
	double sum = NAN;

	for (const char *line; (line = strsep(&rest, "\n"));) {
		bool matches = strcspn(line, "{ ") == strlen(name) && strstr(line, name) == line;

		for (const char *const *label = labels; *label; label++)
			matches &= strstr(line, *label) != NULL;
		if (matches)
			sum = (isnan(sum) ? 0 : sum) + strtod(strrchr(line, ' '), NULL);
	}
	return sum;
}

static bool may_go_on_waiting(uint64_t since_ns)
{
	usleep(in_guest() ? 300000 : 50000);
	return clock_now_ns() - since_ns < (in_guest() ? 100 : 30) * NS_PER_SEC;
}

const char *served_await_metric(struct served served, double value, const char *name,
				const char *const *labels)
{
	uint64_t since_ns = clock_now_ns();
	double found;

	do {
		const char *page = http_get(served.port, "/metrics");

		found = metric_sum(page, name, labels);
		if (found == value || (isnan(found) && isnan(value)))
			return page;
	} while (may_go_on_waiting(since_ns));
	fail_with("%s is %.16g, not %.16g:\n%s", name, found, value, child_err(served.child));
}

static void free_array(void *array)
{
	arrfree(array);
}

const char **files_matching(const char *pattern)
{
	const char **paths = NULL;
	glob_t found = { 0 };

	glob(pattern, GLOB_PERIOD, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		arrput(paths, scope_printf("%s", found.gl_pathv[i]));
	globfree(&found);
	scope_defer(free_array, paths);
	return paths;
}

const char **await_files(const char *pattern, size_t count)
{
	uint64_t since_ns = clock_now_ns();

	do {
		const char **paths = files_matching(pattern);

		if (paths && arrlenu(paths) >= count)
			return paths;
	} while (may_go_on_waiting(since_ns));
	fail_with("fewer than %zu files match %s", count, pattern);
}

uint64_t directory_bytes(const char *directory)
{
	const char **paths = files_matching(scope_printf("%s/*", directory));
	struct stat status;
	uint64_t bytes = 0;

	array_for_each(path, paths)
		if (!lstat(*path, &status) && S_ISREG(status.st_mode))
			bytes += status.st_size;
	return bytes;
}

void require_program(const char *name)
{
	if (child_wait(child_start(ARGS("sh", "-c", "command -v \"$0\"", name))))
		skip_because(scope_printf("%s is not installed", name));
}

void assert_promtool_accepts(const char *page)
{
	struct child *promtool;

	require_program("promtool");
	promtool = child_start(ARGS("promtool", "check", "metrics"));
	child_send(promtool, page);
	child_expect(promtool, 0);
}
