/* The code objects that the probes have sent, by which Python frames are named. */
#pragma once

#include <stdint.h>

#include "bpf/wire.h"

#define MAX_PYTHON_CODES_SIZE (128 << 20)

/* What is not known is empty, or 0. */
struct python_place {
	uint64_t key; /* a hash of the rest; never 0 */
	const char *function;
	const char *file;
	uint32_t line;
};

struct python_codes;

struct python_codes *python_codes_new(void);
void python_codes_free(struct python_codes *codes);

/* False if it would take them past MAX_PYTHON_CODES_SIZE. */
bool python_codes_add(struct python_codes *codes, const struct python_code_record *record);
/* False for a frame that a traceback would leave out. The names last as long as `codes`. */
bool python_codes_find(struct python_codes *codes, const struct python_frame *frame,
		       struct python_place *place);
