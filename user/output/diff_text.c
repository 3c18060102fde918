#include "output/diff_print.h"

#include <math.h>

#include "base/containers.h"
#include "output/layout.h"
#include "output/stack_text.h"
#include "output/wording.h"

#define BULLET "  * "

struct printer {
	const struct diff *diff;
	const char *const *titles;
	const struct report_options *options;
	size_t top;
	FILE *out;
};

static struct words name_of(const struct diff_pool *pool)
{
	return wording_pool(pool->total.entry->pool);
}

static const struct stacks *stacks_of(const struct printer *printer, const struct diff_row *row)
{
	return printer->diff->sides[row->entry_side].model->stacks;
}

static bool is_beyond_noise(const struct diff_row *row)
{
	return fabs((double)diff_live_change(row)) > row->live_error;
}

static struct words change_of(const struct diff_row *row)
{
	return words_of("%s%s%s", layout_signed_bytes(diff_live_change(row)).text,
			row->live_error ? " " : "",
			row->live_error ? wording_error(row->live_error).text : "");
}

static void tell_change(const struct printer *printer, const struct diff_pool *pool)
{
	int64_t change = diff_live_change(&pool->total);
	struct words cause = { "" };

	array_for_each(site, pool->rows[CENSUS_SITE]) {
		if (!is_beyond_noise(site) || (diff_live_change(site) > 0) != (change > 0))
			continue;
		cause = words_of(
			"; %s accounts for %s",
			stack_text_label(stacks_of(printer, site), site->entry->stack).text,
			change_of(site).text);
		break;
	}
	layout_paragraph(printer->out, BULLET, "%s %s by %s%s.", name_of(pool).text,
			 change > 0 ? "grew" : "shrank",
			 wording_estimate(fabs((double)change), pool->total.live_error).text,
			 cause.text);
}

static void print_findings(const struct printer *printer)
{
	const struct diff *diff = printer->diff;
	size_t changed = 0;

	layout_heading(printer->out, 0, "Findings");
	for (int side = 0; side < 2; side++)
		if (!model_is_complete(diff->sides[side].model))
			layout_paragraph(printer->out, BULLET, "The capture of %s is incomplete.",
					 printer->titles[side]);
	array_for_each(pool, diff->pools)
		if (is_beyond_noise(&pool->total) && changed++ < printer->top)
			tell_change(printer, pool);
	if (!changed)
		layout_paragraph(printer->out, BULLET, "Every pool holds as much as before.");
	array_for_each(pool, diff->pools) {
		if (pool->total.live_error)
			layout_paragraph(
				printer->out, BULLET,
				"%s was sampled, so its figures are estimates; a change within the +/- (a 95%% bound) may be noise, and is no finding.",
				name_of(pool).text);
		if (pool->lost)
			layout_paragraph(printer->out, BULLET,
					 "Events of %s were lost, so its change is in doubt.",
					 name_of(pool).text);
		if (pool->windowed)
			layout_paragraph(printer->out, BULLET,
					 "%s was not traced throughout, so its change is in doubt.",
					 name_of(pool).text);
	}
	if (diff->sides[DIFF_BEFORE].processes > 1 || diff->sides[DIFF_AFTER].processes > 1)
		layout_paragraph(printer->out, BULLET,
				 "Processes are added up (%u before, %u after); --pid picks one.",
				 diff->sides[DIFF_BEFORE].processes,
				 diff->sides[DIFF_AFTER].processes);
}

static void add_figures(struct grid *grid, const struct diff_row *row)
{
	const struct diff_side *before = &row->sides[DIFF_BEFORE], *after = &row->sides[DIFF_AFTER];

	grid_bytes(grid, before->live_bytes);
	grid_bytes(grid, after->live_bytes);
	grid_cell(grid, "%s", change_of(row).text);
	grid_cell(grid, "%+lld", (long long)(after->live_blocks - before->live_blocks));
	grid_cell(grid, "%s", layout_signed_bytes(diff_allocated_change(row)).text);
}

static void print_pools(const struct printer *printer)
{
	struct grid *grid = grid_new("<POOL|BEFORE|AFTER|CHANGE|+/- BLOCKS|+/- ALLOCATED|RESERVED");

	array_for_each(pool, printer->diff->pools) {
		const struct diff_side *sides = pool->total.sides;

		grid_cell(grid, "%s", name_of(pool).text);
		add_figures(grid, &pool->total);
		if (sides[0].knows_reserved && sides[1].knows_reserved)
			grid_cell(grid, "%s",
				  layout_signed_bytes((double)sides[1].reserved_bytes -
						      sides[0].reserved_bytes)
					  .text);
		else
			grid_cell(grid, "-");
	}
	if (printer->diff->pools)
		layout_heading(printer->out, 0,
			       "Live bytes, and the change in blocks and in all bytes allocated");
	grid_print(grid, 2, printer->out);
}

static void print_rest(const struct printer *printer, const struct diff_row *rows)
{
	if (arrlenu(rows) > printer->top)
		fprintf(printer->out, "    and %s\n",
			layout_count_of(arrlenu(rows) - printer->top, "smaller change").text);
}

static void print_sites(const struct printer *printer, const struct diff_pool *pool)
{
	const struct diff_row *rows = pool->rows[CENSUS_SITE];

	if (rows)
		layout_heading(printer->out, 2, "%s: by site", name_of(pool).text);
	for (size_t i = 0; i < MIN(arrlenu(rows), printer->top); i++) {
		const struct diff_side *sides = rows[i].sides;
		double more = diff_allocated_change(&rows[i]);

		fprintf(printer->out, " %4zu.  %s, from %s to %s; %+lld blocks%s\n", i + 1,
			change_of(&rows[i]).text, units_bytes(sides[0].live_bytes).text,
			units_bytes(sides[1].live_bytes).text,
			(long long)(sides[1].live_blocks - sides[0].live_blocks),
			more ? words_of("; %s %s allocated in all", units_bytes(fabs(more)).text,
					more > 0 ? "more" : "less")
					.text
			     : "");
		stack_text_print(stacks_of(printer, &rows[i]), rows[i].entry->stack,
				 printer->options->full_stacks, 10, printer->out);
	}
	print_rest(printer, rows);
}

static void print_named(const struct printer *printer, const struct diff_pool *pool,
			enum census_kind kind, const char *noun)
{
	struct grid *grid = grid_new("BEFORE|AFTER|CHANGE|+/- BLOCKS|+/- ALLOCATED|<NAME");
	const struct diff_row *rows = pool->rows[kind];

	if (rows)
		layout_heading(printer->out, 2, "%s: by %s", name_of(pool).text, noun);
	for (size_t i = 0; i < MIN(arrlenu(rows), printer->top); i++) {
		add_figures(grid, &rows[i]);
		grid_cell(grid, "%.200s", rows[i].entry->name);
	}
	grid_print(grid, 4, printer->out);
	print_rest(printer, rows);
}

void diff_print_text(const struct diff *diff, const char *const titles[2],
		     const struct report_options *options, FILE *out)
{
	const struct printer printer = { diff, titles, options, options->top ?: REPORT_DEFAULT_TOP,
					 out };

	layout_paragraph(out, "", "From the end of %s to the end of %s", titles[DIFF_BEFORE],
			 titles[DIFF_AFTER]);
	print_findings(&printer);
	print_pools(&printer);
	array_for_each(pool, diff->pools) {
		print_sites(&printer, pool);
		print_named(&printer, pool, CENSUS_OPERATOR, "operator");
		print_named(&printer, pool, CENSUS_OWNER, "owner");
	}
}
