/* NVTX's injection, marks and ranges. Only NVTX_INJECTION64_PATH leads here, so nothing chains. */
#include <stddef.h>

#include "hook/injection.h"
#include "hook/site.h"

#define NVTX_CALLBACKS_TABLE 1
#define NVTX_MODULE_CORE     1
#define NVTX_MODULE_DOMAIN   5
#define PUSHED_RANGE	     (1ULL << 63)

enum nvtx_message_type {
	NVTX_MESSAGE_ASCII = 1,
	NVTX_MESSAGE_WIDE,
	NVTX_MESSAGE_REGISTERED,
};

struct nvtx_attributes {
	uint16_t version;
	uint16_t size;
	uint32_t unused[7]; /* category, colour and payload */
	int32_t message_type;
	const void *message;
};

struct nvtx_callbacks {
	size_t size;
	get_slots_fn *get_slots;
};

struct utf8 {
	char text[HOOK_MAX_TEXT + 1];
};

/* A pushed range's id is its place: thread, domain and depth. So no stack need be kept. */
static __thread struct {
	uint32_t number;
	uint16_t depths[HOOK_MAX_DOMAINS + 2];
} this_thread;

/* wcstombs would follow the program's locale. */
static const char *from_wide(const wchar_t *wide, struct utf8 *room)
{
	char *at = room->text;

	for (; wide && *wide && at + 4 < room->text + sizeof(room->text); wide++) {
		uint32_t point = (uint32_t)*wide > 0x10ffff ? 0xfffd : *wide;
		int rest = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

		*at++ = rest ? 0xff80U >> rest | point >> 6 * rest : point;
		while (rest--)
			*at++ = 0x80 | (point >> 6 * rest & 0x3f);
	}
	*at = '\0';
	return room->text;
}

static const char *message_of(const struct nvtx_attributes *event, struct utf8 *room)
{
	if (!event || event->size < sizeof(*event))
		return NULL;
	if (event->message_type == NVTX_MESSAGE_WIDE)
		return from_wide(event->message, room);
	/* Our handle for a registered string is its copy. */
	if (event->message_type == NVTX_MESSAGE_ASCII ||
	    event->message_type == NVTX_MESSAGE_REGISTERED)
		return event->message;
	return NULL;
}

static void mark(const void *domain, const char *text)
{
	site_mark(HOOK_MARK, true, hook_domain_of(domain), text, NULL, 0);
}

static uint64_t start(const void *domain, const char *text)
{
	uint64_t id = site_new_range_id();

	site_mark(HOOK_RANGE_START, true, hook_domain_of(domain), text, NULL, id);
	return id;
}

static void end_in(const void *domain, uint64_t id)
{
	if (id)
		site_mark(HOOK_RANGE_END, true, hook_domain_of(domain), NULL, NULL, id);
}

static uint64_t pushed_id(const struct hook_name *domain, uint16_t depth)
{
	static _Atomic uint32_t threads;

	if (!this_thread.number)
		this_thread.number = ++threads;
	return PUSHED_RANGE | (uint64_t)this_thread.number << 32 | domain->number << 16 | depth;
}

/* Both return the range's depth, from 0. */
static int push(const void *handle, const char *text)
{
	const struct hook_name *domain = hook_domain_of(handle);
	uint16_t depth = this_thread.depths[domain->number]++;

	site_mark(HOOK_RANGE_START, true, domain, text, NULL, pushed_id(domain, depth));
	return depth;
}

static int pop_in(const void *handle)
{
	const struct hook_name *domain = hook_domain_of(handle);
	uint16_t *depth = &this_thread.depths[domain->number];

	if (!*depth)
		return -1;
	site_mark(HOOK_RANGE_END, true, domain, NULL, NULL, pushed_id(domain, --*depth));
	return *depth;
}

static void end(uint64_t id)
{
	end_in(NULL, id);
}

static int pop(void)
{
	return pop_in(NULL);
}

/* The four ways in which NVTX passes a message. */
#define VARIANTS(type, action)                                                           \
	static type action##_in(const void *domain, const struct nvtx_attributes *event) \
	{                                                                                \
		struct utf8 room;                                                        \
		return action(domain, message_of(event, &room));                         \
	}                                                                                \
	static type action##_event(const struct nvtx_attributes *event)                  \
	{                                                                                \
		return action##_in(NULL, event);                                         \
	}                                                                                \
	static type action##_ascii(const char *text)                                     \
	{                                                                                \
		return action(NULL, text);                                               \
	}                                                                                \
	static type action##_wide(const wchar_t *text)                                   \
	{                                                                                \
		struct utf8 room;                                                        \
		return action(NULL, from_wide(text, &room));                             \
	}

VARIANTS(void, mark)
VARIANTS(uint64_t, start)
VARIANTS(int, push)

static const char *register_ascii(const void *domain __attribute__((unused)), const char *text)
{
	return hook_string_keep(text);
}

static const char *register_wide(const void *domain, const wchar_t *text)
{
	struct utf8 room;

	return register_ascii(domain, from_wide(text, &room));
}

static void *create_wide(const wchar_t *name)
{
	struct utf8 room;

	return hook_domain_create(from_wide(name, &room));
}

static const handler_fn core_handlers[MAX_FUNCTIONS] = {
	[1] = HANDLER(mark_event),  [2] = HANDLER(mark_ascii),	[3] = HANDLER(mark_wide),
	[4] = HANDLER(start_event), [5] = HANDLER(start_ascii), [6] = HANDLER(start_wide),
	[7] = HANDLER(end),	    [8] = HANDLER(push_event),	[9] = HANDLER(push_ascii),
	[10] = HANDLER(push_wide),  [11] = HANDLER(pop),
};

static const handler_fn domain_handlers[MAX_FUNCTIONS] = {
	[1] = HANDLER(mark_in),	       [2] = HANDLER(start_in),
	[3] = HANDLER(end_in),	       [4] = HANDLER(push_in),
	[5] = HANDLER(pop_in),	       [10] = HANDLER(register_ascii),
	[11] = HANDLER(register_wide), [12] = HANDLER(hook_domain_create),
	[13] = HANDLER(create_wide),
};

/* Runs once for each copy of NVTX in the process. Unlike MSTX's, it returns 0 for failure. */
EXPORT int InitializeInjectionNvtx2(const void *(*get_export_table)(uint32_t id))
{
	const struct nvtx_callbacks *callbacks = get_export_table(NVTX_CALLBACKS_TABLE);

	if (!callbacks || callbacks->size < sizeof(*callbacks))
		return 0;
	install_handlers(callbacks->get_slots, NVTX_MODULE_CORE, core_handlers);
	install_handlers(callbacks->get_slots, NVTX_MODULE_DOMAIN, domain_handlers);
	return 1;
}
