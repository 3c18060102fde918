/* The makings of a container, without a runtime: cgroups, an image on overlayfs, namespaces. */
#pragma once

#include "tests/support/child.h"

#define CAP(name) (1ULL << CAP_##name)

/* The directory of a new cgroup that lasts for the test. controller: of v1, or NULL for v2. */
const char *cgroup_new(const char *controller, const char *name);
/* The same, in whichever version has the memory controller. */
const char *cgroup_with_memory(uint64_t limit_bytes);

/* A directory with "/app", a copy of the program, and the libraries that it needs. */
const char *image_new(const char *program);
/* A new overlay mount of it. Call enter_private_mounts() first. */
const char *image_mount(const char *image);

/* All zero is an ordinary child. */
struct sandbox {
	const char *cgroup;
	const char *root;
	bool new_pid_namespace;
	pid_t pid_namespace_of; /* joins that process's, and mounts its /proc */
	bool as_nobody;
	uint64_t capabilities; /* root keeps only these, unless 0 */
};

/* In a PID namespace, the child is a parent outside it, which passes on the exit status. */
struct child *sandbox_start(struct sandbox sandbox, const char *const *argv);
/* The program's own, as this process numbers it. It must have been heard from. */
pid_t sandbox_pid(const struct child *child);
