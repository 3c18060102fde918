/*
 * Reads a BPF ring buffer. Unlike libbpf's reader it shows a record before it is taken and stops at
 * a chosen position, so that rings can be merged and "all that happened until now" has a meaning.
 * It tells the producers of its progress in strides, which keeps that cache line from bouncing.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ring;

int ring_open(int map_fd, size_t size, struct ring **out);
void ring_close(struct ring *ring);

/* The position after the last record that has been reserved. */
uint64_t ring_end(const struct ring *ring);
uint64_t ring_position(const struct ring *ring);
/*
 * The next record, if it starts before `end`. NULL also if it was not finished within a second; the
 * position is then short of `end`.
 */
const void *ring_peek(struct ring *ring, uint64_t end);
/* Moves past the record that ring_peek() gave. */
void ring_pop(struct ring *ring);
