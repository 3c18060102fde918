/* What the page draws over time: the pools' levels, and their processes' ranges and marks. */
#include "output/html_parts.h"

#include "base/containers.h"
#include "output/wording.h"

#define MAJOR_POINTS 1500
#define MINOR_POINTS 200
#define MAX_RANGES   3000
#define MAX_MARKS    1000
#define MAX_WINDOWS  200 /* the last ones */

/* Flat: the time and the value of each point in turn. */
static void add_series(const struct html_pool *pool, const char *key, const struct series *series)
{
	struct series thinned = { 0 };
	cJSON *list;

	if (!series->points)
		return;
	array_for_each(point, series->points)
		series_add(&thinned, point->time_ns, point->value);
	series_finish(&thinned, pool->major ? MAJOR_POINTS : MINOR_POINTS);
	list = cJSON_AddArrayToObject(cJSON_GetObjectItem(pool->json, "series"), key);
	array_for_each(point, thinned.points) {
		html_append_u64(list, point->time_ns);
		html_append_u64(list, point->value);
	}
	arrfree(thinned.points);
}

/* The stretches between its windows. */
static void add_gaps(const struct html_pool *pool, uint64_t end_ns)
{
	const struct window *windows = pool->summary->pool->family->windows;
	cJSON *list = cJSON_AddArrayToObject(pool->json, "gaps");
	size_t count = arrlenu(windows);

	for (size_t i = count - MIN(count, MAX_WINDOWS); i < count; i++) {
		if (windows[i].end_ns == WINDOW_OPEN)
			continue;
		html_append_u64(list, windows[i].end_ns);
		html_append_u64(list, i + 1 < count ? windows[i + 1].start_ns : end_ns);
	}
}

static void add_levels(const struct html_pool *html, const struct chronicle *chronicle)
{
	const struct pool *pool = html->summary->pool;
	const struct process *process = pool->family->process;
	uint64_t end_ns = model_process_end_ns(chronicle->model, process);

	cJSON_AddObjectToObject(html->json, "series");
	json_add_u64(html->json, "process_end_ns", end_ns);
	map_for_each(track, chronicle->pools) {
		if (track->key != pool)
			continue;
		add_series(html, "live", &track->live);
		add_series(html, "reserved", &track->reserved);
		add_series(html, "own_count", &track->own_count);
	}
	if (pool->is_heap || pool->family->layer == LAYER_RESIDENT)
		add_series(html, "rss", &chronicle->processes[process->index].anonymous_rss);
	add_gaps(html, end_ns);
}

static bool is_shown(const struct html_page *page, uint32_t process)
{
	array_for_each(pool, page->pools)
		if (pool->summary->pool->family->process->index == process)
			return true;
	return false;
}

static int compare_starts(const void *left, const void *right)
{
	const struct slice *a = &((const struct chronicle_slice *)left)->slice;
	const struct slice *b = &((const struct chronicle_slice *)right)->slice;

	return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(b->end_ns, a->end_ns);
}

static void add_slices(const struct html_page *page, const char *key, const struct sieve *all,
		       size_t limit)
{
	struct sieve kept = { sizeof(struct chronicle_slice), .limit = limit };
	cJSON *json = cJSON_AddObjectToObject(page->json, key);
	cJSON *list = cJSON_AddArrayToObject(json, "list");
	const struct chronicle_slice *slices = all->items;

	for (size_t i = 0; i < all->count; i++)
		if (is_shown(page, slices[i].process))
			sieve_offer(&kept, &slices[i]);
	sieve_finish(&kept, compare_starts);
	cJSON_AddBoolToObject(json, "thinned",
			      all->offered > all->count || kept.offered > kept.count);
	slices = kept.items;
	for (size_t i = 0; i < kept.count; i++) {
		const struct process *process = page->model->processes[slices[i].process];
		const struct slice *slice = &slices[i].slice;
		const char *name = names_text(&process->activity.names, slice->label.name);
		cJSON *item = json_append_object(list);

		json_add_u64(item, "process", process->index);
		json_add_u64(item, "start", slice->start_ns);
		json_add_u64(item, "end", slice->end_ns);
		html_add_text(item, "name", words_of("%.80s", name ?: "(no name)").text);
		if (slice->step)
			json_add_u64(item, "step", slice->step);
	}
	free(kept.items);
}

void html_add_timelines(const struct html_page *page, const struct chronicle *chronicle)
{
	array_for_each(pool, page->pools)
		add_levels(pool, chronicle);
	add_slices(page, "ranges", &chronicle->slices, MAX_RANGES);
	add_slices(page, "marks", &chronicle->marks, MAX_MARKS);
}
