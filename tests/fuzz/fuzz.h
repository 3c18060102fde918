/* What the fuzz targets share: reading the fuzzer's bytes, writing seeds, and judging output. */
#pragma once

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/containers.h"

/* What is left of the fuzzer's bytes. Past their end, everything reads as 0 or empty. */
struct input {
	const uint8_t *data;
	size_t size;
};

struct target {
	const char *name;
	void (*run)(struct input input);
	void (*write_seeds)(void);
};

extern const struct target capture_target, marks_target, mstx_target, maps_target, unwind_target,
	prologue_target, requests_target, small_target;

#define require(condition)                                             \
	do {                                                           \
		if (!(condition))                                      \
			fuzz_fail(__FILE__, __LINE__, #condition, ""); \
	} while (0)

__attribute__((noreturn)) void fuzz_fail(const char *file, int line, const char *what,
					 const char *detail);

/* Each take_*() reads what its put_*() wrote. */

uint8_t take_byte(struct input *input);
/* Most bytes are small numbers, so that addresses and ids meet again; a few start large ones. */
uint64_t take_number(struct input *input);
void put_number(FILE *seed, uint64_t number);
/* Up to a NUL, in an allocation of just that size. The caller frees it. */
char *take_text(struct input *input);
void put_text(FILE *seed, const char *text);
/* Up to a separator, so that one part can grow without shifting what the others mean. */
struct input take_part(struct input *input);
void put_part(FILE *seed, const void *data, size_t size);
#define put_literal_part(seed, literal) put_part(seed, literal, sizeof(literal) - 1)

/* A new file in the corpus. The caller closes it. */
FILE *seed_create(void);
/* The same for every run of one input, and different after any mutation. */
uint32_t input_hash(struct input input);

/* A stream in memory. Each expect_*() closes it, judges what was written and frees that. */
struct output {
	FILE *stream;
	char *text;
	size_t size;
};

FILE *output_open(struct output *output);
/* Ends the stream. The caller frees the result. */
char *output_take(struct output *output);

/* Valid UTF-8 whose only control character is the line feed. */
void require_printable(const char *text, size_t size);
/* The caller deletes the result. */
cJSON *require_json(const char *text, size_t size);

void expect_printable(struct output *output);
void expect_json(struct output *output);
/* JSON whose slices have a length, and nest on each track. */
void expect_trace(struct output *output);
/* Rows of one width, with no cell that a spreadsheet would run. */
void expect_csv(struct output *output);
