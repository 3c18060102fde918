/* The environment that makes a program load the hook library. */
#pragma once

/*
 * Sets *assignments to an stb_ds array of "NAME=value", built on this process's environment.
 * Warns of an injection variable that another tool has taken, and leaves that one alone.
 * Logs and fails if the library is missing.
 */
int hook_env_variables(char ***assignments);
void hook_env_free(char **assignments);
