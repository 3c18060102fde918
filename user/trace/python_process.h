/* Tells the probes where a process's interpreter lies. */
#pragma once

#include "trace/process.h"

/* Call it after probes were set, and before the channels open. */
void python_process_update(struct process *process);
