/* What tracing needs of the kernel and of our privileges. The kernel is asked, never its version.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct requirement {
	const char *name;
	bool (*is_met)(void);
	const char *remedy; /* the cause and what to do, for when it is not */
};

/* In the order to test them: a later one cannot be judged without the earlier. NULL name ends. */
extern const struct requirement kernel_requirements[];

/* Prepares this process to load BPF. Logs the first requirement that is not met. */
int kernel_require_bpf(void);
/* To open a skeleton with. */
const struct bpf_object_open_opts *kernel_open_options(void);
/* Logs why the probes called `what` did not load, and returns err. */
int kernel_load_failed(int err, const char *what);

bool kernel_has_capability(int capability);
/* Even those that were deleted, or that only another user may read. */
bool kernel_lets_open_mapped_files(void);
/* For `pid_namespace` in the probes. */
uint32_t kernel_pid_namespace(void);
