/*
 * Where to read. The file's data is cut into disjoint slots of one chunk each, which are handed
 * out in a random order: none comes again until all have come. Thread-safe.
 */
#pragma once

#include "iobench/file.h"

struct bench_offsets;

struct bench_offsets *bench_offsets_new(const struct bench_file *file, uint64_t chunk,
					uint64_t seed);
void bench_offsets_free(struct bench_offsets *offsets); /* NULL is fine */

uint64_t bench_offsets_slots(const struct bench_offsets *offsets);
/* Whether some slot has been handed out twice. */
bool bench_offsets_repeated(const struct bench_offsets *offsets);

/* There must be a slot. */
uint64_t bench_offsets_next(struct bench_offsets *offsets);
/* The same, for reads that must not overlap: passes over slots that are held. One must be free. */
uint64_t bench_offsets_hold(struct bench_offsets *offsets);
void bench_offsets_release(struct bench_offsets *offsets, uint64_t offset);
