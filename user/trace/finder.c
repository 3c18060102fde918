#include "trace/finder.h"

#include <errno.h>
#include <regex.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/log.h"
#include "target/container.h"
#include "target/proc.h"

#define MIN_PERIOD_NS (200 * NS_PER_MS)
#define REST_FACTOR   50

struct finder {
	struct finder_options options;
	regex_t pattern;
	struct container_filter *filter;
	pid_t *ancestors; /* sudo and our shell have the pattern on their command lines too */
	pid_t *young;	  /* children of traced processes, seen at the last look */
	uint64_t next_ns;
};

bool finder_options_given(const struct finder_options *options)
{
	return options->name || options->container || options->cgroup || options->pod;
}

static int compile(struct finder *finder, const char *pattern)
{
	int code = regcomp(&finder->pattern, pattern, REG_EXTENDED | REG_NOSUB);
	char reason[128];

	if (!code)
		return 0;
	regerror(code, &finder->pattern, reason, sizeof(reason));
	return log_error(-EINVAL, "--name takes a regular expression, as pgrep does; '%s': %s",
			 pattern, reason);
}

int finder_open(const struct finder_options *options, struct finder **out)
{
	struct finder *finder = xcalloc(1, sizeof(*finder));
	struct proc_info info = { .parent_pid = getpid() };
	int err = options->name	       ? compile(finder, options->name)
		  : options->container ? container_filter_by_id(options->container, &finder->filter)
		  : options->cgroup ? container_filter_by_cgroup(options->cgroup, &finder->filter)
				    : container_filter_pod(&finder->filter);

	if (err) {
		free(finder);
		return err;
	}
	finder->options = *options;
	while (info.parent_pid && proc_read_info(info.parent_pid, &info) == 0)
		arrput(finder->ancestors, info.pid);
	*out = finder;
	return 0;
}

void finder_close(struct finder *finder)
{
	if (!finder)
		return;
	if (finder->options.name)
		regfree(&finder->pattern);
	container_filter_free(finder->filter);
	arrfree(finder->ancestors);
	arrfree(finder->young);
	free(finder);
}

static bool contains(const pid_t *pids, pid_t wanted)
{
	array_for_each(pid, pids)
		if (*pid == wanted)
			return true;
	return false;
}

static bool matches(const struct finder *finder, pid_t pid, struct proc_info *info)
{
	if ((finder->filter && !container_filter_matches(finder->filter, pid)) ||
	    proc_read_info(pid, info) || info->is_kernel_thread)
		return false;
	if (!finder->filter && (contains(finder->ancestors, pid) ||
				regexec(&finder->pattern, info->command_line, 0, NULL, 0)))
		return false;
	return proc_live_thread(pid);
}

pid_t *finder_look(struct finder *finder, bool (*is_traced)(void *context, pid_t pid),
		   void *context)
{
	uint64_t start_ns = clock_now_ns(), start_cpu_ns;
	pid_t *all, *found = NULL, *young = NULL;
	struct proc_info info;

	if (start_ns < finder->next_ns)
		return NULL;
	start_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	all = proc_processes();
	array_for_each(pid, all) {
		if (is_traced(context, *pid) || !matches(finder, *pid, &info))
			continue;
		/* It may be a vfork child, still in its parent's memory, where probes would fire
		 * twice. */
		if (is_traced(context, info.parent_pid) && !contains(finder->young, *pid))
			arrput(young, *pid);
		else
			arrput(found, *pid);
	}
	arrfree(all);
	arrfree(finder->young);
	finder->young = young;
	finder->next_ns = start_ns +
			  MAX(MIN_PERIOD_NS, REST_FACTOR * (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) -
							    start_cpu_ns));
	return found;
}

int finder_report_none(const struct finder *finder)
{
	const struct finder_options *options = &finder->options;

	if (options->name)
		return log_error(
			-ESRCH,
			"no process has '%s' in its command line: try the pattern with `pgrep -af`",
			options->name);
	if (options->pod)
		return log_error(
			-ESRCH,
			"no other process is in this PID namespace: set shareProcessNamespace on the pod");
	return log_error(
		-ESRCH,
		"no process is in %s '%s': check it against /proc/PID/cgroup, from the host's PID namespace",
		options->container ? "container" : "cgroup", options->container ?: options->cgroup);
}
