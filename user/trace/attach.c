#include "trace/attach.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/containers.h"

#define UPROBE_PMU_TYPE	    "/sys/bus/event_source/devices/uprobe/type"
#define UPROBE_PMU_RETURN   1
#define UPROBE_MULTI_RETURN 1
#define X86_SYS_URETPROBE   335

/* bpf_attr's link_create for uprobe_multi, which libbpf 1.1 does not know. */
struct multi_link {
	uint32_t program_fd;
	uint32_t target_fd;
	uint32_t attach_type;
	uint32_t link_flags;
	const char *path;
	const uint64_t *offsets;
	uint64_t ref_ctr_offsets;
	uint64_t cookies;
	uint32_t count;
	uint32_t flags;
	uint32_t pid;
	uint32_t padding;
};

static int create_multi_link(struct multi_link link)
{
	int fd;

	link.attach_type = ATTACH_TYPE_UPROBE_MULTI;
	fd = syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof(link));
	return fd < 0 ? -errno : fd;
}

static int keep_link(int fd, int **links)
{
	if (fd < 0)
		return fd;
	arrput(*links, fd);
	return 0;
}

/* A small number that is a file's whole content, or -errno. */
static int read_number(int directory_fd, const char *path)
{
	int fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC);
	char text[16] = "";
	int number;

	if (fd < 0)
		return -errno;
	number = read(fd, text, sizeof(text) - 1) > 0 ? (int)strtol(text, NULL, 10) : -EIO;
	close(fd);
	return number;
}

/* Never with `inherit`: the target's fork and pthread_create would fail. */
static int open_perf_link(struct perf_event_attr *attr, pid_t tid, int cpu, int program_fd)
{
	int fd, err;

	attr->size = sizeof(*attr);
	fd = syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return -errno;
	if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) == 0)
		return fd;
	err = -errno;
	close(fd);
	return err;
}

int attach_uprobes(const struct uprobe_request *request, int **links)
{
	char path[64];
	int type, err = 0;

	if (!arrlen(request->offsets))
		return 0;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", request->file_fd);
	if (request->multi) {
		struct multi_link link = {
			.program_fd = request->program_fd,
			.path = path,
			.offsets = request->offsets,
			.count = arrlen(request->offsets),
			.flags = request->at_return ? UPROBE_MULTI_RETURN : 0,
			.pid = request->tid,
		};

		return keep_link(create_multi_link(link), links);
	}
	type = read_number(AT_FDCWD, UPROBE_PMU_TYPE);
	if (type < 0)
		return type;
	array_for_each(offset, request->offsets) {
		struct perf_event_attr attr = {
			.type = type,
			.config = request->at_return ? UPROBE_PMU_RETURN : 0,
			.uprobe_path = (uintptr_t)path,
			.probe_offset = *offset,
		};

		err = err
			      ?: keep_link(open_perf_link(&attr, request->tid, -1,
							  request->program_fd),
					   links);
	}
	return err;
}

int attach_syscall(int tracefs_fd, const char *name, int program_fd, int **links)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT };
	char path[128];
	int id;

	snprintf(path, sizeof(path), "events/syscalls/%s/id", name);
	id = read_number(tracefs_fd, path);
	if (id < 0)
		return id;
	attr.config = id;
	/* The program runs on every CPU, whichever the event is on. */
	return keep_link(open_perf_link(&attr, -1, 0, program_fd), links);
}

int attach_page_faults(int program_fd, int **links)
{
	/* These two count a fault once it has been served, so not one that ends in SIGSEGV. */
	static const int kinds[] = { PERF_COUNT_SW_PAGE_FAULTS_MIN, PERF_COUNT_SW_PAGE_FAULTS_MAJ };

	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
			struct perf_event_attr attr = { PERF_TYPE_SOFTWARE, .config = kinds[i],
							.sample_period = 1,
							.sample_type = PERF_SAMPLE_ADDR };
			int err = keep_link(open_perf_link(&attr, -1, cpu, program_fd), links);

			if (err && err != -ENODEV) /* an offline CPU */
				return err;
		}
	}
	return 0;
}

const char *attach_remedy(int err)
{
	if (err == -EACCES || err == -EPERM)
		return "without uprobe_multi, probes take CAP_SYS_ADMIN";
	return err == -EMFILE ? "raise `ulimit -n`"
			      : "`tideline check` shows what this kernel allows";
}

const char attach_tracefs_advice[] = "mount tracefs at /sys/kernel/tracing, or grant CAP_SYS_ADMIN";

int attach_open_tracefs(void)
{
	int context, fd = -1;

	if (access("/sys/kernel/tracing/events", X_OK) == 0)
		return open("/sys/kernel/tracing", O_PATH | O_CLOEXEC);
	context = fsopen("tracefs", FSOPEN_CLOEXEC);
	if (context < 0)
		return -errno;
	if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
		fd = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
	if (fd < 0)
		fd = -errno;
	close(context);
	return fd;
}

int attach_load_empty_program(bool multi)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options,
		    .expected_attach_type = multi ? ATTACH_TYPE_UPROBE_MULTI : 0);
	const struct bpf_insn nothing[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_JMP | BPF_EXIT },
	};

	return bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", nothing, ARRAY_SIZE(nothing),
			     &options);
}

bool attach_has_uprobe_multi(void)
{
	int fd = attach_load_empty_program(true);
	const uint64_t offset = 0;
	struct multi_link link = { .program_fd = fd, .path = "/", .offsets = &offset, .count = 1 };
	bool works;

	if (fd < 0)
		return false;
	works = create_multi_link(link) == -EBADF;
	/* The fix of the filter (46ba0e49b642) also made a negative PID invalid. */
	link.pid = -1;
	works = works && create_multi_link(link) == -EINVAL;
	close(fd);
	return works;
}

bool attach_has_perf_uprobes(void)
{
	return read_number(AT_FDCWD, UPROBE_PMU_TYPE) >= 0;
}

#ifdef __x86_64__
static void exit_as_reached(int signal __attribute__((unused)))
{
	_exit(0);
}

/* Called from anywhere but the trampoline, that system call raises SIGILL. */
static bool reaches_uretprobe_call(bool filtered)
{
	struct sock_filter deny[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, X86_SYS_URETPROBE, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { ARRAY_SIZE(deny), deny };

	pid_t child = fork();
	int status = 1;

	if (child == 0) {
		signal(SIGILL, exit_as_reached);
		if (filtered) {
			prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
			prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
		}
		_exit(syscall(X86_SYS_URETPROBE) < 0 && (errno == ENOSYS || errno == EPERM));
	}
	return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

bool attach_return_probes_meet_seccomp(void)
{
	signal(SIGCHLD, SIG_DFL);
	return !reaches_uretprobe_call(true) && reaches_uretprobe_call(false);
}
#else
bool attach_return_probes_meet_seccomp(void)
{
	return false;
}
#endif
