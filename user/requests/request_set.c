#include "requests/request_set.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "requests/source.h"

#define DIGITS "0123456789"

/* clang-format off */
const struct remark_kind remark_kinds[REMARKS] = {
	[LEFT_OUT_FILE] = { "unrecognised_files", WARNING,
		"files that hold no vLLM statistics, or cannot be read" },
	[LEFT_OUT_CUT_ROW] = { "cut_rows", WARNING,
		"last rows of files that were cut short" },
	[LEFT_OUT_NO_ID] = { "rows_without_id", WARNING,
		"request rows without an id" },
	[LEFT_OUT_NO_TIME] = { "rows_without_time", WARNING,
		"request rows without any time" },
	[LEFT_OUT_REPEATED_REQUEST] = { "repeated_requests", WARNING,
		"request rows that repeat another (duplicates)" },
	[LEFT_OUT_STEP_WITHOUT_START] = { "steps_without_start", WARNING,
		"worker rows without a step_start_time" },
	[LEFT_OUT_REPEATED_STEP] = { "repeated_steps", WARNING,
		"worker rows that repeat another (duplicates)" },
	[LEFT_OUT_ODD_CELL] = { "unreadable_cells", WARNING,
		"workbook cells that are neither a step nor a wait" },
	[LEFT_OUT_FOREIGN_CELL] = { "foreign_cells", ROUTINE,
		"workbook steps that lie past their request's end, and belong to a longer id" },
	[LEFT_OUT_CELL_WITHOUT_ROW] = { "cells_without_row", WARNING,
		"workbook steps that the worker files lack (a cut file or a copied workbook?)" },
	[LEFT_OUT_FILTERED] = { "filtered", ROUTINE,
		"requests outside the filters" },
	[MARKED_ONE_TOKEN] = { "one_token", ROUTINE,
		"requests with a one-token answer, and so no TPOT" },
	[MARKED_UNFINISHED] = { "unfinished", WARNING,
		"requests that never finished (aborted?), drawn to their last known time" },
	[MARKED_NO_ENGINE_RECORD] = { "no_engine_record", WARNING,
		"requests without a scheduler record" },
	[MARKED_NO_QUEUE_TICK] = { "no_queue_tick", WARNING,
		"finished requests without an add_tick or a schedule_tick" },
	[MARKED_NO_FIRST_TOKEN] = { "no_first_token", WARNING,
		"finished requests without a prefill_done_tick" },
	[MARKED_NO_ROUTER_START] = { "no_router_start", WARNING,
		"request rows without a start_time, and so without a router slice" },
	[MARKED_NO_ROUTER_END] = { "no_router_end", WARNING,
		"requests without an end_time, drawn to their last known time" },
	[MARKED_NO_ADDRESS] = { "no_address", WARNING,
		"request rows without an address, grouped as \"unknown\"" },
	[MARKED_NO_APP_ID] = { "no_app_id", WARNING,
		"request rows without an app_id, grouped as \"unknown\"" },
	[MARKED_PREEMPTED] = { "preempted", ROUTINE,
		"requests that were scheduled again after their first token" },
	[MARKED_INCONSISTENT] = { "inconsistent", WARNING,
		"requests whose times are out of order, kept out of the latencies" },
	[MARKED_CLOCK_SKEW] = { "clock_skew", WARNING,
		"requests that the engine saw outside the router's times (clock skew?)" },
	[MARKED_STEPS_ONLY] = { "steps_only", WARNING,
		"requests with steps but no matching row or scheduler record" },
	[MARKED_NO_STEPS] = { "no_steps", WARNING,
		"scheduled requests that no worker row or workbook matches" },
	[MARKED_STEPS_ELSEWHEN] = { "steps_outside_request", WARNING,
		"requests whose steps begin outside their ticks (another run, or a wrong clock?)" },
	[MARKED_END_REBUILT] = { "end_rebuilt", WARNING,
		"steps without an end, which was rebuilt from their parts" },
	[MARKED_ESTIMATED] = { "estimated_steps", WARNING,
		"steps with estimated times, as workbooks hold none (add the worker files)" },
};
/* clang-format on */

struct request_set *request_set_new(void)
{
	struct request_set *set = xcalloc(1, sizeof(*set));

	sh_new_arena(set->interned);
	sh_new_arena(set->worker_columns);
	sh_new_arena(set->workers_by_name);
	return set;
}

void request_set_free(struct request_set *set)
{
	if (!set)
		return;
	array_for_each(request, set->requests) {
		arrfree((*request)->steps);
		free(*request);
	}
	array_for_each(instance, set->instances) {
		arrfree((*instance)->shown);
		free(*instance);
	}
	array_for_each(worker, set->workers) {
		arrfree((*worker)->steps);
		free(*worker);
	}
	array_for_each(listing, set->listings) {
		arrfree(listing->steps);
		free(listing->estimates);
	}
	for (int remark = 0; remark < REMARKS; remark++)
		free(set->remarks[remark].first);
	arrfree(set->requests);
	arrfree(set->instances);
	arrfree(set->workers);
	arrfree(set->seats);
	arrfree(set->listings);
	arrfree(set->worker_cells);
	shfree(set->worker_columns);
	hmfree(set->files);
	shfree(set->workers_by_name);
	shfree(set->interned);
	stbds_strreset(&set->copies);
	free(set);
}

const char *request_set_intern(struct request_set *set, const char *text)
{
	ptrdiff_t index = text_set_add(&set->interned, text);

	return set->interned[index].key;
}

const char *request_set_copy(struct request_set *set, const char *text)
{
	return stbds_stralloc(&set->copies, (char *)text);
}

ptrdiff_t text_set_add(struct text_set **texts, const char *text)
{
	ptrdiff_t index = shgeti(*texts, text);

	if (index >= 0)
		return index;
	shput(*texts, text, true);
	return shlen(*texts) - 1;
}

static const char *after_prefix(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

const char *request_id_turn(const char *id)
{
	const char *turn = NULL;

	for (const char *at = id; (at = strstr(at, "--")); at++) {
		if (isdigit((unsigned char)at[2]))
			turn = at;
	}
	return turn;
}

/*
 * The router's "<app_id>--<turn>" is "chatcmpl-<id>" or "cmpl-<id>-0" in the engine, and newer
 * routers put "-<role>-<8 hex digits>" and "-r<retry>" after the turn.
 */
const char *request_set_base_id(struct request_set *set, const char *id_or_key)
{
	const char *completion = after_prefix(id_or_key, "cmpl-");
	char *id = xstrdup(completion ?: after_prefix(id_or_key, "chatcmpl-") ?: id_or_key);
	char *turn = (char *)request_id_turn(id), *last_dash = strrchr(id, '-');
	const char *base_id;

	if (turn) {
		turn += 2 + strspn(turn + 2, DIGITS);
		if (*turn == '-')
			*turn = '\0';
	} else if (completion && last_dash && !last_dash[1 + strspn(last_dash + 1, DIGITS)]) {
		*last_dash = '\0';
	}
	base_id = request_set_intern(set, id);
	free(id);
	return base_id;
}

struct request *request_set_add(struct request_set *set, const char *base_id)
{
	struct request *request = xcalloc(1, sizeof(*request));

	request->id = request->key = base_id;
	for (int tick = 0; tick < TICKS; tick++)
		request->tick_us[tick] = UNKNOWN;
	request->restarted_us = request->prompt_len = request->output_len = UNKNOWN;
	arrput(set->requests, request);
	return request;
}

struct worker *request_set_worker(struct request_set *set, const char *name)
{
	const char *labelled = strcasestr(name, "pid="), *colon = strrchr(name, ':');
	const char *digits = labelled ? labelled + strlen("pid=") : colon ? colon + 1 : "";
	size_t digit_count = strspn(digits, DIGITS), ip_length = strcspn(name, " ");
	struct worker *worker;
	char *identity;
	int64_t pid;

	/* "10:30" is a time of day, and "Exported at 10:30" a title. */
	if (!labelled && (!colon || colon > name + ip_length || !memchr(name, '.', colon - name)))
		return NULL;
	if (!digit_count || digit_count > 9)
		return NULL;
	if (!labelled)
		ip_length = colon - name;
	pid = strtol(digits, NULL, 10);

	/* The process's name differs between the files of one worker. */
	identity = xasprintf("%.*s pid=%" PRId64, (int)ip_length, name, pid);
	worker = shget(set->workers_by_name, identity);
	if (!worker) {
		worker = xcalloc(1, sizeof(*worker));
		*worker = (struct worker){ .name = request_set_intern(set, identity),
					   .pid = pid,
					   .device = "",
					   .leader = worker,
					   .plain_decode_us = UNKNOWN };
		shput(set->workers_by_name, identity, worker);
		arrput(set->workers, worker);
		identity[ip_length] = '\0';
		worker->ip = request_set_intern(set, identity);
	}
	free(identity);
	return worker;
}

void request_set_remark(struct request_set *set, enum remark remark, uint64_t count,
			const char *format, ...)
{
	char place[1024];
	va_list args;

	set->remarks[remark].count += count;
	if (!count || (set->remarks[remark].first && !log_is_verbose()))
		return;
	va_start(args, format);
	vsnprintf(place, sizeof(place), format, args);
	va_end(args);
	log_debug("%s: %s", remark_kinds[remark].key, place);
	if (!set->remarks[remark].first)
		set->remarks[remark].first = xstrdup(place);
}

void request_set_log_remarks(const struct request_set *set)
{
	for (int remark = 0; remark < REMARKS; remark++) {
		if (set->remarks[remark].count && remark_kinds[remark].level == WARNING)
			log_warning("%s%s: %s; the first: %s",
				    remark < FIRST_MARKED ? "left out " : "",
				    remark_kinds[remark].text,
				    units_count(set->remarks[remark].count).text,
				    set->remarks[remark].first);
	}
}

int request_set_check_output(struct request_set *set, const char *path)
{
	struct stat status;

	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return 0;
	if (hmgeti(set->files, ((struct file_id){ status.st_dev, status.st_ino })) >= 0)
		return log_error(-EEXIST, "'%s' is one of the inputs; write somewhere else", path);
	/* `-o *.csv` takes the first of the inputs for the output. */
	if (source_is_named_as_input(path))
		return log_error(
			-EEXIST,
			"'%s' exists, and is named like a file of statistics; write somewhere else",
			path);
	return 0;
}

const char *request_status_name(enum request_status status)
{
	static const char *const names[] = {
		[REQUEST_OK] = "ok",
		[REQUEST_UNFINISHED] = "unfinished",
		[REQUEST_NO_ENGINE_RECORD] = "no_engine_record",
		[REQUEST_STEPS_ONLY] = "steps_only",
		[REQUEST_INCONSISTENT] = "inconsistent",
	};

	return names[status];
}

int64_t request_interval_us(const struct request *request, enum tick from, enum tick to)
{
	if (!known(request->tick_us[from]) || !known(request->tick_us[to]))
		return UNKNOWN;
	return MAX(request->tick_us[to] - request->tick_us[from], 0);
}

int64_t request_length_us(const struct request *request)
{
	return known_or(request_interval_us(request, TICK_SENT, TICK_ANSWERED),
			request->span.end_us - request->span.start_us);
}

static int64_t earlier(int64_t a, int64_t b)
{
	return known(a) && known(b) ? MIN(a, b) : MAX(a, b);
}

int64_t request_earliest_us(const struct request *request)
{
	int64_t start_us = request->steps ? request->steps[0].step->start_us : UNKNOWN;

	for (int tick = 0; tick < TICKS; tick++)
		start_us = earlier(start_us, request->tick_us[tick]);
	return start_us;
}

int64_t request_set_earliest_us(const struct request_set *set)
{
	int64_t start_us = UNKNOWN;

	array_for_each(request, set->requests)
		start_us = earlier(start_us, request_earliest_us(*request));
	array_for_each(worker, set->workers) {
		if ((*worker)->steps)
			start_us = earlier(start_us, (*worker)->steps[0].start_us);
	}
	return start_us;
}

int64_t request_engine_end_us(const struct request *request)
{
	int64_t end_us = request->restarted_us;

	for (int tick = TICK_ADDED; tick <= TICK_FINISHED; tick++)
		end_us = MAX(end_us, request->tick_us[tick]);
	array_for_each(served, request->steps)
		end_us = MAX(end_us, served->step->end_us);
	return end_us;
}

static struct short_name shorten(const char *prefix, const char *text, size_t kept)
{
	size_t length = strlen(text);
	struct short_name name;

	if (length > 10) {
		text += length - kept;
		while ((*text & 0xc0) == 0x80) /* the middle of a character */
			text++;
	}
	stpcpy(stpcpy(name.text, length > 10 ? prefix : ""), text);
	return name;
}

struct short_name request_short_name(const char *key)
{
	return shorten("req_", key, 8);
}

struct short_name trajectory_short_name(const char *app_id)
{
	return shorten("app_", app_id, 6);
}

static int compare_samples(const void *a, const void *b)
{
	return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

void samples_sort(int64_t *samples)
{
	array_sort(samples, compare_samples);
}

int64_t samples_percentile(const int64_t *samples, int percent)
{
	return arrlen(samples) ? samples[(arrlenu(samples) * percent - 1) / 100] : UNKNOWN;
}
