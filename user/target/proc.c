#include "target/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/units.h"

#define PF_KTHREAD 0x00200000

static int open_entry(pid_t tid, const char *name, int flags)
{
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/%s", tid, name);
	fd = open(path, flags | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

/* The start of the file, with a NUL after it. Returns its length or -errno. */
static ssize_t read_entry(pid_t tid, const char *name, char *text, size_t size)
{
	int fd = open_entry(tid, name, O_RDONLY);
	ssize_t length = 0, got;

	text[0] = '\0';
	if (fd < 0)
		return fd;
	while ((got = read(fd, text + length, size - 1 - length)) > 0)
		length += got;
	text[length] = '\0';
	if (got < 0)
		length = -errno;
	close(fd);
	return length;
}

char *proc_read_text(pid_t tid, const char *name)
{
	int fd = open_entry(tid, name, O_RDONLY);
	FILE *file = fd < 0 ? NULL : xchecked(fdopen(fd, "r"));
	size_t capacity = 0;
	char *text = NULL;

	if (!file || getdelim(&text, &capacity, '\0', file) < 0) {
		free(text);
		text = xstrdup("");
	}
	if (file)
		fclose(file);
	return text;
}

/* `label` starts with a newline, which the kernel keeps out of a process's name. */
static bool status_number(const char *status, const char *label, uint64_t *number)
{
	const char *line = strstr(status, label);

	if (line)
		*number = strtoull(line + strlen(label), NULL, 10);
	return line;
}

static uint64_t status_last_number(const char *status, const char *label)
{
	const char *line = strstr(status, label);
	const char *last = line ? memrchr(line, '\t', strchrnul(line + 1, '\n') - line) : NULL;

	return last ? strtoull(last, NULL, 10) : 0;
}

int proc_read_name(pid_t tid, char name[PROC_NAME_SIZE])
{
	ssize_t length = read_entry(tid, "comm", name, PROC_NAME_SIZE);

	if (length > 0)
		name[length - 1] = '\0';
	return length < 0 ? length : 0;
}

/* Whole, as a user's groups come early in it and may be thousands. */
static bool read_ids(pid_t pid, struct proc_info *info)
{
	char *status = proc_read_text(pid, "status");
	uint64_t tgid = 0, parent = 0;

	status_number(status, "\nTgid:", &tgid);
	status_number(status, "\nPPid:", &parent);
	info->pid = tgid;
	info->parent_pid = parent;
	info->inner_pid = status_last_number(status, "\nNStgid:") ?: tgid;
	free(status);
	return tgid;
}

int proc_read_info(pid_t pid, struct proc_info *info)
{
	unsigned long long start_ticks;
	char text[4096], *fields;
	unsigned int flags;
	ssize_t length;

	if (!read_ids(pid, info))
		return -ESRCH;
	read_entry(info->pid, "stat", text, sizeof(text));
	fields = strrchr(text, ')');
	if (!fields ||
	    sscanf(fields,
		   ") %*s %*s %*s %*s %*s %*s %u %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %llu",
		   &flags, &start_ticks) != 2)
		return -ESRCH;
	info->is_kernel_thread = flags & PF_KTHREAD;
	info->start_ns = start_ticks * (NS_PER_SEC / sysconf(_SC_CLK_TCK));
	length = read_entry(info->pid, "cmdline", info->command_line, sizeof(info->command_line));
	for (ssize_t i = 0; i < length - 1; i++)
		if (!info->command_line[i])
			info->command_line[i] = ' ';
	return proc_read_name(info->pid, info->name);
}

int proc_read_rss(pid_t tid, struct proc_rss *rss)
{
	uint64_t anonymous, file, shared;
	char *status = proc_read_text(tid, "status");
	bool found = status_number(status, "\nRssAnon:", &anonymous) &&
		     status_number(status, "\nRssFile:", &file) &&
		     status_number(status, "\nRssShmem:", &shared);

	free(status);
	if (!found)
		return -ESRCH;
	*rss = (struct proc_rss){ anonymous * KIB, file * KIB, shared * KIB };
	return 0;
}

char *proc_read_addresses(pid_t pid)
{
	char trie[32768], found[512] = "", address[20] = "", *rest = trie;

	/* The line after an address of this host says "/32 host LOCAL". */
	read_entry(pid, "net/fib_trie", trie, sizeof(trie));
	for (char *line; (line = strsep(&rest, "\n"));) {
		size_t used = strlen(found);
		char word[sizeof(address) + 2];

		if (sscanf(line, " |-- %19s", address) == 1 || !strstr(line, "/32 host LOCAL"))
			continue;
		snprintf(word, sizeof(word), " %s ", address);
		if (!strstr(found, word) && used + strlen(word) < sizeof(found))
			strcpy(found + used - !!used, word);
	}
	return *found ? xchecked(strndup(found + 1, strlen(found) - 2)) : xstrdup("");
}

static pid_t *numbered_entries(DIR *directory)
{
	const struct dirent *entry;
	pid_t *ids = NULL;
	uint64_t id;

	if (!directory)
		return NULL;
	while ((entry = readdir(directory)))
		if (units_parse_count(entry->d_name, &id) == 0)
			arrput(ids, id);
	closedir(directory);
	return ids;
}

pid_t *proc_threads(pid_t pid)
{
	int fd = open_entry(pid, "task", O_RDONLY | O_DIRECTORY);

	return fd < 0 ? NULL : numbered_entries(fdopendir(fd));
}

pid_t *proc_processes(void)
{
	return numbered_entries(opendir("/proc"));
}

pid_t proc_live_thread(pid_t pid)
{
	pid_t *threads, live = 0;
	struct proc_rss rss;

	if (proc_read_rss(pid, &rss) == 0)
		return pid;
	threads = proc_threads(pid);
	array_for_each(tid, threads)
		if (!live && proc_read_rss(*tid, &rss) == 0)
			live = *tid;
	arrfree(threads);
	return live;
}

int proc_open_root(pid_t tid)
{
	return open_entry(tid, "root", O_PATH | O_DIRECTORY);
}
