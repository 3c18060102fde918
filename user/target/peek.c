#include "target/peek.h"

#include <errno.h>
#include <sys/uio.h>

ssize_t peek_some(pid_t pid, uint64_t address, void *buffer, size_t size)
{
	struct iovec ours = { buffer, size }, theirs = { (void *)(uintptr_t)address, size };

	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return process_vm_readv(pid, &ours, 1, &theirs, 1, 0);
}

int peek_all(pid_t pid, uint64_t address, void *buffer, size_t size)
{
	ssize_t got = peek_some(pid, address, buffer, size);

	if (got < 0 && errno != EFAULT)
		return -errno;
	return got == (ssize_t)size ? 0 : -EPROTO;
}
