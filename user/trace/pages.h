/*
 * One process's resident anonymous memory, by the stack that first touched it: page faults add to
 * it, and munmap, madvise and brk take from it.
 */
#pragma once

#include <sys/types.h>

#include "bpf/wire.h"
#include "trace/emitter.h"

struct pages;

struct pages *pages_new(const struct emitter *emitter, uint32_t pid);
void pages_free(struct pages *pages);

/*
 * Notes what is resident already, so that a later fault there (copy on write, NUMA balancing) is
 * not taken for growth. Call it once the probes are live.
 */
void pages_note_resident(struct pages *pages, pid_t tid);
/* is_file: the fault or the new mapping lies in a file. */
void pages_apply(struct pages *pages, const struct mapping_record *record, uint32_t stack,
		 bool is_file);
/* Neighbouring pages of one stack go out as one event; this ends the run. NULL is fine. */
void pages_flush(struct pages *pages);
