/* When a process's heap is traced: it yields to the overhead budget, and to our own memory cap. */
#pragma once

#include "trace/drain.h"

/* Takes the heap probes off when the allowance is spent, and has them put back once it is earned.
 */
void windows_keep_budget(struct drain *drain, struct process *process, uint64_t now_ns);
/* Ends the heap's window and begins another, which lets go of every block that is live. */
void windows_restart(struct drain *drain, struct process *process);
