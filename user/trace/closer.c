#include "trace/closer.h"

#include <stdint.h>
#include <unistd.h>

#include "base/containers.h"

#define MAX_CLOSING 1024

static void *close_one(void *fd)
{
	close((intptr_t)fd);
	return NULL;
}

static void forget_finished(struct closer *closer)
{
	for (ptrdiff_t i = arrlen(closer->threads) - 1; i >= 0; i--)
		if (pthread_tryjoin_np(closer->threads[i], NULL) == 0)
			arrdelswap(closer->threads, i);
}

void closer_add(struct closer *closer, int **fds)
{
	forget_finished(closer);
	array_for_each(fd, *fds) {
		pthread_t thread;

		if (arrlen(closer->threads) < MAX_CLOSING &&
		    pthread_create(&thread, NULL, close_one, (void *)(intptr_t)*fd) == 0)
			arrput(closer->threads, thread);
		else
			close(*fd);
	}
	arrfree(*fds);
}

void closer_wait(struct closer *closer)
{
	array_for_each(thread, closer->threads)
		pthread_join(*thread, NULL);
	arrfree(closer->threads);
}
