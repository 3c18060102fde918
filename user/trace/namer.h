/* Names frames on a thread of its own: reading DWARF can take seconds, and the ring cannot wait. */
#pragma once

#include "trace/emitter.h"
#include "trace/modules.h"

struct namer;

int namer_start(struct namer **out);
void namer_free(struct namer *namer);

void namer_ask(struct namer *namer, uint32_t frame, struct module *module, uint64_t address);
/* Emits the names found so far. */
void namer_collect(struct namer *namer, const struct emitter *emitter, uint64_t time_ns);
/* Waits until every question is answered. */
void namer_finish(struct namer *namer);
