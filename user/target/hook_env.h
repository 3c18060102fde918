/* The environment that makes a program load the hook library and the sampler. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define HOOK_MSTX_VARIABLE "MSTX_INJECTION_PATH"
#define HOOK_NVTX_VARIABLE "NVTX_INJECTION64_PATH"

/*
 * Sets *assignments to an stb_ds array of "NAME=value", built on this process's environment.
 * Warns of an injection variable that another tool has taken, and leaves that one alone.
 * Logs and fails if the library is missing.
 */
int hook_env_variables(char ***assignments);
/* Adds the sampler to those, or to a NULL array. Logs and fails likewise. */
int hook_env_add_sampler(char ***assignments, uint64_t period);
void hook_env_free(char **assignments);

/* Whether the process was started so that MSTX loads another tool, and never calls the hook. */
bool hook_env_names_other_tool(pid_t pid);
