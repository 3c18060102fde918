/* What a look at a process's files tells before any probe is set. */
#pragma once

#include "target/proc.h"
#include "trace/modules.h"
#include "trace/sampling.h"

enum trace_level {
	TRACE_AUTO,  /* pools for a running process that has a device runtime and no sampler, else
			heap */
	TRACE_HEAP,  /* everything */
	TRACE_POOLS, /* pools, marks and I/O; malloc and mmap are left alone */
	TRACE_PAGES, /* the same, and page faults */
};

struct survey {
	struct proc_info info;
	struct module **modules; /* stb_ds array */
	uint32_t channels;	 /* that have probes in any of them */
	uint64_t sample_period;	 /* of a sampler that runs in it and is to be used, or 0 */
	bool bypasses_sampler;
};

/* Logs why the process cannot be traced. */
int survey_take(struct modules *modules, pid_t pid, struct survey *survey);
void survey_free(struct survey *survey);

/* Applies the option to a running process. Returns NULL, or why it cannot be sampled as asked. */
const char *survey_choose_sampler(struct survey *survey, const struct sample_option *option);
/* The same for a command that has loaded nothing yet. */
const char *survey_preload_obstacle(const struct survey *survey);

/* Never TRACE_AUTO. */
enum trace_level survey_level(const struct survey *survey, enum trace_level asked);
/* Whether the level needs an allocator and there is none. */
bool survey_lacks_allocator(const struct survey *survey, enum trace_level level);

extern const char *const trace_level_names[]; /* ends with NULL */
uint32_t trace_level_channels(enum trace_level level);
extern const char survey_no_allocator_advice[];
extern const char survey_refusal_advice[];
extern const char survey_unfound_advice[];
