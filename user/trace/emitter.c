#include "trace/emitter.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"

void emit_now(const struct emitter *emitter, struct event *event)
{
	emit_at(emitter, clock_now_ns(), event);
}

void emit_notice(const struct emitter *emitter, uint32_t pid, enum notice_topic topic,
		 const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	emit_now(emitter, &(struct event){ EVENT_NOTICE, pid, .notice = { topic, text } });
}
