/* A parent that leaks, forks a child that leaks, and spawns one that does. */
#include "tests/workloads/workload.h"

#include <spawn.h>
#include <sys/wait.h>

SITE static void *in_parent(void)
{
	return keep(malloc(100));
}

SITE static void in_fork(void)
{
	keep(malloc(200));
}

SITE static void in_spawned(void)
{
	keep(malloc(300));
}

static void become_daemon(void)
{
	for (int generation = 0; generation < 2; generation++)
		if (fork())
			_exit(0);
	sleep(getenv("TEST_GUEST") ? 10 : 2);
	in_fork();
	_exit(0);
}

static void *exec_self(void *unused)
{
	execl("/proc/self/exe", "family", "spawned", NULL);
	return unused;
}

int main(int argc, char **argv)
{
	void *inherited;
	pid_t child;

	if (argc > 1 && !strcmp(argv[1], "spawned")) {
		checkpoint();
		in_spawned();
		return 0;
	}
	checkpoint();
	if (argc > 1 && !strcmp(argv[1], "exec-in-thread"))
		run_threads(1, exec_self);
	if (argc > 1)
		become_daemon();
	inherited = in_parent();
	in_parent();
	if (!fork()) {
		checkpoint();
		free(inherited);
		in_fork();
		_exit(0);
	}
	wait(NULL);
	REQUIRE(!posix_spawn(&child, argv[0], NULL, NULL, (char *[]){ argv[0], "spawned", NULL },
			     environ));
	wait(NULL);
	return 0;
}
