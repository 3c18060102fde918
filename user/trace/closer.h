/* Closing a probe waits for grace periods, some 100 ms. This waits side by side, and elsewhere. */
#pragma once

#include <pthread.h>

struct closer {
	pthread_t *threads;
};

/* Takes over an stb_ds array of descriptors, and leaves *fds empty. */
void closer_add(struct closer *closer, int **fds);
/* Returns when everything is closed. */
void closer_wait(struct closer *closer);
