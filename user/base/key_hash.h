/* The hash of the keys of stb_ds's maps. */
#pragma once

#include <stddef.h>

size_t key_hash(void *key, size_t size, size_t seed);
