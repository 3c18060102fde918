#include "tests/support/io_watch.h"

#include <signal.h>

struct child *io_watch_start(const char *const *argv)
{
	struct child *watch = child_start(argv);

	child_await_err(watch, "tideline: tracing");
	return watch;
}

const cJSON *io_watch_lines(struct child *watch)
{
	char *text = scope_printf("[%s", child_out(child_expect(watch, 0))), *last = text;

	for (char *end = text; (end = strchr(end, '\n')); last = end)
		*end = ',';
	*last = ']';
	return parse_json(text);
}

int64_t io_lost(const cJSON *lines)
{
	const cJSON *line;
	int64_t lost = 0;

	cJSON_ArrayForEach(line, lines)
		lost += int_at(line, "lost.total");
	return lost;
}

const cJSON *io_watch_stop(struct child *watch)
{
	const cJSON *lines;

	child_signal(watch, SIGINT);
	lines = io_watch_lines(watch);
	assert_int_equal(io_lost(lines), 0);
	return lines;
}

static bool matches(const cJSON *row, const struct io_match *match)
{
	return has_text(row, "owner", match->owner ?: "all") &&
	       (!match->device || has_text(row, "device", match->device)) &&
	       (!match->op || has_text(row, "op", match->op)) &&
	       (!match->name || has_text(row, "name", match->name)) &&
	       (!match->cgroup || has_text(row, "cgroup", match->cgroup)) &&
	       (!match->flags || strstr(text_at(row, "flags"), match->flags)) &&
	       (!match->pid || int_at(row, "pid") == match->pid);
}

/* An array, which the caller frees. */
static const cJSON **matching_rows(const cJSON *lines, const struct io_match *match)
{
	const cJSON **rows = NULL, *line, *row;

	cJSON_ArrayForEach(line, lines)
		cJSON_ArrayForEach(row, json_at(line, "io"))
			if (matches(row, match))
				arrput(rows, row);
	return rows;
}

int64_t io_sum(const cJSON *lines, const char *path, struct io_match match)
{
	const cJSON **rows = matching_rows(lines, &match);
	int64_t sum = 0;

	array_for_each(row, rows)
		sum += int_at(*row, path);
	arrfree(rows);
	return sum;
}

const cJSON *io_only_row(const cJSON *lines, struct io_match match)
{
	const cJSON **rows = matching_rows(lines, &match), *row;

	if (arrlen(rows) != 1)
		fail_with("%td rows match, not one, in %s", arrlen(rows), json_shown(lines));
	row = rows[0];
	arrfree(rows);
	return row;
}
