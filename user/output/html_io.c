/* The page's block I/O: the busiest rows, each with its histogram. */
#include "output/html_parts.h"

#include "base/containers.h"
#include "output/io_text.h"
#include "output/wording.h"

#define MAX_ROWS 16

static int compare_rows(const void *left, const void *right)
{
	const struct io_row *a = *(const struct io_row *const *)left;
	const struct io_row *b = *(const struct io_row *const *)right;
	int order = COMPARE(b->owner.kind == IO_OWNER_PROCESS, a->owner.kind == IO_OWNER_PROCESS);

	order = order ?: COMPARE(b->errors > 0, a->errors > 0);
	return order ?: COMPARE(b->device_ns.sum, a->device_ns.sum);
}

static void add_row(cJSON *json, const struct io_row *row)
{
	char *label = io_text_label(row), *owner = io_text_owner(&row->owner);
	const struct histogram *latency = &row->device_ns;
	cJSON *octaves = cJSON_AddArrayToObject(json, "octaves");
	uint64_t counts[64];

	json_add_text(json, "label", label);
	json_add_text(json, "owner", owner);
	cJSON_AddBoolToObject(json, "traced", row->owner.kind == IO_OWNER_PROCESS);
	json_add_u64(json, "count", latency->count);
	json_add_u64(json, "bytes", row->bytes);
	json_add_u64(json, "errors", row->errors);
	if (latency->count) {
		json_add_u64(json, "p50_ns", histogram_percentile(latency, 0.5));
		json_add_u64(json, "p99_ns", histogram_percentile(latency, 0.99));
		json_add_u64(json, "max_ns", latency->max);
	}
	if (row->queue_ns.count)
		json_add_u64(json, "queue_p99_ns", histogram_percentile(&row->queue_ns, 0.99));
	histogram_count_octaves(latency, counts);
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		html_append_u64(octaves, counts[i]);
	free(owner);
	free(label);
}

void html_add_io(struct html_page *page)
{
	const struct io_row **rows = io_stats_rows(page->model->io);
	struct loss_counts lost = model_io_losses(page->model);
	cJSON *list = cJSON_AddArrayToObject(page->json, "io");

	json_add_u64(page->json, "io_row_count", arrlenu(rows));
	if (loss_counts_of_events(&lost))
		json_add_text(page->json, "io_losses", wording_losses(&lost).text);
	array_sort(rows, compare_rows);
	for (size_t i = 0; i < MIN(arrlenu(rows), MAX_ROWS); i++) {
		arrput(page->io_rows, ((struct html_io_row){ rows[i], json_append_object(list) }));
		add_row(arrlast(page->io_rows).json, rows[i]);
	}
	arrfree(rows);
}
