/* Records of allocators and mappings, as events. */
#pragma once

#include "trace/process.h"
#include "trace/stacks.h"

/* A trap takes far longer, so finer times are noise, which would be half of a capture. */
#define HEAP_TIME_GRAIN_NS 64

/* The event of this kind that a record starts as. */
static inline struct event decode_head(const struct process *process, const struct record *head,
				       enum event_kind kind)
{
	uint64_t time_ns = emitter_time(&process->context->emitter, head->time_ns);

	if (head->channel == CHANNEL_HEAP)
		time_ns -= time_ns % HEAP_TIME_GRAIN_NS;
	return (struct event){ kind, process->options.pid, head->tid, .time_ns = time_ns };
}

static inline void decode_deliver(const struct process *process, const struct event *event)
{
	event_deliver(&process->context->emitter.sink, event);
}

static inline int32_t decode_device(uint32_t number)
{
	return number <= INT32_MAX ? (int32_t)number : DEVICE_UNKNOWN;
}

void decode_alloc(struct process *process, const struct alloc_record *record, uint32_t stack);
void decode_device_alloc(struct process *process, const struct device_alloc_record *record,
			 uint32_t stack);
void decode_free(struct process *process, const struct free_record *record);
void decode_usage(struct process *process, const struct usage_record *record, uint32_t stack);
void decode_mapping(struct process *process, const struct mapping_record *record,
		    struct known_stack stack);
