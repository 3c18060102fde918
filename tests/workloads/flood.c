/* flood KIND COUNT: does too much of one thing between two checkpoints. */
#include "tests/workloads/workload.h"

#include <sys/wait.h>

#define HELD	      64
#define FORKS_AT_ONCE 16

static long count;
static pthread_barrier_t everyone;

SITE static void leaks(void)
{
	keep(malloc(40));
}

SITE static void balanced(long rounds)
{
	void *held[HELD] = { 0 };

	for (long round = 0; round < rounds + HELD; round++) {
		free(held[round % HELD]);
		held[round % HELD] = round < rounds ? keep(malloc(16 + round % 7 * 16)) : NULL;
	}
}

static void *trade(void *unused)
{
	balanced(count);
	return unused;
}

static void pairs(void)
{
	run_threads(2, trade);
}

static void blocks(void)
{
	for (long i = 0; i < count; i++)
		leaks();
}

static void *meet(void *unused)
{
	leaks();
	pthread_barrier_wait(&everyone);
	balanced(5);
	return unused;
}

/* All at once. */
static void threads(void)
{
	static pthread_t started[20000];
	pthread_attr_t small;

	REQUIRE(count <= 20000);
	pthread_barrier_init(&everyone, NULL, count);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
	for (long i = 0; i < count; i++)
		REQUIRE(!pthread_create(&started[i], &small, meet, NULL));
	for (long i = 0; i < count; i++)
		pthread_join(started[i], NULL);
}

static void reap(void)
{
	int status;

	REQUIRE(wait(&status) > 0 && status == 0);
}

/* With `stays`, children live until the last has been born. */
static void make_children(long at_once, bool stays)
{
	int gate[2];
	long alive = 0;
	char byte;

	REQUIRE(!pipe(gate));
	for (long i = 0; i < count; i++) {
		pid_t child = fork();

		REQUIRE(child >= 0);
		if (!child) {
			close(gate[1]);
			balanced(20);
			leaks();
			_exit(stays && read(gate[0], &byte, 1) != 0);
		}
		if (++alive > at_once) {
			reap();
			alive--;
		}
	}
	if (stays)
		checkpoint();
	close(gate[1]);
	while (alive--)
		reap();
}

static void forks(void)
{
	make_children(FORKS_AT_ONCE, false);
}

static void crowd(void)
{
	make_children(count, true);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} kinds[] = { { "pairs", pairs },
		      { "blocks", blocks },
		      { "threads", threads },
		      { "forks", forks },
		      { "crowd", crowd } };

	REQUIRE(argc == 3);
	count = strtol(argv[2], NULL, 10);
	checkpoint();
	for (size_t i = 0; i < sizeof(kinds) / sizeof(kinds[0]); i++)
		if (!strcmp(argv[1], kinds[i].name))
			kinds[i].run();
	checkpoint();
	return 0;
}
