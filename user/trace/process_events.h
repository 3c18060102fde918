/* What the stream is told about a process, apart from its calls. */
#pragma once

#include "trace/process.h"

/* kind is EVENT_PROCESS or EVENT_EXEC. */
void process_emit_identity(struct process *process, enum event_kind kind, uint64_t time_ns);
/* Opens and closes windows so that exactly these channels are open. */
void process_emit_windows(struct process *process, uint32_t open, uint64_t time_ns);
void process_emit_late_probes(struct process *process, struct attachment *attachment);
void process_emit_rss(struct process *process);
void process_emit_losses(struct process *process);
void process_emit_unseen_io(struct process *process);
/* The memory that its files suggest it has, and that no probe has seen. */
void process_emit_blind_spots(struct process *process);
void process_emit_exit(struct process *process);

/* For a loss that user space finds. */
static inline void process_count_loss(struct process *process, enum channel channel,
				      enum loss_cause cause)
{
	__atomic_fetch_add(&process->slot->lost[channel][cause], 1, __ATOMIC_RELAXED);
}
