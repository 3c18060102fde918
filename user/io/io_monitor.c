#include "io/io_monitor.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/stop_signals.h"
#include "target/filesystem.h"
#include "trace/kernel.h"

#define DRAIN_PERIOD_NS (20 * NS_PER_MS)
/* A longer interval is gathered in several turns, which keeps the kernel's tables small. */
#define TURN_PERIOD_NS NS_PER_SEC

struct monitor {
	const struct io_monitor_options *options;
	struct disk *disks;
	struct disk_cgroups *cgroups;
	struct io_display *display;
	struct block_probes *probes;
	struct pollfd *endings; /* the stop signals, then each chosen process that still lives */
	struct block_gaps gaps;
};

static bool overlap(const struct disk *a, const struct disk *b)
{
	return !strcmp(a->whole_name, b->whole_name) && a->first_sector < b->end_sector &&
	       b->first_sector < a->end_sector;
}

static int add_disk(struct monitor *monitor, const struct disk *disk)
{
	array_for_each(known, monitor->disks) {
		if (!overlap(known, disk))
			continue;
		if (!strcmp(known->name, disk->name))
			return 0;
		return log_error(-EINVAL,
				 "%s and %s overlap, and a request counts only once: "
				 "choose one of them",
				 known->name, disk->name);
	}
	arrput(monitor->disks, *disk);
	return 0;
}

static int find_disks(struct monitor *monitor, const char *what)
{
	struct disk *found;
	char *why_not;
	int err = disk_find(what, &found, &why_not);

	if (err)
		err = log_error(err, "%s%s", why_not,
				err == -ENODEV ? ": name a disk, or a file that is on one" : "");
	array_for_each(disk, found)
		err = err ?: add_disk(monitor, disk);
	arrfree(found);
	free(why_not);
	return err;
}

static int end_on(struct monitor *monitor, int fd)
{
	struct pollfd ending = { .fd = fd, .events = POLLIN };

	if (fd < 0)
		return fd;
	arrput(monitor->endings, ending);
	return 0;
}

static int find_process(struct monitor *monitor, uint32_t pid)
{
	char *unseen;

	if (end_on(monitor, pidfd_open(pid, 0)))
		return log_error(-ESRCH, "there is no process %u: `ps -e` lists them", pid);
	unseen = filesystem_unseen_io(pid);
	if (unseen)
		log_warning("%s", unseen);
	free(unseen);
	return 0;
}

/* Finds what the options name, so that a mistake is told before any privileges are needed. */
static int find_subjects(struct monitor *monitor, uint64_t *cgroup)
{
	const struct io_monitor_options *options = monitor->options;
	int err = end_on(monitor, stop_signals_open());

	array_for_each(what, options->disks)
		err = err ?: find_disks(monitor, *what);
	array_for_each(pid, options->pids)
		err = err ?: find_process(monitor, *pid);
	if (!err && (options->cgroup || options->grouping == BLOCK_BY_CGROUP))
		err = disk_cgroups_open(options->cgroup, &monitor->cgroups, cgroup);
	return err;
}

static int start_probes(struct monitor *monitor, uint64_t cgroup)
{
	const struct io_monitor_options *options = monitor->options;
	bool grouped = options->grouping != BLOCK_BY_DEVICE;
	/* Chosen processes' rows are theirs, and must not pass for a whole device's. */
	struct io_display_options shown = {
		.format = options->format,
		.style = options->style,
		.timestamps = options->timestamps,
		.totals = grouped || !options->pids,
		.owners = grouped || options->pids,
		.slow = options->slow_ns,
	};
	struct block_probes_options wanted = {
		.grouping = shown.totals ? options->grouping : BLOCK_BY_PROCESS,
		.by_flags = options->by_flags,
		.with_total = options->style.with_queue,
		.with_pattern = true,
		.disks = monitor->disks,
		.cgroups = monitor->cgroups,
		.cgroup = cgroup,
		.only_followed = options->pids,
		.bios_on_demand = true,
		.slow_ns = options->slow_ns,
		.on_row = io_display_add_row,
		.on_request = io_display_add_slow_request,
	};
	int err;

	wanted.context = monitor->display = io_display_new(&shown, stdout);
	err = kernel_require_bpf() ?: block_probes_open(&wanted, &monitor->probes);
	array_for_each(pid, options->pids)
		err = err ?: block_probes_follow(monitor->probes, *pid);
	return err;
}

static void announce(const struct monitor *monitor)
{
	char *names = xstrdup(monitor->disks ? "" : ", every disk");

	array_for_each(disk, monitor->disks) {
		char *longer;

		/* A multipath namespace is there once for each path. */
		if (disk > monitor->disks && !strcmp(disk[-1].name, disk->name))
			continue;
		longer = xasprintf("%s, %s", names, disk->name);
		free(names);
		names = longer;
	}
	log_info("tracing block I/O on %s; Ctrl-C ends it", names + strlen(", "));
	free(names);
}

/* Whether a stop signal has come, or the last of the chosen processes has exited. */
static bool has_ended(struct monitor *monitor)
{
	for (ptrdiff_t i = arrlen(monitor->endings) - 1; i > 0; i--) {
		if (!monitor->endings[i].revents)
			continue;
		close(monitor->endings[i].fd);
		arrdelswap(monitor->endings, i);
	}
	return monitor->endings[0].revents ||
	       (monitor->options->pids && arrlen(monitor->endings) == 1);
}

/* Returns true if it is time to stop. */
static bool wait_until(struct monitor *monitor, uint64_t deadline_ns)
{
	uint64_t longest_ns = monitor->options->slow_ns ? DRAIN_PERIOD_NS : UINT64_MAX;
	uint64_t now = clock_now_ns();

	do {
		uint64_t wait_ns = MIN(deadline_ns - MIN(now, deadline_ns), longest_ns);
		struct timespec timeout = { wait_ns / NS_PER_SEC, wait_ns % NS_PER_SEC };

		if (ppoll(monitor->endings, arrlen(monitor->endings), &timeout, NULL) > 0 &&
		    has_ended(monitor))
			return true;
		block_probes_drain(monitor->probes);
		fflush(stdout);
		now = clock_now_ns();
	} while (now < deadline_ns);
	return false;
}

/* Gathers until the deadline or a stop. *ended_ns is the last turn's time, before and after. */
static int gather_interval(struct monitor *monitor, uint64_t deadline_ns, uint64_t *ended_ns,
			   bool *stopped)
{
	int err = 0;

	while (!err && !*stopped && *ended_ns < deadline_ns) {
		bool is_near = deadline_ns - *ended_ns < TURN_PERIOD_NS * 3 / 2;

		*stopped = wait_until(monitor, is_near ? deadline_ns : *ended_ns + TURN_PERIOD_NS);
		*ended_ns = clock_now_ns();
		err = block_probes_turn(monitor->probes);
		block_probes_drain(monitor->probes);
		if (!err)
			block_probes_collect(monitor->probes, &monitor->gaps);
	}
	return err;
}

static int watch(struct monitor *monitor)
{
	const struct io_monitor_options *options = monitor->options;
	uint64_t start_ns = clock_now_ns(), now = start_ns;
	uint64_t interval_ns = options->interval_ns ?: IO_MONITOR_LONGEST_NS;
	uint64_t end_ns = start_ns + (options->duration_ns ?: IO_MONITOR_LONGEST_NS);
	bool stopped = false;

	announce(monitor);
	for (uint64_t left = options->count ?: UINT64_MAX; left && !stopped && now < end_ns;
	     left--) {
		/* On the grid, so that intervals do not drift, and a stall makes one long one. */
		uint64_t began_ns = now,
			 next_ns = now + interval_ns - (now - start_ns) % interval_ns;
		int err = gather_interval(monitor, MIN(next_ns, end_ns), &now, &stopped);

		if (err)
			return err;
		io_display_end_interval(monitor->display, now - began_ns, &monitor->gaps);
		monitor->gaps = (struct block_gaps){};
		if (fflush(stdout) || ferror(stdout))
			return -EIO; /* main() tells of it */
	}
	return 0;
}

int io_monitor_run(const struct io_monitor_options *options)
{
	struct monitor monitor = { .options = options };
	uint64_t cgroup = 0;
	int err = find_subjects(&monitor, &cgroup);

	err = err ?: start_probes(&monitor, cgroup);
	err = err ?: watch(&monitor);

	block_probes_close(monitor.probes);
	io_display_free(monitor.display);
	disk_cgroups_close(monitor.cgroups);
	array_for_each(ending, monitor.endings)
		close(ending->fd);
	arrfree(monitor.endings);
	arrfree(monitor.disks);
	return err;
}
