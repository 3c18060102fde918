/*
 * stb_ds's own hash shifts a byte into an int's sign bit, which then hides the key's next four
 * bytes: whole families of keys collide.
 */
#pragma weak stbds_hash_bytes

#define STB_DS_IMPLEMENTATION
#include "base/containers.h"
#include "base/key_hash.h"

/* Makes the linker take the file that replaces it. */
__attribute__((used)) static typeof(key_hash) *const replacement = key_hash;
