#include "output/stack_text.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "base/containers.h"
#include "base/text.h"
#include "events/python_frames.h"

#define INNER_LINES	  12
#define NAME_SEARCH_LINES 8
#define NATIVE_LINES	  3 /* from the telling one, when Python's follow */
#define MAX_TWIN_ROWS	  20
#define OUTER_LINES	  3
#define LONG_NAME	  60
#define MAX_NAME	  100
#define MAX_ALIGNED_NAME  48

/* Patterns, each list ending with NULL. */
static const char *const startup_functions[] = {
	"_start",
	"__libc_start_*",
	"start_thread",
	"clone",
	"clone3",
	"__clone*",
	"__GI___clone*",
	"thread_start",
	"_dl_start*",
	"_dl_sysdep_start",
	"execute_native_thread_routine",
	"Py_BytesMain",
	"Py_RunMain",
	"pymain_*",
	"_PyRun_*FileObject",
	NULL,
};
static const char *const wrapper_functions[] = {
	"operator new*",
	"std::*",
	"__gnu_cxx::*",
	"c10::*",
	"at::*empty*",
	"at::*resize*",
	"at::*create_out*",
	"at::*set_output*",
	"at::TensorIteratorBase::*",
	"_PyMem_*",
	"PyMem_*",
	"_PyObject_*alloc",
	"PyObject_*alloc",
	"mstx*",
	"[xz]malloc",
	"[xz]calloc",
	"[xz]realloc",
	NULL,
};
static const char *const wrapper_places[] = {
	"*/libc.so*",	"*/libc-*.so",	 "*/ld-linux*",	    "*/libstdc++.so*",
	"*/libc++.so*", "*/libc10*.so*", "*/include/c++/*", NULL,
};

static bool matches(const char *const *patterns, const char *text)
{
	for (; text && *patterns; patterns++) {
		const char *pattern = *patterns, *rest = text;

		/* fnmatch() is slow to begin, and most texts differ at once. */
		for (; *pattern == *rest && *rest && *rest != '*' && *rest != '['; rest++)
			pattern++;
		if (*pattern == '*' || *pattern == '[' ? !fnmatch(pattern, rest, 0)
						       : *pattern == *rest)
			return true;
	}
	return false;
}

static bool is_wrapper(const struct stack_line *line)
{
	return matches(wrapper_functions, line->function) ||
	       matches(wrapper_places, line->module) || matches(wrapper_places, line->file);
}

/* The first line past the wrappers; if that has no name, the nearest one that has. */
static size_t find_telling_line(const struct stack_line *lines, size_t count)
{
	size_t first = 0;

	while (first < count && is_wrapper(&lines[first]))
		first++;
	for (size_t i = first; i < MIN(count, first + NAME_SEARCH_LINES); i++)
		if (lines[i].function && !is_wrapper(&lines[i]))
			return i;
	return first < count ? first : 0;
}

/* Without debug files, some start-up functions have no name. caller is one, or NULL. */
static bool is_startup(const struct stack_line *line, const struct stack_line *caller)
{
	if (line->function)
		return matches(startup_functions, line->function);
	return (caller && line->module && line->module == caller->module) ||
	       matches(wrapper_places, line->module);
}

static bool is_arena(const struct stack_line *line)
{
	return is_python_module(line->module) && line->function &&
	       strcmp(line->function, PYTHON_ARENA_FUNCTION) == 0;
}

static bool is_python(const struct stack_line *line)
{
	return is_python_module(line->module) && !is_arena(line);
}

/* `count` if there is none. */
static size_t find_python_line(const struct stack_line *lines, size_t count)
{
	size_t first = 0;

	while (first < count && !is_python(&lines[first]))
		first++;
	return first;
}

/* Drops the interpreter's own frames from between and around Python's. Returns the new count. */
static size_t drop_interpreter(struct stack_line *lines, size_t count)
{
	size_t kept = find_python_line(lines, count);
	const char *interpreter;

	while (kept < count && is_python(&lines[kept]))
		kept++;
	if (kept == count)
		return count;
	interpreter = lines[kept].module;
	for (size_t i = kept; i < count; i++)
		if (lines[i].module != interpreter)
			lines[kept++] = lines[i];
	return kept;
}

static size_t count_without_startup(const struct stack_line *lines)
{
	size_t all = arrlenu(lines), count = all;

	if (count > 2 && !lines[count - 1].function &&
	    matches(startup_functions, lines[count - 2].function))
		count--;
	while (count > 1 && is_startup(&lines[count - 1], count < all ? &lines[count] : NULL))
		count--;
	/* In a stripped static program, every frame would pass for one. */
	return count == 1 && !lines[0].function ? all : count;
}

static bool ends_with_operator(const char *start, const char *end)
{
	while (end > start && strchr("<>-", end[-1]))
		end--;
	return end - start >= 8 && strncmp(end - 8, "operator", 8) == 0;
}

/* Drops what is between brackets: "std::vector<>::push_back()". */
static void shorten(char *name)
{
	char *out = name;
	int depth = 0;

	if (strlen(name) <= LONG_NAME)
		return;
	for (const char *in = name; *in; in++) {
		bool bracket = depth || !ends_with_operator(name, out) || *in == '(';

		if (bracket && depth && (*in == '>' || *in == ')'))
			depth--;
		if (!depth)
			*out++ = *in;
		if (bracket && (*in == '<' || *in == '('))
			depth++;
	}
	*out = '\0';
	if (out - name > MAX_NAME)
		memcpy(name + MAX_NAME - 3, "...", 4);
}

static char *function_of(const struct stack_line *line, bool full)
{
	char *name;

	if (!line->function)
		return xasprintf("0x%" PRIx64, line->address);
	name = xstrdup(line->function);
	if (!full)
		shorten(name);
	return name;
}

static char *place_of(const struct stack_line *line, bool full)
{
	const char *path = line->file ?: line->module ?: "unknown code";

	if (is_arena(line))
		return xstrdup("holds small Python objects");
	if (!full)
		path = basename(path);
	return line->file && line->line ? xasprintf("%s:%u", path, line->line) : xstrdup(path);
}

static const char *reason_for_no_stack(uint32_t stack)
{
	return stack == STACK_INHERITED ? "(inherited: allocated before the capture)"
					: "(unattributed: no stack was recorded)";
}

/* While operators are marked, the innermost Python lines are those that mark them. */
static size_t find_python_label_line(const struct stack_line *lines, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (is_python(&lines[i]) &&
		    strcmp(lines[i].function ?: "", "__torch_dispatch__") == 0)
			return i + 1 + find_python_line(lines + i + 1, count - i - 1);
	}
	return find_python_line(lines, count);
}

/* For an inlined helper, its caller; for a Python library's line, the program's own. Else NULL. */
static char *telling_caller(const struct stack_line *lines, size_t chosen)
{
	static const char *const libraries[] = { "*/site-packages/*", "*/dist-packages/*",
						 "*/lib/python3*", "<frozen *", NULL };

	if (!is_python(&lines[chosen]))
		return lines[chosen].inlined && lines[chosen + 1].function
			       ? function_of(&lines[chosen + 1], false)
			       : NULL;
	for (size_t i = chosen; i < arrlenu(lines); i++)
		if (is_python(&lines[i]) && !matches(libraries, lines[i].file))
			return i == chosen ? NULL : place_of(&lines[i], false);
	return NULL;
}

struct stack_label stack_text_label(const struct stacks *stacks, uint32_t stack)
{
	struct stack_line *lines = stacks_lines(stacks, stack);
	struct stack_label label;
	char *function, *place, *caller;
	size_t chosen;

	if (!lines) {
		snprintf(label.text, sizeof(label.text), "%s", reason_for_no_stack(stack));
		return label;
	}
	chosen = find_python_label_line(lines, arrlenu(lines));
	if (chosen == arrlenu(lines))
		chosen = find_telling_line(lines, count_without_startup(lines));
	function = function_of(&lines[chosen], false);
	place = place_of(&lines[chosen], false);
	caller = telling_caller(lines, chosen);
	snprintf(label.text, sizeof(label.text), "%s%s (%s)%s%s",
		 chosen && is_arena(lines) ? PYTHON_ARENA_FUNCTION " for " : "", function, place,
		 caller ? " from " : "", caller ?: "");
	free(caller);
	free(function);
	free(place);
	arrfree(lines);
	return label;
}

/* A line to print, or with no function, a note of how many were left out. */
struct row {
	char *function;
	char *place;
	size_t count;
	bool inlined;
	bool is_python;
};

static bool same_place(const struct stack_line *a, const struct stack_line *b)
{
	return a->address == b->address && a->module == b->module && a->function == b->function;
}

static char *printable(char *text)
{
	char *safe = text_printable(text);

	free(text);
	return safe;
}

static struct row *rows_of(const struct stack_line *lines, size_t count, bool full)
{
	struct row *rows = NULL;

	for (size_t i = 0; i < count; i++) {
		if (!full && rows && same_place(&lines[i], &lines[i - 1]))
			arrlast(rows).count++;
		else
			arrput(rows, ((struct row){ printable(function_of(&lines[i], full)),
						    printable(place_of(&lines[i], full)), 1,
						    lines[i].inlined, is_python(&lines[i]) }));
	}
	return rows;
}

/* Puts one note in the place of rows first..end, if that saves a few lines. */
static void fold(struct row **rows, ptrdiff_t first, ptrdiff_t end)
{
	struct row note = { 0 };

	if (end - first < 3)
		return;
	for (struct row *row = *rows + first; row < *rows + end; row++) {
		note.count += row->count;
		free(row->function);
		free(row->place);
	}
	(*rows)[first] = note;
	arrdeln(*rows, first + 1, end - first - 1);
}

/* A framework can put dozens of native frames before the first Python line. */
static void fold_to_python(struct row **rows, ptrdiff_t first)
{
	for (ptrdiff_t i = 0; i < arrlen(*rows); i++) {
		if ((*rows)[i].is_python) {
			fold(rows, first, i);
			return;
		}
	}
}

static void print_rows(const struct row *rows, int indent, FILE *out)
{
	int width = 0;

	array_for_each(row, rows)
		if (row->function && strlen(row->function) <= MAX_ALIGNED_NAME)
			width = MAX(width, (int)strlen(row->function));
	array_for_each(row, rows) {
		if (!row->function) {
			fprintf(out, "%*s... %zu more frames\n", indent, "", row->count);
			continue;
		}
		fprintf(out, "%*s%-*s  %s%s", indent, "", width, row->function, row->place,
			row->inlined ? " (inlined)" : "");
		if (row->count > 1)
			fprintf(out, " (%zu times)", row->count);
		fputc('\n', out);
	}
}

void stack_text_print(const struct stacks *stacks, uint32_t stack, bool full, int indent, FILE *out)
{
	struct stack_line *lines = stacks_lines(stacks, stack);
	bool truncated = stacks_truncated(stacks, stack);
	struct row *rows;
	size_t count;

	if (!lines) {
		fprintf(out, "%*s%s\n", indent, "", reason_for_no_stack(stack));
		return;
	}
	count = full || truncated ? arrlenu(lines) : count_without_startup(lines);
	if (!full)
		count = drop_interpreter(lines, count);
	rows = rows_of(lines, count, full);
	if (!full) {
		ptrdiff_t telling = find_telling_line(lines, find_python_line(lines, count));
		bool has_repeats = arrlenu(rows) != count;

		fold_to_python(&rows, is_arena(lines) ? 1 : telling + NATIVE_LINES);
		/* Of a long way down to the allocator, the first and the last line say enough. */
		if (!has_repeats)
			fold(&rows, 1, telling - 1);
		fold(&rows, INNER_LINES, arrlen(rows) - OUTER_LINES);
	}
	print_rows(rows, indent, out);
	if (truncated)
		fprintf(out, "%*s... the stack was cut here; its outer frames are not known\n",
			indent, "");
	array_for_each(row, rows) {
		free(row->function);
		free(row->place);
	}
	arrfree(rows);
	arrfree(lines);
}

struct stack_line *stack_text_lines(const struct stacks *stacks, uint32_t stack)
{
	struct stack_line *lines = stacks_lines(stacks, stack);
	size_t count;

	if (!lines)
		return NULL;
	count = stacks_truncated(stacks, stack) ? arrlenu(lines) : count_without_startup(lines);
	stbds_header(lines)->length = drop_interpreter(lines, count);
	return lines;
}

char *stack_text_function(const struct stack_line *line)
{
	return printable(function_of(line, false));
}

char *stack_text_place(const struct stack_line *line)
{
	return printable(place_of(line, false));
}

static size_t count_common_lines(const struct stacks *stacks, const struct stack_line *lines,
				 uint32_t other_stack)
{
	struct stack_line *other = stacks_lines(stacks, other_stack);
	size_t common = 0;

	while (common < MIN(arrlenu(lines), arrlenu(other)) &&
	       same_place(&lines[common], &other[common]))
		common++;
	arrfree(other);
	return common;
}

struct stack_label stack_text_label_among(const struct stacks *stacks, const uint32_t *list,
					  size_t count, size_t index)
{
	struct stack_label label = stack_text_label(stacks, list[index]);
	struct stack_line *lines = stacks_lines(stacks, list[index]);
	size_t length = strlen(label.text), differing = 0;
	bool has_twin = false;

	/* Twins are looked for among the first rows only, so that a long list stays quick. */
	for (size_t i = 0; i < MIN(count, MAX_TWIN_ROWS); i++) {
		size_t common;

		if (i == index || strcmp(stack_text_label(stacks, list[i]).text, label.text) != 0)
			continue;
		common = count_common_lines(stacks, lines, list[i]);
		differing = MAX(differing, common);
		has_twin = true;
	}
	while (differing + 1 < arrlenu(lines) && !lines[differing].function)
		differing++;
	if (has_twin && differing < arrlenu(lines)) {
		char *function = function_of(&lines[differing], false);
		char *place = place_of(&lines[differing], false);

		snprintf(label.text + length, sizeof(label.text) - length, " via %s (%s)", function,
			 place);
		free(function);
		free(place);
	}
	arrfree(lines);
	return label;
}
