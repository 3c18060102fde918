/* What /proc tells of a process. Nothing here logs: a process may vanish at any moment. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define PROC_NAME_SIZE 64

struct proc_info {
	pid_t pid;	 /* of the process, even if a thread was asked about */
	pid_t inner_pid; /* in its own PID namespace */
	pid_t parent_pid;
	bool is_kernel_thread;
	uint64_t start_ns; /* since boot */
	char name[PROC_NAME_SIZE];
	char command_line[4096]; /* joined by spaces, and cut to fit */
};

struct proc_rss {
	uint64_t anonymous_bytes;
	uint64_t file_bytes;
	uint64_t shared_bytes;
};

/* A whole file of text, or "" if it cannot be read. The caller frees it. */
char *proc_read_text(pid_t tid, const char *name);
int proc_read_info(pid_t pid, struct proc_info *info);
int proc_read_name(pid_t tid, char name[PROC_NAME_SIZE]);
/* Through a thread that still has the address space. */
int proc_read_rss(pid_t tid, struct proc_rss *rss);

/* The IPv4 addresses of its network namespace, between spaces. The caller frees them. */
char *proc_read_addresses(pid_t pid);

/* A new stb_ds array; empty if the process is gone. */
pid_t *proc_threads(pid_t pid);
/* The main thread if it lives, else the oldest that does, else 0. */
pid_t proc_live_thread(pid_t pid);
/* Every process, as a new stb_ds array. */
pid_t *proc_processes(void);
/* An O_PATH descriptor of the process's root directory, or -errno. */
int proc_open_root(pid_t tid);
