/* The ELF files that traced processes have mapped. Each stays open, so it can be deleted. */
#pragma once

#include "target/mapping.h"
#include "trace/probe_plan.h"

struct module {
	char *path;
	struct elf_file *elf;
	int root_fd; /* of the first process that mapped it, for its debug files */
	struct probe_plan plan;
	uint32_t id; /* in the event stream; 0 until a frame lies in it */
};

struct modules;

struct modules *modules_new(struct probe_table *table, bool allow_return_probes);
void modules_free(struct modules *modules);

/* -ENOENT if the file cannot be reached; -ENOEXEC if it is no ELF file for this machine. */
int modules_get(struct modules *modules, pid_t tid, int root_fd, const struct mapping *mapping,
		struct module **out);

static inline bool module_has(const struct module *module, enum channel channel)
{
	return module->plan.channels & CHANNEL_BIT(channel);
}

const char *module_name(const struct module *module);
