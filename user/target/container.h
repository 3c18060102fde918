/* Which processes belong to a container, a cgroup or this pod. Asks /proc, and never a runtime. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct container_filter;

/* These three log their errors. That no process matches yet is not one. */

/*
 * A container of Docker, containerd, CRI-O or Podman, by its id or the start of it. A start that
 * several running containers share is refused; one that none has stands for the first to appear.
 */
int container_filter_by_id(const char *id, struct container_filter **out);
/* A cgroup of v1 or v2 and those below it: its directory, or its path as in /proc/PID/cgroup. */
int container_filter_by_cgroup(const char *path, struct container_filter **out);
/* Every process of this PID namespace but the pod's pause process. Refused in the host's. */
int container_filter_pod(struct container_filter **out);
void container_filter_free(struct container_filter *filter); /* NULL is fine */

/*
 * Never this process, a kernel thread, or a runtime that is still setting up its container.
 * Processes move and exec, so a "no" may later become a "yes".
 */
bool container_filter_matches(const struct container_filter *filter, pid_t pid);

/* The same question, without those exceptions, of the text of a /proc/PID/cgroup. */
bool container_filter_matches_cgroups(const struct container_filter *filter, const char *cgroups);
