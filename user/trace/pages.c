#include "trace/pages.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/range_map.h"
#include "base/units.h"
#include "target/mapping.h"
#include "trace/probe_table.h"

#define PAGEMAP_PRESENT (1ULL << 63)
#define PAGEMAP_FRAME	((1ULL << 55) - 1)
#define MAX_NOTED_BYTES (1024 * GIB)
#define EARLIER		UINT64_MAX /* in place of a stack: resident before we came */
#define SMALL_REGIONS	64
#define SMALL_REGION_NS (10 * NS_PER_MS)

struct pages {
	const struct emitter *emitter;
	uint32_t pid;
	int pagemap_fd;
	uint64_t page_size;
	uint64_t program_break;
	uint64_t noted_bytes;
	struct range_map *resident; /* values are stacks */
	struct range run;	    /* touched, and in neither the map nor the stream yet */
	uint32_t run_tid;
	struct range small_regions[SMALL_REGIONS]; /* lately seen not to be huge pages */
};

struct pages *pages_new(const struct emitter *emitter, uint32_t pid)
{
	struct pages *pages = xcalloc(1, sizeof(*pages));

	*pages = (struct pages){ emitter, pid, -1, getpagesize(), .resident = range_map_new() };
	return pages;
}

void pages_free(struct pages *pages)
{
	if (!pages)
		return;
	if (pages->pagemap_fd >= 0)
		close(pages->pagemap_fd);
	range_map_free(pages->resident);
	free(pages);
}

void pages_flush(struct pages *pages)
{
	struct range *run = pages ? &pages->run : NULL;

	if (!run || run->start == run->end)
		return;
	range_map_insert(pages->resident, run);
	if (run->value != EARLIER)
		emit_at(pages->emitter, run->time_ns,
			&(struct event){ EVENT_MAP, pages->pid, pages->run_tid,
					 .alloc = { channel_allocator(CHANNEL_PAGES), run->value,
						    DEVICE_HOST, .address = run->start,
						    .size = run->end - run->start } });
	*run = (struct range){ 0 };
}

/* Adds the parts of span that are not resident yet. */
static void touch(struct pages *pages, struct range span, uint32_t tid)
{
	struct range *run = &pages->run;

	if (span.start >= run->start && span.end <= run->end)
		return;
	while (span.start < span.end) {
		const struct range *next;
		struct range part = span;

		if (span.start != run->end || span.value != run->value)
			pages_flush(pages);
		next = range_map_next(pages->resident, span.start);
		if (next && next->start <= span.start) {
			span.start = next->end;
			continue;
		}
		part.end = span.start = next ? MIN(next->start, span.end) : span.end;
		if (run->start != run->end)
			part.start = run->start;
		*run = part;
		pages->run_tid = tid;
	}
}

static bool read_pagemap(const struct pages *pages, uint64_t address, uint64_t *entries,
			 size_t count)
{
	return pread(pages->pagemap_fd, entries, count * sizeof(*entries),
		     address / pages->page_size * sizeof(*entries)) ==
	       (ssize_t)(count * sizeof(*entries));
}

static void note_mapping(void *context, const struct mapping *mapping)
{
	struct pages *pages = context;
	uint64_t entries[4096], size = pages->page_size;

	if (!strcmp(mapping->path, "[heap]"))
		pages->program_break = mapping->end;
	if (!mapping->writable || mapping_is_file(mapping))
		return;
	pages->noted_bytes += mapping->end - mapping->start;
	for (uint64_t at = mapping->start;
	     at < mapping->end && pages->noted_bytes <= MAX_NOTED_BYTES;) {
		size_t count = MIN(ARRAY_SIZE(entries), (mapping->end - at) / size);

		if (!read_pagemap(pages, at, entries, count))
			return;
		for (size_t i = 0; i < count; i++, at += size)
			if (entries[i] & PAGEMAP_PRESENT)
				touch(pages, (struct range){ at, at + size, .value = EARLIER }, 0);
	}
}

void pages_note_resident(struct pages *pages, pid_t tid)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/pagemap", tid);
	pages->pagemap_fd = open(path, O_RDONLY | O_CLOEXEC);
	mapping_each(tid, note_mapping, pages);
	pages_flush(pages);
	if (pages->noted_bytes > MAX_NOTED_BYTES)
		emit_notice(
			pages->emitter, pages->pid, NOTICE_MEMORY,
			"Only the first %s of writable address space was searched for pages that were resident already; a fault on any other counts as growth.",
			units_bytes(MAX_NOTED_BYTES).text);
}

/* A fault does not say how much it brought in. A huge page has its frames in one aligned row. */
static struct range faulted_range(struct pages *pages, uint64_t address, uint64_t time_ns)
{
	uint64_t size = pages->page_size, per_huge = size / sizeof(uint64_t), first, last;
	struct range huge = { address - address % (per_huge * size), .time_ns = time_ns };
	struct range *small = &pages->small_regions[huge.start / (per_huge * size) % SMALL_REGIONS];

	huge.end = huge.start + per_huge * size;
	if (small->start != huge.start || time_ns > small->time_ns + SMALL_REGION_NS) {
		if (read_pagemap(pages, huge.start, &first, 1) && first & PAGEMAP_PRESENT &&
		    (first & PAGEMAP_FRAME) % per_huge == 0 &&
		    read_pagemap(pages, huge.end - size, &last, 1) && last == first + per_huge - 1)
			return huge;
		*small = huge;
	}
	return (struct range){ address - address % size, address - address % size + size,
			       .time_ns = time_ns };
}

static void keep_part(void *context, const struct range *part,
		      int pieces_left __attribute__((unused)))
{
	struct range **parts = context;

	arrput(*parts, *part);
}

/* Returns what was resident there, as an stb_ds array. */
static struct range *give_back(struct pages *pages, const struct mapping_record *record,
			       uint64_t start, uint64_t size)
{
	/* Another thread may have mapped and touched the range again since the call began. */
	uint64_t called_ns = record->call == MAPPING_MMAP ? record->head.time_ns : record->called_ns ?: record->head.time_ns;
	struct range span = { start, start + roundup(size, pages->page_size),
			      .time_ns = called_ns },
		     *parts = NULL;

	pages_flush(pages);
	range_map_remove(pages->resident, &span, keep_part, &parts);
	if (parts)
		emit_at(pages->emitter, record->head.time_ns,
			&(struct event){ EVENT_UNMAP, pages->pid, record->head.tid,
					 .unmap = { channel_allocator(CHANNEL_PAGES), true,
						    span.start, span.end - span.start,
						    emitter_time(pages->emitter, called_ns) } });
	return parts;
}

static void drop(struct pages *pages, const struct mapping_record *record, uint64_t start,
		 uint64_t size)
{
	struct range *parts = give_back(pages, record, start, size);

	arrfree(parts);
}

/* Pages move without a fault, and keep their stacks. */
static void remap(struct pages *pages, const struct mapping_record *record)
{
	uint64_t from = record->arguments[0],
		 old_size = roundup(record->arguments[1], pages->page_size);
	uint64_t kept = MIN(old_size, roundup(record->arguments[2], pages->page_size));
	struct range *parts;

	drop(pages, record, from + kept, old_size - kept);
	if (record->result == from)
		return;
	parts = give_back(pages, record, from, kept);
	drop(pages, record, record->result, record->arguments[2]);
	array_for_each(part, parts)
		touch(pages,
		      (struct range){ part->start - from + record->result,
				      part->end - from + record->result, part->value,
				      record->head.time_ns },
		      record->head.tid);
	arrfree(parts);
}

void pages_apply(struct pages *pages, const struct mapping_record *record, uint32_t stack,
		 bool is_file)
{
	const __u64 *arguments = record->arguments;
	uint64_t new_break = roundup(record->result, pages->page_size);
	struct range span = { 0 };

	switch (record->call) {
	case MAPPING_FAULT:
		if (!is_file)
			span = faulted_range(pages, record->result, record->head.time_ns);
		break;
	case MAPPING_MMAP:
		if (arguments[3] & MAP_FIXED)
			drop(pages, record, record->result, arguments[1]);
		/* Those pages come in without a fault. */
		if (!is_file && arguments[3] & (MAP_POPULATE | MAP_LOCKED) &&
		    arguments[2] & PROT_WRITE)
			span = (struct range){ record->result,
					       record->result +
						       roundup(arguments[1], pages->page_size),
					       .time_ns = record->head.time_ns };
		break;
	case MAPPING_MREMAP:
		remap(pages, record);
		break;
	case MAPPING_MUNMAP:
	case MAPPING_DISCARD:
		drop(pages, record, arguments[0], arguments[1]);
		break;
	case MAPPING_BRK:
		if (new_break < pages->program_break)
			drop(pages, record, new_break, pages->program_break - new_break);
		pages->program_break = new_break;
		break;
	}
	span.value = stack;
	if (span.start < span.end)
		touch(pages, span, record->head.tid);
}
