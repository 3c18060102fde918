/* Where a tracer's events go, and the moment that their times count from. */
#pragma once

#include "base/log.h"
#include "events/event.h"

struct emitter {
	struct event_sink sink;
	uint64_t start_ns;
};

static inline uint64_t emitter_time(const struct emitter *emitter, uint64_t clock_ns)
{
	return clock_ns > emitter->start_ns ? clock_ns - emitter->start_ns : 0;
}

static inline void emit_at(const struct emitter *emitter, uint64_t clock_ns, struct event *event)
{
	event->time_ns = emitter_time(emitter, clock_ns);
	event_deliver(&emitter->sink, event);
}

void emit_now(const struct emitter *emitter, struct event *event);
PRINTF_LIKE(4)
void emit_notice(const struct emitter *emitter, uint32_t pid, enum notice_topic topic,
		 const char *format, ...);
