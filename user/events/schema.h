/* The fields of each kind of event, and the rules they keep. Captures are coded from this. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "events/event.h"

#define SCHEMA_MAX_FIELDS 16

enum field_type {
	/* Stored only where they differ from the last event of their kind. */
	FIELD_NUMBER,
	FIELD_NEARBY, /* a number that is usually close to the last */
	/* Always stored. */
	FIELD_NEW_ID,
	FIELD_ADDRESS,
	FIELD_TEXT,
	FIELD_ID_LIST, /* struct u32_list */
	FIELD_LIST,    /* struct u64_list */
};

enum id_space {
	ID_NONE,
	ID_MODULE,
	ID_FRAME,
	ID_STACK,
	ID_ALLOCATOR,
	ID_DOMAIN,
	ID_DISK,
	ID_SPACES
};

struct field {
	uint8_t type;	/* enum field_type */
	uint8_t offset; /* in struct event */
	uint8_t size;
	uint8_t ids;   /* enum id_space: what it defines or refers to */
	bool optional; /* the reference may be 0 */
	uint8_t limit; /* if not 0, an enum whose values lie below it */
};

struct schema {
	const struct field *fields;
	uint32_t field_count;
	bool (*is_sound)(const struct event *event); /* a rule across fields, or NULL */
};

extern const struct schema schemas[EVENT_KINDS];

static inline bool field_is_always_stored(const struct field *field)
{
	return field->type >= FIELD_NEW_ID;
}
