/* The block requests that a level's reads become, where this process may trace them. */
#pragma once

#include "iobench/level.h"

struct bench_watch;

/* NULL, which every call takes, without the privileges or a block device under the file. */
struct bench_watch *bench_watch_open(const struct bench_file *file);
void bench_watch_close(struct bench_watch *watch);

/* Around each level. */
void bench_watch_begin(struct bench_watch *watch);
/* Sets the level's request figures, if the requests seen account for its device bytes. */
void bench_watch_end(struct bench_watch *watch, struct bench_level *level);
