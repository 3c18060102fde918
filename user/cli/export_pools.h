/* The formats of `export` that hold the pools of one capture, and their options. */
#pragma once

#include <argp.h>

#include "elf/late_names.h"
#include "output/folded.h"

struct pool_export_options {
	const char *pool;
	uint32_t pid;
	enum folded_weight weight;
	bool has_weight;
	bool with_stacks;
	struct late_names_options names;
};

/* An argp child, whose input is a zeroed struct pool_export_options. */
extern const struct argp pool_export_argp;

/* A usage error if an option was given that the format would ignore. */
void pool_export_check(const struct argp_state *state, const struct pool_export_options *options,
		       const char *format);
void pool_export_release(struct pool_export_options *options);

/* Each logs its errors. */
int pool_export_pprof(const char *capture, const char *output,
		      const struct pool_export_options *options);
int pool_export_folded(const char *capture, const char *output,
		       const struct pool_export_options *options);
int pool_export_memscope(const char *capture, const char *output,
			 const struct pool_export_options *options);
