/* The memory that a level reads into. It is resident, so that no read is timed with page faults. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct bench_buffers {
	char *start;
	char *mapping;
	uint64_t mapping_bytes;
};

/* Logs its errors. Huge pages that the kernel will not give are one. */
int bench_buffers_map(uint64_t bytes, bool huge_pages, struct bench_buffers *out);
void bench_buffers_unmap(const struct bench_buffers *buffers);
