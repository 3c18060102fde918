#include "target/hook_state.h"

#include <errno.h>
#include <string.h>

#include "base/containers.h"
#include "bpf/hook_table.h"
#include "target/peek.h"

/* Twice what the hook can make. */
#define MAX_DOMAINS 2048

struct reading {
	pid_t pid;
	struct hook_table table;
	struct hook_entry first[HOOK_CHUNK_ENTRIES], second[HOOK_CHUNK_ENTRIES];
	struct {
		uint64_t key;
		char *value;
	} * domains;
	struct hook_registration *found;
};

static int read_domain(struct reading *reading, uint64_t address, const char **name)
{
	char text[HOOK_MAX_TEXT + 1];
	ssize_t got;

	*name = hmget(reading->domains, address);
	if (*name || !address)
		return 0;
	got = peek_some(reading->pid, address, text, sizeof(text));
	if (got < 0 || !memchr(text, '\0', got) || hmlen(reading->domains) == MAX_DOMAINS)
		return -EPROTO;
	*name = xstrdup(text);
	hmput(reading->domains, address, (char *)*name);
	return 0;
}

static int read_chunk(struct reading *reading, uint32_t start, uint64_t sequence)
{
	uint64_t address = reading->table.chunks[start / HOOK_CHUNK_ENTRIES];
	size_t count = MIN(reading->table.last_index + 1 - start, HOOK_CHUNK_ENTRIES);
	size_t size = count * sizeof(struct hook_entry);
	int err = peek_all(reading->pid, address, reading->first, size)
			  ?: peek_all(reading->pid, address, reading->second, size);

	for (size_t i = 0; !err && i < count; i++) {
		const struct hook_entry *entry = &reading->first[i];
		struct hook_registration registration = {
			.is_heap = entry->kind != HOOK_ENTRY_REGION,
			.device = entry->device,
			.address = entry->address,
			.size = entry->size,
			.handle = hook_handle(entry->sequence, start + i),
			.heap = entry->heap,
			.sequence = entry->sequence,
		};

		if (!entry->sequence || entry->sequence > sequence ||
		    entry->sequence != reading->second[i].sequence)
			continue;
		if (entry->size > UINT64_MAX - entry->address)
			return -EPROTO;
		err = read_domain(reading, entry->domain, &registration.domain);
		arrput(reading->found, registration);
	}
	return err;
}

/*
 * The kernel may copy byte by byte, and so mix two values of a counter that is running. Any
 * value that it held during this call will do, and a mix that lies between its neighbours is one.
 */
static int read_sequence(pid_t pid, uint64_t table, uint64_t *sequence)
{
	for (int attempt = 0; attempt < 100; attempt++) {
		uint64_t seen[3];

		for (int i = 0; i < 3; i++) {
			int err = peek_all(pid, table + offsetof(struct hook_table, sequence),
					   &seen[i], sizeof(seen[i]));

			if (err)
				return err;
		}
		*sequence = seen[1];
		if (seen[0] <= seen[1] && seen[1] <= seen[2])
			return 0;
	}
	return -EPROTO;
}

static int read_table(struct reading *reading, uint64_t address, struct hook_snapshot *snapshot)
{
	const size_t head = offsetof(struct hook_table, chunks);
	struct hook_table *table = &reading->table;
	int err;

	/* In three steps, so that each part is at least as new as the part that leads to it. */
	err = read_sequence(reading->pid, address, &snapshot->sequence);
	if (!err)
		err = peek_all(reading->pid, address, table, head);
	if (!err)
		err = peek_all(reading->pid, address + head, table->chunks, sizeof(table->chunks));
	if (err)
		return err;
	if (table->version != HOOK_VERSION || table->last_index >> HOOK_INDEX_BITS)
		return -EPROTO;
	snapshot->unkept = table->unkept;
	snapshot->yielded = table->yielded;
	for (uint32_t start = 0; !err && table->last_index && start <= table->last_index;
	     start += HOOK_CHUNK_ENTRIES)
		err = read_chunk(reading, start, snapshot->sequence);
	err = err ?: read_sequence(reading->pid, address, &snapshot->unsettled);
	snapshot->unsettled++; /* the call in progress */
	return err;
}

static int heaps_first_then_oldest(const void *left, const void *right)
{
	const struct hook_registration *a = left, *b = right;

	return COMPARE(b->is_heap, a->is_heap) ?: COMPARE(a->sequence, b->sequence);
}

int hook_state_read(pid_t pid, uint64_t state_address, hook_visit_fn *visit, void *context,
		    struct hook_snapshot *snapshot)
{
	struct reading *reading = xcalloc(1, sizeof(*reading));
	int err;

	reading->pid = pid;
	err = read_table(reading, state_address, snapshot);
	if (err) {
		*snapshot = (struct hook_snapshot){};
	} else {
		array_sort(reading->found, heaps_first_then_oldest);
		array_for_each(registration, reading->found)
			visit(context, registration);
	}
	map_for_each(domain, reading->domains)
		free(domain->value);
	hmfree(reading->domains);
	arrfree(reading->found);
	free(reading);
	return err;
}
