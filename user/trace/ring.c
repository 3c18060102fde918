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
	return *ring->consumer;
}

bool ring_consume(struct ring *ring, uint64_t end, ring_record_fn *deliver, void *context)
{
	const char *data = (const char *)ring->producer + ring->page_size;
	uint64_t position = *ring->consumer, published = position;
	int waits = 0;

	while (position < end && waits < MAX_BUSY_WAITS) {
		const char *header = data + (position & (ring->size - 1));
		uint32_t length = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE);

		if (length & BPF_RINGBUF_BUSY_BIT) {
			usleep(BUSY_WAIT_US);
			waits++;
			continue;
		}
		if (!(length & BPF_RINGBUF_DISCARD_BIT))
			deliver(context, header + BPF_RINGBUF_HDR_SZ, length);
		position += roundup((length & ~BPF_RINGBUF_DISCARD_BIT) + BPF_RINGBUF_HDR_SZ, 8);
		if (position - published >= STRIDE) {
			__atomic_store_n(ring->consumer, position, __ATOMIC_RELEASE);
			published = position;
		}
	}
	__atomic_store_n(ring->consumer, position, __ATOMIC_SEQ_CST);
	return position >= end;
}
