#include "tests/support/scope.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct deferred {
	void (*undo)(void *argument);
	void *argument;
};

static struct deferred *deferred;
static size_t group_count; /* how many of them were there before the running test */
static char *folder;

static void undo_down_to(size_t count)
{
	while (arrlenu(deferred) > count) {
		struct deferred last = arrpop(deferred);

		last.undo(last.argument);
	}
}

static void undo_everything(void)
{
	undo_down_to(0);
	arrfree(deferred);
}

int scope_enter(void **state __attribute__((unused)))
{
	group_count = arrlenu(deferred);
	folder = NULL;
	return 0;
}

int scope_leave(void **state __attribute__((unused)))
{
	undo_down_to(group_count);
	folder = NULL;
	return 0;
}

void scope_defer(void (*undo)(void *argument), void *argument)
{
	if (!deferred)
		atexit(undo_everything);
	arrput(deferred, ((struct deferred){ undo, argument }));
}

char *scope_printf(const char *format, ...)
{
	va_list args;
	char *text;
	int length;

	va_start(args, format);
	length = vasprintf(&text, format, args);
	va_end(args);
	text = xchecked(length < 0 ? NULL : text);
	scope_defer(free, text);
	return text;
}

const char *build_path(const char *relative)
{
	char self[PATH_MAX];

	if (!realpath("/proc/self/exe", self))
		fail_with("cannot find this program: %s", strerror(errno));
	/* This is BUILD/tests/KIND/NAME. */
	for (int level = 0; level < 3; level++)
		*strrchr(self, '/') = '\0';
	return scope_printf("%s/%s", self, relative);
}

static int remove_entry(const char *path, const struct stat *status __attribute__((unused)),
			int type __attribute__((unused)), struct FTW *walk __attribute__((unused)))
{
	remove(path);
	return 0;
}

static void remove_folder(void *path)
{
	nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

const char *temp_path(const char *name)
{
	if (!folder) {
		folder = scope_printf("/tmp/tideline-test-XXXXXX");
		if (!mkdtemp(folder) || chmod(folder, 01777))
			fail_with("cannot make %s: %s", folder, strerror(errno));
		scope_defer(remove_folder, folder);
	}
	return scope_printf("%s/%s", folder, name);
}

char *file_contents(const char *path, size_t *size)
{
	FILE *file = fopen(path, "re");
	size_t length = 0, room = 4096;
	char *data = NULL;

	if (!file)
		fail_with("cannot read %s: %s", path, strerror(errno));
	/* Files of /proc do not know their size. */
	do {
		room *= 2;
		data = xrealloc(data, room + 1);
		length += fread(data + length, 1, room - length, file);
	} while (length == room);
	fclose(file);
	data[length] = '\0';
	scope_defer(free, data);
	if (size)
		*size = length;
	return data;
}

void file_fill(const char *path, const char *text)
{
	FILE *file = fopen(path, "we");

	if (!file || fputs(text, file) < 0 || fclose(file))
		fail_with("cannot write %s: %s", path, strerror(errno));
}

bool in_guest(void)
{
	return getenv("TEST_GUEST");
}
