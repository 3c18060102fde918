/* A header-only copy of NVTX 3, written from its ABI. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum nvtx_message_type {
	NVTX_ASCII = 1,
	NVTX_WIDE,
	NVTX_REGISTERED,
};

struct nvtx_event {
	uint16_t version, size;
	uint32_t category, colour_type, colour, payload_type, reserved;
	uint64_t payload;
	int32_t message_type;
	const void *message;
};

#define NVTX_EVENT(type, text)                                                       \
	(&(struct nvtx_event){ 3, sizeof(struct nvtx_event), .message_type = (type), \
			       .message = (text) })

/* In the order of their ids. */
static struct {
	void (*mark_event)(const struct nvtx_event *);
	void (*mark)(const char *);
	void (*mark_wide)(const wchar_t *);
	uint64_t (*start_event)(const struct nvtx_event *);
	uint64_t (*start)(const char *);
	uint64_t (*start_wide)(const wchar_t *);
	void (*end)(uint64_t);
	int (*push_event)(const struct nvtx_event *);
	int (*push)(const char *);
	int (*push_wide)(const wchar_t *);
	int (*pop)(void);
} nvtx;

static struct {
	void (*mark)(void *, const struct nvtx_event *);
	uint64_t (*start)(void *, const struct nvtx_event *);
	void (*end)(void *, uint64_t);
	int (*push)(void *, const struct nvtx_event *);
	int (*pop)(void *);
	void *resources_and_categories[4];
	void *(*register_string)(void *, const char *);
	void *(*register_wide)(void *, const wchar_t *);
	void *(*create)(const char *);
	void *(*create_wide)(const wchar_t *);
} nvtx_domain;

static inline int nvtx_get_table(uint32_t module, void ****table, unsigned int *size)
{
	static void **tables[2][16];
	void **functions = module == 1 ? (void **)&nvtx : (void **)&nvtx_domain;

	if (module != 1 && module != 5)
		return 0;
	*table = tables[module == 5];
	*size = 1 + (module == 1 ? sizeof(nvtx) : sizeof(nvtx_domain)) / sizeof(void *);
	for (unsigned int id = 1; id < *size; id++)
		(*table)[id] = &functions[id - 1];
	return 1;
}

static inline const void *nvtx_get_export_table(uint32_t id)
{
	static const struct {
		size_t size;
		typeof(&nvtx_get_table) get_table;
	} callbacks = { sizeof(callbacks), nvtx_get_table };

	return id == 1 ? &callbacks : NULL;
}
