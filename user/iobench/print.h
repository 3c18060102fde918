/* A sweep's results on standard output. */
#pragma once

#include "iobench/sweep.h"

/* Text comes in two parts: a row as each level ends, and then the notes and verdicts. */
void bench_print_row(const struct bench_sweep *sweep, const struct bench_level *level);
void bench_print_conclusion(const struct bench_sweep *sweep);

void bench_print_json(const struct bench_sweep *sweep);
