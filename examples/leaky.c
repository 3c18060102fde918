/*
 * A make-believe inference server with something for each part of a report. For three seconds it
 * serves requests, and
 *  - forgets to free each one's session (a site that grows);
 *  - keeps a vocabulary (a site that is larger, but only holds memory);
 *  - takes tensors from a device pool that it describes through MSTX, and loses a few;
 *  - reads its weights past the page cache, so that the disk sees every read.
 *
 * usage: leaky SCRATCH_FILE     It starts when it has read a line, or the end of its input.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A stand-in with the ABI of CANN's library, so that this runs without an NPU. */
#include "tests/workloads/ms_tools_ext.h"

#define KIB	    1024L
#define REQUESTS    150
#define WORDS	    256
#define LAYERS	    32
#define LAYER_BYTES (64 * KIB)
#define POOL_BYTES  (64 * KIB * KIB)
#define TENSOR	    (256 * KIB)

#define NOINLINE __attribute__((noinline))

static char *const device_memory = (char *)0x12c000000000;
static _Alignas(4096) char layer[LAYER_BYTES];
static void *pool, *pool_heap;
char *vocabulary[WORDS], *current_session;

static char *new_buffer(size_t size)
{
	char *buffer = malloc(size);

	if (!buffer)
		err(1, "malloc");
	return memset(buffer, 1, size);
}

NOINLINE static void load_vocabulary(void)
{
	for (int i = 0; i < WORDS; i++)
		vocabulary[i] = new_buffer(32 * KIB);
}

NOINLINE static void open_session(void)
{
	/* The leak: nothing frees the session before. */
	current_session = new_buffer(24 * KIB);
}

static void create_pool(void)
{
	struct mstx_range whole = { .address = device_memory, .size = POOL_BYTES };

	pool = mstxDomainCreateA("tensors");
	pool_heap = mstxMemHeapRegister(pool, &(struct mstx_heap){ .range = &whole });
}

NOINLINE static void *new_tensor(int slot)
{
	struct mstx_range block = { .address = device_memory + slot * TENSOR, .size = TENSOR };
	struct mstx_regions batch = { .heap = pool_heap, .count = 1, .ranges = &block };

	mstxMemRegionsRegister(pool, &batch);
	return (void *)block.address;
}

static void free_tensor(void *tensor)
{
	struct mstx_reference reference = { MSTX_BY_POINTER, tensor };

	mstxMemRegionsUnregister(pool, &(struct mstx_references){ 1, &reference });
}

static int create_weights(const char *path)
{
	int file = open(path, O_RDWR | O_CREAT | O_EXCL, 0600);

	if (file < 0)
		err(1, "cannot create %s", path);
	unlink(path);
	if (fcntl(file, F_SETFL, O_DIRECT))
		warnx("%s is not on a disk, so there will be no block I/O", path);
	memset(layer, 1, sizeof(layer));
	for (int i = 0; i < LAYERS; i++)
		if (write(file, layer, sizeof(layer)) != sizeof(layer))
			err(1, "cannot write %s", path);
	return file;
}

static void read_layer(int weights, int number)
{
	uint64_t range = mstxRangeStartA("read weights", NULL);

	if (pread(weights, layer, sizeof(layer), number * LAYER_BYTES) != sizeof(layer))
		err(1, "cannot read the weights");
	mstxRangeEnd(range);
}

NOINLINE static void serve_request(int weights, int number)
{
	uint64_t range = mstxRangeStartA("request", NULL);
	void *tensor = new_tensor(number);

	open_session();
	read_layer(weights, number % LAYERS);
	usleep(15000);
	/* The second leak: a cancelled request keeps its tensor. */
	if (number % 10 == 9)
		mstxMarkA("cancelled", NULL);
	else
		free_tensor(tensor);
	mstxRangeEnd(range);
}

int main(int argc, char **argv)
{
	int weights;

	if (argc != 2)
		errx(2, "usage: leaky SCRATCH_FILE");
	weights = create_weights(argv[1]);
	puts("ready");
	fflush(stdout);
	getchar();

	load_vocabulary();
	create_pool();
	for (int number = 0; number < REQUESTS; number++) {
		serve_request(weights, number);
		usleep(4000);
	}
	return 0;
}
