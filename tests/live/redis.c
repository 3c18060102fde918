/* Debian's redis-server, with its jemalloc, against its own account of its memory. */
#include "tests/support/traced.h"

#include <unistd.h>

static int64_t used_memory(const char *socket)
{
	const char *info = output_of(ARGS("redis-cli", "-s", socket, "info", "memory"));

	assert_contains(info, "used_memory:");
	return strtoll(strstr(info, "used_memory:") + strlen("used_memory:"), NULL, 10);
}

/* jemalloc has 8, then steps of 16 up to 128, then four steps to each doubling. */
static int64_t size_class(int64_t size)
{
	int64_t step = size <= 8 ? 8 : 16;

	while (size > 8 * step)
		step *= 2;
	return roundup(size, step);
}

static void set_keys(const char *socket, const char *count)
{
	output_of(ARGS("redis-benchmark", "-s", socket, "-t", "set", "-r", "100000000", "-d", "100",
		       "-P", "16", "-c", "2", "-q", "-n", count));
}

TEST(growth_agrees_with_used_memory)
{
	const char *socket = temp_path("socket");
	int64_t growth, traced_bytes = 0;
	const cJSON *report, *site;
	struct child *server;
	struct traced traced;

	if (in_guest())
		skip_because("the guest has no Redis");
	/* The server is this program under another name; its own package would start a service. */
	assert_int_equal(symlink("/usr/bin/redis-check-rdb", temp_path("redis-server")), 0);
	server = child_start(ARGS(temp_path("redis-server"), "--port", "0", "--unixsocket", socket,
				  "--save", "", "--dir", temp_path("")));
	child_await_out(server, "ready to accept");
	set_keys(socket, "16");
	growth = -used_memory(socket);
	traced = traced_attach_to(server, ARGS("--max-overhead", "off"));
	set_keys(socket, "20000");
	growth += used_memory(socket);
	report = traced_interrupt(traced);

	assert_nothing_lost(report);
	cJSON_ArrayForEach(site, json_at(pool_named(report, "heap"), "sites")) {
		int64_t blocks = int_at(site, "live_blocks");

		if (blocks)
			traced_bytes += blocks * size_class(int_at(site, "live_bytes") / blocks);
	}
	print_message("used_memory grew by %ld bytes; traced %ld\n", growth, traced_bytes);
	assert_in_range(traced_bytes, growth - growth / 33, growth + growth / 33);
}

int main(void)
{
	const struct CMUnitTest tests[] = { SCOPED_TEST(growth_agrees_with_used_memory) };

	return run_group(tests, NULL);
}
