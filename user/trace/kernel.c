#include "trace/kernel.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"

bool kernel_has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return syscall(SYS_capget, &header, sets) == 0 &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static bool may_load(void)
{
	return kernel_has_capability(CAP_SYS_ADMIN) || kernel_has_capability(CAP_BPF);
}

static bool may_trace(void)
{
	return kernel_has_capability(CAP_SYS_ADMIN) || kernel_has_capability(CAP_PERFMON);
}

static bool has_privileges(void)
{
	return may_load() || may_trace();
}

bool kernel_lets_open_mapped_files(void)
{
	return (kernel_has_capability(CAP_DAC_READ_SEARCH) ||
		kernel_has_capability(CAP_DAC_OVERRIDE)) &&
	       (kernel_has_capability(CAP_CHECKPOINT_RESTORE) ||
		kernel_has_capability(CAP_SYS_ADMIN));
}

static bool has_btf(void)
{
	return access(BTF_PATH, R_OK) == 0;
}

static bool can_create_map(enum bpf_map_type type, int key_size, int value_size, int entries)
{
	int fd = bpf_map_create(type, NULL, key_size, value_size, entries, NULL);

	return fd >= 0 && close(fd) == 0;
}

static bool may_call_bpf(void)
{
	return can_create_map(BPF_MAP_TYPE_ARRAY, sizeof(int), sizeof(int), 1);
}

static bool has_ring_buffer(void)
{
	return can_create_map(BPF_MAP_TYPE_RINGBUF, 0, 0, getpagesize());
}

const struct requirement kernel_requirements[] = {
	{ "privileges", has_privileges,
	  "tracing needs root: run it with sudo, or give it CAP_BPF, CAP_PERFMON and CAP_SYS_PTRACE" },
	{ "CAP_BPF", may_load, "tideline lacks CAP_BPF, which loading probes takes: grant it" },
	{ "CAP_PERFMON", may_trace, "tideline lacks CAP_PERFMON, which tracing takes: grant it" },
	{ "kernel BTF", has_btf,
	  "the kernel has no BTF at /sys/kernel/btf/vmlinux: boot one built with CONFIG_DEBUG_INFO_BTF, or in a container mount the host's /sys/kernel/btf" },
	{ "bpf() system call", may_call_bpf,
	  "the kernel refuses bpf(): run as the host's root, outside a user namespace or sandbox, with a seccomp profile that allows it" },
	{ "BPF ring buffer", has_ring_buffer,
	  "the kernel has no BPF ring buffer: boot Linux 5.10 or later" },
	{ 0 },
};

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list args)
{
	return log_is_verbose() && level != LIBBPF_DEBUG ? vfprintf(stderr, format, args) : 0;
}

int kernel_require_bpf(void)
{
	libbpf_set_print(print_libbpf);
	/* libbpf lifts the limit on locked memory where maps count against it. */
	for (const struct requirement *need = kernel_requirements; need->name; need++)
		if (!need->is_met())
			return log_error(-EPERM, "%s", need->remedy);
	return 0;
}

/* Else libbpf looks in the modules for a type that this kernel lacks, which takes CAP_SYS_ADMIN. */
const struct bpf_object_open_opts *kernel_open_options(void)
{
	static const struct bpf_object_open_opts options = { sizeof(options),
							     .btf_custom_path = BTF_PATH };

	return &options;
}

int kernel_load_failed(int err, const char *what)
{
	if (err == -EPERM)
		return log_error(
			err,
			"the kernel does not permit the %s probes: on Linux 5.10 grant CAP_SYS_RESOURCE or lift `ulimit -l`; else check /sys/kernel/security/lockdown",
			what);
	return log_error(err, "cannot load the %s probes (%s): --verbose shows the kernel's reason",
			 what, strerror(-err));
}

uint32_t kernel_pid_namespace(void)
{
	struct stat status;

	return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}
