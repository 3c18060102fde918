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
	bool is_sampler;	      /* its one probe stands in for all on the allocator */
	bool evades_sampler;	      /* its malloc has a prefix, and is not wrapped */
};

/* Without allow_return_probes, every function is treated as one that may throw. */
struct probe_plan probe_plan_make(struct elf_file *file, struct probe_table *table,
				  bool allow_return_probes);
void probe_plan_free(struct probe_plan *plan);

bool probe_plan_is_heap_code(const struct probe_plan *plan, uint64_t address);
/* Where a variable of the file lies in a process that has the probe at probe_address, or 0. */
uint64_t probe_plan_locate(const struct elf_file *file, const struct planned_probe *probe,
			   uint64_t probe_address, const char *variable);
