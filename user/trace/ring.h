/*
 * Reads a BPF ring buffer. Unlike libbpf's reader it stops at a chosen position, so that "all that
 * happened until now" has a meaning, and it tells the producers of its progress in strides, which
 * keeps that cache line from bouncing at every record.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ring;

typedef void ring_record_fn(void *context, const void *record, size_t size);

int ring_open(int map_fd, size_t size, struct ring **out);
void ring_close(struct ring *ring);

/* The position after the last record that has been reserved. */
uint64_t ring_end(const struct ring *ring);
uint64_t ring_position(const struct ring *ring);
/* Delivers the records that start before `end`. False if one was not finished within a second. */
bool ring_consume(struct ring *ring, uint64_t end, ring_record_fn *deliver, void *context);
