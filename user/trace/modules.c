#include "trace/modules.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "elf/source_names.h"
#include "elf/vdso.h"

/* A script runs the same programs again and again. */
#define IDLE_NS (5 * NS_PER_SEC)

/* With the time, as a library can be rebuilt in place between two dlopen calls. */
struct file_identity {
	uint64_t device;
	uint64_t inode;
	uint64_t modified_ns;
};

struct modules {
	struct probe_table *table;
	bool allow_return_probes;
	uint64_t root_mount;
	struct {
		struct file_identity key;
		struct module *value;
	} * by_identity;
};

static uint64_t mount_of(int fd, const char *path)
{
	struct statx status = { 0 };

	statx(fd, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &status);
	return status.stx_mnt_id;
}

struct modules *modules_new(struct probe_table *table, bool allow_return_probes)
{
	struct modules *modules = xcalloc(1, sizeof(*modules));

	modules->table = table;
	modules->allow_return_probes = allow_return_probes;
	modules->root_mount = mount_of(AT_FDCWD, "/");
	return modules;
}

static void close_module(struct module *module)
{
	source_names_close(module->names);
	probe_plan_free(&module->plan);
	elf_file_close(module->elf);
	close(module->root_fd);
	free(module->path);
	free(module);
}

/*
 * A probe goes by inode and offset, and would corrupt a file that is rewritten in place and loaded
 * again. With a lease, whoever opens the file for writing waits for a whole poll, in which the
 * probes come off wherever it was unloaded. The kernel ends the wait if we die.
 */
static void keep_lease(struct module *module)
{
	int fd = elf_file_fd(module->elf);

	if (!module->plan.probes)
		return;
	if (module->lease == LEASE_AWAITED) {
		fcntl(fd, F_SETLEASE, F_UNLCK);
		module->lease = LEASE_NONE;
	} else if (module->lease == LEASE_HELD && fcntl(fd, F_GETLEASE) != F_RDLCK) {
		module->lease = LEASE_AWAITED;
	} else if (module->lease == LEASE_NONE) {
		/* In place of SIGIO, which would end us, one that is ignored. */
		if (!fcntl(fd, F_SETSIG, SIGURG) && !fcntl(fd, F_SETLEASE, F_RDLCK))
			module->lease = LEASE_HELD;
		else if (errno != EAGAIN)
			module->lease = LEASE_REFUSED;
	}
}

void modules_sweep(struct modules *modules)
{
	uint64_t now = clock_now_ns();

	for (ptrdiff_t i = hmlen(modules->by_identity) - 1; i >= 0; i--) {
		struct file_identity identity = modules->by_identity[i].key;
		struct module *module = modules->by_identity[i].value;

		keep_lease(module);
		if (module->users || module->questions) {
			module->needed_ns = now;
		} else if (module->blocks_unmount || now - module->needed_ns > IDLE_NS) {
			(void)hmdel(modules->by_identity, identity);
			close_module(module);
		}
	}
}

void modules_free(struct modules *modules)
{
	if (!modules)
		return;
	map_for_each(entry, modules->by_identity)
		close_module(entry->value);
	hmfree(modules->by_identity);
	free(modules);
}

static struct module *open_module(struct modules *modules, int fd, int root_fd, const char *path)
{
	struct module *module;
	struct elf_file *elf;

	if (elf_file_open(fd, &elf))
		return NULL;
	module = xcalloc(1, sizeof(*module));
	module->elf = elf;
	module->path = xstrdup(path);
	module->root_fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
	module->plan = probe_plan_make(elf, modules->table, modules->allow_return_probes);
	module->blocks_unmount = mount_of(fd, "") != modules->root_mount ||
				 mount_of(root_fd, "") != modules->root_mount;
	keep_lease(module);
	return module;
}

int modules_get(struct modules *modules, pid_t tid, int root_fd, const struct mapping *mapping,
		struct module **out)
{
	int fd = mapping->inode ? mapping_open_file(tid, root_fd, mapping) : vdso_open();
	struct file_identity identity;
	struct stat status = { 0 };

	*out = NULL;
	if (fd < 0)
		return fd;
	/* Every copy of the vDSO is the same module. */
	if (mapping->inode)
		fstat(fd, &status);
	identity = (struct file_identity){ status.st_dev, status.st_ino,
					   status.st_mtim.tv_sec * NS_PER_SEC +
						   status.st_mtim.tv_nsec };
	*out = hmget(modules->by_identity, identity);
	if (!*out) {
		*out = open_module(modules, fd, root_fd, mapping->path);
		if (*out) {
			(*out)->modified_ns = identity.modified_ns;
			hmput(modules->by_identity, identity, *out);
		}
	}
	if (*out)
		(*out)->needed_ns = clock_now_ns();
	close(fd);
	return *out ? 0 : -ENOEXEC;
}

const char *module_name(const struct module *module)
{
	return basename(module->path);
}
