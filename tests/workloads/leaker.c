/*
 * leaker COUNT [MODE]: leaks COUNT blocks of 100 bytes for each line of input.
 *   fail     exits with status 7
 *   whoami   first prints its user and group
 *   orphan   after the first line, the main thread exits and another goes on
 *   exec     after the first line, runs itself anew
 */
#include "tests/workloads/workload.h"

static long count;
static pthread_t main_thread;

SITE static void leak(void)
{
	for (long i = 0; i < count; i++)
		keep(malloc(100));
}

static void leak_for_each_line(void)
{
	while (checkpoint())
		leak();
}

SITE static void leak_before_change(void)
{
	keep(malloc(12345));
}

static void *outlive_main(void *unused)
{
	pthread_join(main_thread, NULL);
	leak_for_each_line();
	return unused;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 2 ? argv[2] : "";
	pthread_t heir;
	char line[64];

	REQUIRE(argc > 1);
	count = atol(argv[1]);
	if (!strcmp(mode, "whoami")) {
		snprintf(line, sizeof(line), "user %u, group %u\n", geteuid(), getegid());
		say(line);
	} else if (!strcmp(mode, "orphan")) {
		checkpoint();
		leak_before_change();
		main_thread = pthread_self();
		REQUIRE(!pthread_create(&heir, NULL, outlive_main, NULL));
		pthread_exit(NULL);
	} else if (!strcmp(mode, "exec")) {
		checkpoint();
		leak_before_change();
		REQUIRE(!execl(argv[0], argv[0], argv[1], NULL));
	}
	leak_for_each_line();
	return strcmp(mode, "fail") ? 0 : 7;
}
