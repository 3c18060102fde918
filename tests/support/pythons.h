/* The interpreters to test with: Debian's, and each $TEST_PYTHONS/NAME/bin/python3. */
#pragma once

#include <stdbool.h>

#define DEBIAN_PYTHON "/usr/bin/python3"

struct python {
	const char *path;
	const char *headers;
	int minor;
	bool is_free_threaded;
};

/* A growable array that lasts until the test ends. Skips the test in the guest. */
struct python *pythons_find(bool supported);
