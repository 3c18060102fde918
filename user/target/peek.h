/* Reading a running process's memory. Each read sees nothing older than the one before it did. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* As read(), up to the first page that is not there. */
ssize_t peek_some(pid_t pid, uint64_t address, void *buffer, size_t size);
/* -EPROTO if not all of it is there; other errors are process_vm_readv's. */
int peek_all(pid_t pid, uint64_t address, void *buffer, size_t size);
