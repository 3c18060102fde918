#include "hook/names.h"

#include <stdatomic.h>
#include <string.h>

#include "bpf/hook_call.h"

#define MAX_STRINGS 16384
#define TEXT_BYTES  (1 << 20)
#define OVERFLOW    "(too many names)"

/* Pages that are never reached cost nothing. */
struct name_set {
	atomic_size_t count;
	atomic_size_t text_bytes;
	struct hook_name names[MAX_STRINGS];
	struct hook_name *_Atomic slots[2 * MAX_STRINGS];
	char texts[TEXT_BYTES];
};

static struct name_set domains, strings;
static struct hook_name global_domain;
static struct hook_name overflow = { OVERFLOW, sizeof(OVERFLOW) - 1,
				     .number = HOOK_MAX_DOMAINS + 1 };

static struct hook_name *new_name(struct name_set *set, size_t limit, const char *text,
				  size_t length)
{
	size_t index = set->count++;
	size_t offset = atomic_fetch_add(&set->text_bytes, length + 1);
	struct hook_name *name;

	if (index >= limit || offset + length >= TEXT_BYTES)
		return NULL;
	name = &set->names[index];
	name->text = memcpy(&set->texts[offset], text, length);
	name->length = length;
	name->number = index + 1;
	name->rule = *domain_rule_find(name->text);
	return name;
}

static struct hook_name *intern(struct name_set *set, size_t limit, const char *text)
{
	struct hook_name *made = NULL;
	size_t length = 0, slot = 0;

	for (; length < HOOK_MAX_TEXT && text[length]; length++)
		slot = slot * 33 + text[length];
	for (slot = slot * 0x9e3779b97f4a7c15 >> 32;; slot++) {
		struct hook_name *_Atomic *place = &set->slots[slot % (2 * MAX_STRINGS)];
		struct hook_name *name = *place;

		if (!name) {
			made = made ?: new_name(set, limit, text, length);
			if (!made)
				return &overflow;
			if (atomic_compare_exchange_strong(place, &name, made))
				return made;
		}
		if (name->length == length && !memcmp(name->text, text, length))
			return name;
	}
}

struct hook_name *hook_domain_create(const char *text)
{
	/* torch_npu asks again before every event. */
	static struct hook_name *_Atomic latest;
	struct hook_name *domain = latest;

	if (!domain || !text || strcmp(domain->text, text) != 0)
		latest = domain = intern(&domains, HOOK_MAX_DOMAINS, text ?: "");
	return domain;
}

struct hook_name *hook_domain_of(const void *handle)
{
	uintptr_t offset = (uintptr_t)handle - (uintptr_t)domains.names;

	if (offset < HOOK_MAX_DOMAINS * sizeof(struct hook_name))
		return &domains.names[offset / sizeof(struct hook_name)];
	return handle == &overflow ? &overflow : &global_domain;
}

const char *hook_string_keep(const char *text)
{
	return intern(&strings, MAX_STRINGS, text ?: "")->text;
}
