/* The versions of CPython whose frames can be read. */
#pragma once

#include <stdint.h>

#include "bpf/python.h"

#define PYTHON_OLDEST 9
#define PYTHON_NEWEST 13

struct python_version {
	struct python_layout layout;
	uint32_t code_size; /* PyCode_Type's tp_basicsize, which exposes an unusual build */
	uint32_t arena_size;
};

/* Of 3.minor; NULL if it is not known. */
const struct python_version *python_version_find(unsigned int minor);
