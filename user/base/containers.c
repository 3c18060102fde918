/* stb_ds hashes by shifting bytes into an int's sign bit, which UBSan would stop at. */
#ifndef __clang__
#pragma GCC optimize("wrapv")
#endif

#define STB_DS_IMPLEMENTATION
#include "base/containers.h"
