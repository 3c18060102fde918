#include "tests/support/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target/filesystem.h"

static const char *hierarchy_of(const char *controller)
{
	struct mount_entry *mounts = filesystem_mounts(0);
	const char *point = NULL;

	array_for_each(mount, mounts)
		if (controller
			    ? !strcmp(mount->type, "cgroup") && strstr(mount->options, controller)
			    : !strcmp(mount->type, "cgroup2"))
			point = scope_printf("%s", mount->point);
	filesystem_mounts_free(mounts);
	return point;
}

/* Its last process may take a moment to leave. */
static void remove_cgroup(void *directory)
{
	for (int tries = 0; tries < 500 && rmdir(directory) && errno == EBUSY; tries++)
		usleep(10000);
}

/* Below our own in v1, whose limits then still hold. v2 allows that only of a cgroup's root. */
const char *cgroup_new(const char *controller, const char *name)
{
	const char *point = hierarchy_of(controller), *own = "";
	char *directory;

	if (!point)
		skip_because(scope_printf("no cgroup %s is mounted", controller ? "v1" : "v2"));
	if (controller) {
		own = strstr(output_of(ARGS("cat", "/proc/self/cgroup")), controller);
		own = strchr(own, '/');
	}
	directory = scope_printf("%s%.*s/tideline-test-%d", point, (int)strcspn(own, "\n"), own,
				 getpid());
	if (!mkdir(directory, 0755))
		scope_defer(remove_cgroup, directory);
	directory = scope_printf("%s/%s", directory, name);
	assert_return_code(mkdir(directory, 0755), errno);
	scope_defer(remove_cgroup, directory);
	return directory;
}

const char *cgroup_with_memory(uint64_t limit_bytes)
{
	const char *limit = scope_printf("%lu", limit_bytes), *directory;

	if (hierarchy_of("memory")) {
		directory = cgroup_new("memory", "limited");
		file_fill(scope_printf("%s/memory.limit_in_bytes", directory), limit);
		file_fill(scope_printf("%s/memory.swappiness", directory), "0");
		return directory;
	}
	file_fill(scope_printf("%s/cgroup.subtree_control", hierarchy_of(NULL)), "+memory");
	directory = cgroup_new(NULL, "limited");
	file_fill(scope_printf("%s/../cgroup.subtree_control", directory), "+memory");
	file_fill(scope_printf("%s/memory.max", directory), limit);
	file_fill(scope_printf("%s/memory.swap.max", directory), "0");
	return directory;
}

static void copy_into(const char *image, const char *from, const char *to)
{
	output_of(ARGS("sh", "-c", "mkdir -p \"${1%/*}\" && cp -L \"$0\" \"$1\"", from,
		       scope_printf("%s/%s", image, to)));
}

static int copy_libc(struct dl_phdr_info *library, size_t size __attribute__((unused)), void *image)
{
	if (strstr(library->dlpi_name, "/libc.so") || strstr(library->dlpi_name, "/ld-"))
		copy_into(image, library->dlpi_name, library->dlpi_name);
	return 0;
}

const char *image_new(const char *program)
{
	const char *image = temp_path("image");

	copy_into(image, program, "app");
	dl_iterate_phdr(copy_libc, (void *)image);
	return image;
}

static void unmount(void *point)
{
	umount2(point, MNT_DETACH);
}

const char *image_mount(const char *image)
{
	static int count;
	const char *base = temp_path(scope_printf("overlay%d", ++count));
	char *root = scope_printf("%s/root", base);

	if (in_guest())
		output_of(ARGS("modprobe", "overlay"));
	assert_return_code(mkdir(base, 0755) ?: mount("tmpfs", base, "tmpfs", 0, NULL), errno);
	scope_defer(unmount, (void *)base);
	output_of(
		ARGS("mkdir", root, scope_printf("%s/upper", base), scope_printf("%s/work", base)));
	assert_return_code(mount("overlay", root, "overlay", 0,
				 scope_printf("lowerdir=%s,upperdir=%s/upper,workdir=%s/work",
					      image, base, base)),
			   errno);
	return root;
}

static struct sandbox wanted;

static int join_cgroup(void)
{
	int fd = open(scope_printf("%s/cgroup.procs", wanted.cgroup), O_WRONLY | O_CLOEXEC);

	return write(fd, "0", 1) == 1 ? 0 : -1;
}

/* Only a child gets into the namespace, so this returns in one. */
static int enter_pid_namespace(void)
{
	const char *path = scope_printf("/proc/%d/ns/pid", wanted.pid_namespace_of);
	int status = 0;
	pid_t pid;

	if (wanted.new_pid_namespace ? unshare(CLONE_NEWPID)
				     : setns(open(path, O_RDONLY | O_CLOEXEC), CLONE_NEWPID))
		return -1;
	pid = fork();
	if (pid <= 0)
		return pid ?: enter_private_mounts() ?: mount("proc", "/proc", "proc", 0, NULL);
	close_range(STDERR_FILENO + 1, ~0U, 0);
	waitpid(pid, &status, 0);
	_exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

static int prepare(void)
{
	if (((wanted.new_pid_namespace || wanted.pid_namespace_of) && enter_pid_namespace()) ||
	    (wanted.cgroup && join_cgroup()))
		return -1;
	if (wanted.root && (enter_private_mounts() || chdir(wanted.root) ||
			    mount(".", "/", NULL, MS_MOVE, NULL) || chroot(".")))
		return -1;
	/* Root's exec gives it what is left here. */
	for (int capability = 0; wanted.capabilities && capability < 64; capability++)
		if (!(wanted.capabilities >> capability & 1))
			prctl(PR_CAPBSET_DROP, capability);
	return wanted.as_nobody ? become_nobody() : 0;
}

struct child *sandbox_start(struct sandbox sandbox, const char *const *argv)
{
	wanted = sandbox;
	return child_start_after(prepare, argv);
}

pid_t sandbox_pid(const struct child *child)
{
	pid_t pid = child_pid(child);

	return atoi(output_of(ARGS("cat", scope_printf("/proc/%d/task/%d/children", pid, pid))))
		       ?: pid;
}
