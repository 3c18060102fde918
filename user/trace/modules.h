/* The ELF files that traced processes have mapped. Each is kept open, so it can be deleted. */
#pragma once

#include "target/mapping.h"
#include "trace/probe_plan.h"

enum lease {
	LEASE_NONE,
	LEASE_HELD,
	LEASE_AWAITED, /* by someone who is opening the file for writing */
	LEASE_REFUSED,
};

struct module {
	char *path;
	uint64_t modified_ns;
	struct elf_file *elf;
	int root_fd; /* of the first process that mapped it, for its debug files */
	struct probe_plan plan;
	uint32_t id; /* in the event stream; 0 until a frame lies in it */

	uint32_t users;		    /* processes that are traced, and have or had it */
	_Atomic uint32_t questions; /* that the namer has yet to answer */
	struct source_names *names; /* the namer's, while it has questions */
	uint64_t needed_ns;
	bool blocks_unmount;
	enum lease lease;
};

struct modules;

struct modules *modules_new(struct probe_table *table, bool allow_return_probes);
void modules_free(struct modules *modules);

/* -ENOENT if the file cannot be reached; -ENOEXEC if it is no ELF file for this machine. */
int modules_get(struct modules *modules, pid_t tid, int root_fd, const struct mapping *mapping,
		struct module **out);

/* Closes those that no one needs, and lets writers at the others. Call it after each poll. */
void modules_sweep(struct modules *modules);

static inline bool module_has(const struct module *module, enum channel channel)
{
	return module->plan.channels & CHANNEL_BIT(channel);
}

const char *module_name(const struct module *module);
