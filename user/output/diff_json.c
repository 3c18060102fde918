#include "output/diff_print.h"

#include "base/containers.h"
#include "output/report_json.h"
#include "output/stack_json.h"

#define SCHEMA 1

static const char *const side_keys[2] = { "before", "after" };

struct printer {
	struct stack_json *stacks[2];
	size_t top;
	FILE *out;
};

static void add_figures(cJSON *object, const struct diff_row *row)
{
	const struct diff_side *sides = row->sides;

	json_add_i64(object, "delta_bytes", diff_live_change(row));
	json_add_u64(object, "delta_bytes_error", row->live_error);
	json_add_i64(object, "delta_blocks", sides[1].live_blocks - sides[0].live_blocks);
	json_add_i64(object, "delta_allocated_bytes", diff_allocated_change(row));
	for (int i = 0; i < 2; i++) {
		cJSON *side = cJSON_AddObjectToObject(object, side_keys[i]);

		json_add_u64(side, "live_bytes", sides[i].live_bytes);
		json_add_u64(side, "live_blocks", sides[i].live_blocks);
		json_add_u64(side, "allocs", sides[i].allocs);
		json_add_u64(side, "allocated_bytes", sides[i].allocated_bytes);
		if (row->entry->kind != CENSUS_POOL)
			continue;
		json_add_u64_if(side, "reserved_bytes", sides[i].knows_reserved,
				sides[i].reserved_bytes);
		cJSON_AddBoolToObject(side, "present", sides[i].present);
	}
}

static void print_rows(const struct printer *printer, const char *key, const struct diff_row *rows)
{
	fprintf(printer->out, ",\"%s\":[", key);
	for (size_t i = 0; i < MIN(arrlenu(rows), printer->top); i++) {
		const struct census_entry *entry = rows[i].entry;
		cJSON *object = xchecked(cJSON_CreateObject());

		fputs(i ? "," : "", printer->out);
		if (entry->name)
			json_add_text(object, "name", entry->name);
		add_figures(object, &rows[i]);
		if (entry->kind == CENSUS_SITE)
			stack_json_print_open(printer->stacks[rows[i].entry_side], object,
					      entry->stack, printer->out);
		else
			json_print_open(object, printer->out);
		fputc('}', printer->out);
	}
	fputc(']', printer->out);
}

static void print_pool(const struct printer *printer, const struct diff_pool *pool)
{
	const struct pool *example = pool->total.entry->pool;
	cJSON *object = xchecked(cJSON_CreateObject());

	json_add_text(object, "name", example->family->name);
	json_add_u64_if(object, "device", example->device >= 0, example->device);
	cJSON_AddBoolToObject(object, "in_doubt", pool->lost || pool->windowed);
	json_add_u64_if(object, "sample_bytes", pool->sample_period, pool->sample_period);
	add_figures(object, &pool->total);
	json_print_open(object, printer->out);
	print_rows(printer, "sites", pool->rows[CENSUS_SITE]);
	print_rows(printer, "operators", pool->rows[CENSUS_OPERATOR]);
	print_rows(printer, "owners", pool->rows[CENSUS_OWNER]);
	fputc('}', printer->out);
}

void diff_print_json(const struct diff *diff, const char *const titles[2],
		     const struct report_options *options, FILE *out)
{
	struct printer printer = { .top = options->top ?: SIZE_MAX, .out = out };
	cJSON *root = xchecked(cJSON_CreateObject());

	json_add_u64(root, "schema", SCHEMA);
	for (int i = 0; i < 2; i++) {
		const struct census *census = &diff->sides[i];
		cJSON *side = cJSON_AddObjectToObject(root, side_keys[i]);

		json_add_text(side, "title", titles[i]);
		json_add_u64_if(side, "step", census->step, census->step);
		json_add_u64(side, "processes", census->processes);
		cJSON_AddBoolToObject(side, "complete", model_is_complete(census->model));
		report_json_add_losses(side, &census->model->lost);
		printer.stacks[i] = stack_json_new(census->model->stacks);
	}
	json_print_open(root, out);
	fputs(",\"pools\":[", out);
	array_for_each(pool, diff->pools) {
		fputs(pool == diff->pools ? "" : ",", out);
		print_pool(&printer, pool);
	}
	fputs("]}\n", out);
	stack_json_free(printer.stacks[0]);
	stack_json_free(printer.stacks[1]);
}
