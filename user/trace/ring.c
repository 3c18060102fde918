#include "trace/ring.h"

#include <linux/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/log.h"

#define STRIDE	       (16 * 1024)
#define BUSY_WAIT_US   50
#define MAX_BUSY_WAITS 20000 /* a probe cannot sleep, but it can be preempted */

struct ring {
	uint64_t *consumer;
	uint64_t *producer; /* a page, then the data twice over, so that no record wraps */
	size_t page_size;
	size_t size;
	uint64_t position;
	uint64_t published;
};

int ring_open(int map_fd, size_t size, struct ring **out)
{
	struct ring *ring = xcalloc(1, sizeof(*ring));
	size_t page = getpagesize();

	ring->page_size = page;
	ring->size = size;
	ring->consumer = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, map_fd, 0);
	ring->producer = mmap(NULL, page + 2 * size, PROT_READ, MAP_SHARED, map_fd, page);
	if (ring->consumer == MAP_FAILED || ring->producer == MAP_FAILED) {
		int err = log_errno("cannot map the ring buffer; try a smaller --ring-size");

		ring_close(ring);
		return err;
	}
	*out = ring;
	return 0;
}

void ring_close(struct ring *ring)
{
	if (!ring)
		return;
	munmap(ring->consumer, ring->page_size);
	munmap(ring->producer, ring->page_size + 2 * ring->size);
	free(ring);
}

uint64_t ring_end(const struct ring *ring)
{
	return __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE);
}

uint64_t ring_position(const struct ring *ring)
{
	return ring->position;
}

static const uint32_t *next_header(const struct ring *ring)
{
	return (const void *)((const char *)ring->producer + ring->page_size +
			      (ring->position & (ring->size - 1)));
}

const void *ring_peek(struct ring *ring, uint64_t end)
{
	for (int waits = 0; ring->position < end && waits < MAX_BUSY_WAITS;) {
		const uint32_t *header = next_header(ring);
		uint32_t length = __atomic_load_n(header, __ATOMIC_ACQUIRE);

		if (length & BPF_RINGBUF_BUSY_BIT) {
			usleep(BUSY_WAIT_US);
			waits++;
		} else if (length & BPF_RINGBUF_DISCARD_BIT) {
			ring_pop(ring);
		} else {
			return (const char *)header + BPF_RINGBUF_HDR_SZ;
		}
	}
	/* A full barrier, as the kernel wakes us only if it sees that we have caught up. */
	__atomic_store_n(ring->consumer, ring->position, __ATOMIC_SEQ_CST);
	ring->published = ring->position;
	return NULL;
}

void ring_pop(struct ring *ring)
{
	uint32_t length = *next_header(ring) & ~BPF_RINGBUF_DISCARD_BIT;

	ring->position += roundup(length + BPF_RINGBUF_HDR_SZ, 8);
	if (ring->position - ring->published >= STRIDE) {
		__atomic_store_n(ring->consumer, ring->position, __ATOMIC_RELEASE);
		ring->published = ring->position;
	}
}
