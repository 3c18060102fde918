/* The kernel's ways to attach a program. Each link is a descriptor; closing it detaches. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define ATTACH_TYPE_UPROBE_MULTI 48 /* BPF_TRACE_UPROBE_MULTI, of Linux 6.6 */

struct uprobe_request {
	int program_fd;
	int file_fd;
	uint64_t *offsets; /* stb_ds array */
	bool at_return;
	bool multi;
	pid_t tid; /* the main thread for uprobe_multi; any that lives for perf events */
};

/* These add to the stb_ds array *links, and return 0 or -errno without logging. */
int attach_uprobes(const struct uprobe_request *request, int **links);
/* `name` is as "sys_exit_mmap". */
int attach_syscall(int tracefs_fd, const char *name, int program_fd, int **links);

int attach_page_faults(int program_fd, int **links);
/* What to do about one of their errors. */
const char *attach_remedy(int err);

/* tracefs, mounted where only we can see it if need be. A descriptor, or -errno. */
int attach_open_tracefs(void);
extern const char attach_tracefs_advice[];

/* A uprobe program that does nothing. A descriptor, or -errno. */
int attach_load_empty_program(bool multi);

/* Whether uprobe_multi is there, with a PID filter that lets every thread through. */
bool attach_has_uprobe_multi(void);
bool attach_has_perf_uprobes(void);
/* Whether a return probe makes a system call that a target's seccomp filter can kill it for. */
bool attach_return_probes_meet_seccomp(void);
