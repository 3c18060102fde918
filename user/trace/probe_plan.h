/* Where in one ELF file the probes go. */
#pragma once

#include "elf/elf_file.h"
#include "trace/probe_table.h"
#include "trace/python_binary.h"

struct planned_probe {
	uint64_t offset;
	uint64_t function_address;
	struct call_site site; /* all but its slot */
	bool emulated;
	bool has_return_probe;
};

struct probe_plan {
	struct planned_probe *probes; /* stb_ds array */
	uint32_t channels;	      /* a bit for each that has probes here */
	uint32_t *refused_rows; /* stb_ds array: found, but there is no safe way to their result */
	struct python_binary *python; /* NULL if the file holds no interpreter */
};

/* Without allow_return_probes, every function is treated as one that may throw. */
struct probe_plan probe_plan_make(struct elf_file *file, struct probe_table *table,
				  bool allow_return_probes);
void probe_plan_free(struct probe_plan *plan);

bool probe_plan_is_heap_code(const struct probe_plan *plan, uint64_t address);
