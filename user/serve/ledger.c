#include "serve/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/invoker.h"

#define PREFIX	       "flight-"
#define SUFFIX	       ".tide"
#define ROLLING_LENGTH (sizeof(PREFIX "20270102T030405.678Z" SUFFIX) - 1)
#define BLOCK_BYTES    4096 /* what even a short file takes of a disk */

struct entry {
	char name[64];
	uint64_t inode;
	uint64_t born_ns; /* 0 where the file system does not say */
	uint64_t bytes;
};

struct ledger {
	char *directory;
	int fd;
	FILE *list;
	struct entry *finished; /* oldest first */
	uint64_t finished_bytes;
	struct entry current; /* if it has a name */
};

static bool is_aside(const struct entry *entry)
{
	return strlen(entry->name) > ROLLING_LENGTH;
}

/* Fills in the rest from the name. False unless that is a regular file. */
static bool identify(const struct ledger *ledger, struct entry *entry)
{
	struct statx status;

	if (statx(ledger->fd, entry->name, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME,
		  &status))
		return false;
	entry->inode = status.stx_ino;
	entry->born_ns = status.stx_mask & STATX_BTIME
				 ? status.stx_btime.tv_sec * NS_PER_SEC + status.stx_btime.tv_nsec
				 : 0;
	entry->bytes = status.stx_size;
	return S_ISREG(status.stx_mode);
}

/* Also brings its size up to date. */
static bool is_still_ours(const struct ledger *ledger, struct entry *entry)
{
	struct entry found = *entry;

	if (!identify(ledger, &found) || found.inode != entry->inode ||
	    found.born_ns != entry->born_ns)
		return false;
	entry->bytes = found.bytes;
	return true;
}

/* Forgets the files that someone has moved, replaced or deleted. */
static void take_stock(struct ledger *ledger)
{
	ledger->finished_bytes = 0;
	for (ptrdiff_t i = arrlen(ledger->finished) - 1; i >= 0; i--) {
		if (is_still_ours(ledger, &ledger->finished[i]))
			ledger->finished_bytes += ledger->finished[i].bytes;
		else
			arrdel(ledger->finished, i);
	}
}

static int load(struct ledger *ledger)
{
	int fd = openat(ledger->fd, LEDGER_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	struct entry entry = {};
	struct stat status;

	if (fd < 0)
		return log_errno("cannot write to --dir: '%s/" LEDGER_NAME "'", ledger->directory);
	ledger->list = xchecked(fdopen(fd, "r+"));
	if (fstat(fd, &status) || !S_ISREG(status.st_mode) || status.st_nlink != 1)
		return log_error(-EINVAL, "'%s/" LEDGER_NAME "' is not a plain file: remove it",
				 ledger->directory);
	while (arrlen(ledger->finished) <= LEDGER_MAX_FILES &&
	       fscanf(ledger->list, " %63[^/ \n] %" SCNu64 " %" SCNu64, entry.name, &entry.inode,
		      &entry.born_ns) == 3)
		if (!strncmp(entry.name, PREFIX, strlen(PREFIX)))
			arrput(ledger->finished, entry);
	take_stock(ledger);
	return 0;
}

static void print_entry(const struct entry *entry, FILE *out)
{
	if (*entry->name)
		fprintf(out, "%s %" PRIu64 " %" PRIu64 "\n", entry->name, entry->inode,
			entry->born_ns);
}

/* In place, which waits for no disk. A crash halfway can only spare some files. */
static int save(const struct ledger *ledger)
{
	rewind(ledger->list);
	array_for_each(entry, ledger->finished)
		print_entry(entry, ledger->list);
	print_entry(&ledger->current, ledger->list);
	if (fflush(ledger->list) || ftruncate(fileno(ledger->list), ftell(ledger->list)))
		return log_errno("cannot write '%s/" LEDGER_NAME "'", ledger->directory);
	return 0;
}

static int open_directory(struct ledger *ledger)
{
	bool is_new = mkdir(ledger->directory, 0700) == 0;
	uid_t uid;
	gid_t gid;

	if (!is_new && errno != EEXIST)
		return log_errno("cannot create --dir '%s'", ledger->directory);
	ledger->fd = open(ledger->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (ledger->fd < 0)
		return log_errno("cannot open --dir '%s'", ledger->directory);
	if (is_new && invoker_ids(&uid, &gid) && fchown(ledger->fd, uid, gid))
		log_debug("cannot give '%s' to user %u", ledger->directory, uid);
	if (flock(ledger->fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return log_error(-EBUSY,
				 "another `tideline serve` records into '%s': choose another --dir",
				 ledger->directory);
	return 0;
}

int ledger_open(const char *directory, struct ledger **out)
{
	struct ledger *ledger = xcalloc(1, sizeof(*ledger));
	int err;

	ledger->directory = xstrdup(directory);
	ledger->fd = -1;
	err = open_directory(ledger) ?: load(ledger);
	if (err) {
		ledger_close(ledger);
		return err;
	}
	*out = ledger;
	return 0;
}

void ledger_close(struct ledger *ledger)
{
	if (!ledger)
		return;
	if (ledger->list)
		fclose(ledger->list);
	if (ledger->fd >= 0)
		close(ledger->fd);
	arrfree(ledger->finished);
	free(ledger->directory);
	free(ledger);
}

static bool is_at_its_path(const struct ledger *ledger)
{
	struct stat named, opened;

	return !stat(ledger->directory, &named) && !fstat(ledger->fd, &opened) &&
	       named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

int ledger_follow_path(struct ledger **ledger)
{
	struct ledger *old = *ledger;
	int err;

	if (is_at_its_path(old))
		return 0;
	err = ledger_open(old->directory, ledger);
	if (!err)
		ledger_close(old);
	return err;
}

bool ledger_has_current(const struct ledger *ledger)
{
	struct entry current = ledger->current;

	return is_at_its_path(ledger) && is_still_ours(ledger, &current);
}

char *ledger_new_path(const struct ledger *ledger)
{
	for (uint64_t ms = clock_read_ns(CLOCK_REALTIME) / NS_PER_MS;; ms++) {
		time_t seconds = ms / 1000;
		struct stat status;
		char when[32], *path;
		struct tm utc;

		strftime(when, sizeof(when), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &utc));
		path = xasprintf("%s/" PREFIX "%s.%03" PRIu64 "Z" SUFFIX, ledger->directory, when,
				 ms % 1000);
		if (lstat(path, &status))
			return path;
		free(path);
	}
}

int ledger_begin(struct ledger *ledger, const char *path)
{
	int err;

	snprintf(ledger->current.name, sizeof(ledger->current.name), "%s", basename(path));
	if (!identify(ledger, &ledger->current)) {
		*ledger->current.name = '\0';
		return log_error(-ENOENT, "'%s' was moved as soon as it was created", path);
	}
	err = save(ledger);
	if (err)
		ledger_discard(ledger);
	return err;
}

static void set_aside(struct ledger *ledger, const char *reason)
{
	struct entry renamed = ledger->current;

	snprintf(renamed.name, sizeof(renamed.name), "%.*s-%.24s" SUFFIX,
		 (int)(ROLLING_LENGTH - strlen(SUFFIX)), ledger->current.name, reason);
	/* NFS has no RENAME_NOREPLACE. */
	if (!faccessat(ledger->fd, renamed.name, F_OK, AT_SYMLINK_NOFOLLOW) ||
	    renameat(ledger->fd, ledger->current.name, ledger->fd, renamed.name)) {
		log_warning("cannot set '%s/%s' aside as '%s': copy it before it is deleted",
			    ledger->directory, ledger->current.name, renamed.name);
		return;
	}
	ledger->current = renamed;
	log_info("set aside %s/%s", ledger->directory, renamed.name);
}

void ledger_finish(struct ledger *ledger, const char *reason)
{
	bool is_ours = is_still_ours(ledger, &ledger->current);
	bool has_capture = is_ours && ledger->current.bytes;

	if (reason && has_capture)
		set_aside(ledger, reason);
	else if (reason)
		log_warning("cannot set '%s/%s' aside: it is %s", ledger->directory,
			    ledger->current.name, is_ours ? "empty" : "gone");
	if (has_capture)
		arrput(ledger->finished, ledger->current);
	else
		ledger_discard(ledger);
	*ledger->current.name = '\0';
	take_stock(ledger);
	if (reason)
		save(ledger);
}

static bool delete_file(const struct ledger *ledger, struct entry entry)
{
	if (!is_still_ours(ledger, &entry) || !unlinkat(ledger->fd, entry.name, 0))
		return true;
	log_warning("cannot delete '%s/%s': %s", ledger->directory, entry.name, strerror(errno));
	return false;
}

void ledger_discard(struct ledger *ledger)
{
	delete_file(ledger, ledger->current);
	*ledger->current.name = '\0';
}

uint64_t ledger_bytes(const struct ledger *ledger)
{
	return ledger->finished_bytes;
}

static ptrdiff_t next_to_delete(const struct ledger *ledger, uint64_t aside_limit)
{
	uint64_t aside_bytes = 0, aside_files = 0;
	bool wants_aside;

	array_for_each(entry, ledger->finished) {
		aside_bytes += is_aside(entry) ? entry->bytes : 0;
		aside_files += is_aside(entry);
	}
	wants_aside = aside_bytes > aside_limit || aside_files > LEDGER_MAX_FILES / 2;
	array_for_each(entry, ledger->finished)
		if (is_aside(entry) == wants_aside)
			return entry - ledger->finished;
	return 0;
}

static bool is_over(const struct ledger *ledger, uint64_t bytes)
{
	return ledger->finished_bytes > bytes || arrlen(ledger->finished) >= LEDGER_MAX_FILES;
}

static bool delete_finished(struct ledger *ledger, ptrdiff_t index)
{
	if (!delete_file(ledger, ledger->finished[index]))
		return false;
	ledger->finished_bytes -= ledger->finished[index].bytes;
	arrdel(ledger->finished, index);
	return true;
}

bool ledger_trim(struct ledger *ledger, uint64_t bytes, uint64_t aside_bytes)
{
	if (is_over(ledger, bytes))
		take_stock(ledger);
	while (ledger->finished && is_over(ledger, bytes))
		if (!delete_finished(ledger, next_to_delete(ledger, aside_bytes)))
			return false;
	return true;
}

void ledger_shed(struct ledger *ledger, uint64_t bytes)
{
	uint64_t freed = 0;

	take_stock(ledger);
	for (ptrdiff_t i = 0; i < arrlen(ledger->finished) && freed < bytes;) {
		if (is_aside(&ledger->finished[i])) {
			i++;
			continue;
		}
		freed += MAX(ledger->finished[i].bytes, BLOCK_BYTES);
		if (!delete_finished(ledger, i))
			return;
	}
}

uint64_t ledger_free_disk_bytes(const struct ledger *ledger)
{
	struct statvfs disk;

	if (fstatvfs(ledger->fd, &disk) || !disk.f_blocks)
		return UINT64_MAX;
	return (uint64_t)disk.f_bavail * disk.f_frsize;
}
