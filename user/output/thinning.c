#include "output/thinning.h"

#include <stdbool.h>
#include <string.h>

#include "base/containers.h"

#define MAX_BINS	512
#define FIRST_BIN_SHIFT 20

static void emit(struct series *series, struct series_point point)
{
	if (!arrlen(series->points) || memcmp(&arrlast(series->points), &point, sizeof(point)) != 0)
		arrput(series->points, point);
}

static void end_stretch(struct series *series)
{
	bool low_first = series->low.time_ns < series->high.time_ns;

	emit(series, low_first ? series->low : series->high);
	emit(series, low_first ? series->high : series->low);
	emit(series, series->last);
}

static void add_point(struct series *series, struct series_point point)
{
	bool same_stretch = !((point.time_ns ^ series->last.time_ns) >> series->stretch_shift);

	if (series->added && !same_stretch)
		end_stretch(series);
	if (!series->added++ || !same_stretch)
		series->low = series->high = point;
	else if (point.value < series->low.value)
		series->low = point;
	else if (point.value > series->high.value)
		series->high = point;
	series->last = point;
}

/* Leaves the last stretch open. */
static void thin(struct series *series, size_t max_points)
{
	while (arrlenu(series->points) > max_points && series->stretch_shift < 63) {
		struct series old = *series;

		end_stretch(&old);
		*series = (struct series){ .stretch_shift = old.stretch_shift + 1 };
		array_for_each(point, old.points)
			add_point(series, *point);
		arrfree(old.points);
	}
}

void series_add(struct series *series, uint64_t time_ns, uint64_t value)
{
	/* Viewers order a counter's samples by time alone. */
	if (series->added && time_ns <= series->last.time_ns)
		time_ns = series->last.time_ns + 1;
	add_point(series, (struct series_point){ time_ns, value });
	if (arrlenu(series->points) > SERIES_MAX_POINTS)
		thin(series, SERIES_MAX_POINTS * 3 / 4);
}

void series_finish(struct series *series, size_t max_points)
{
	thin(series, max_points);
	if (series->added)
		end_stretch(series);
}

uint64_t bins_width_ns(const struct bins *bins)
{
	return 1ULL << (FIRST_BIN_SHIFT + bins->merges);
}

static void add_to_bin(struct bin *bin, struct bin part)
{
	bin->count += part.count;
	bin->sum += part.sum;
	bin->longest_ns = MAX(bin->longest_ns, part.longest_ns);
}

static void merge_bins(struct bins *bins)
{
	size_t count = arrlenu(bins->bins);

	for (size_t i = 0; i < count; i++) {
		if (i % 2)
			add_to_bin(&bins->bins[i / 2], bins->bins[i]);
		else
			bins->bins[i / 2] = bins->bins[i];
	}
	arrsetlen(bins->bins, (count + 1) / 2);
	bins->merges++;
}

void bins_add(struct bins *bins, uint64_t time_ns, uint64_t amount, uint64_t duration_ns)
{
	size_t index;

	while ((index = time_ns >> (FIRST_BIN_SHIFT + bins->merges)) >= MAX_BINS)
		merge_bins(bins);
	while (arrlenu(bins->bins) <= index)
		arrput(bins->bins, (struct bin){ 0 });
	add_to_bin(&bins->bins[index], (struct bin){ 1, amount, duration_ns });
}

static int heavier_first(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)b, *(const uint64_t *)a);
}

static void *item_at(const struct sieve *sieve, size_t index)
{
	return (char *)sieve->items + index * sieve->item_size;
}

static void drop_light(struct sieve *sieve)
{
	if (sieve->count <= sieve->limit)
		return;
	qsort(sieve->items, sieve->count, sieve->item_size, heavier_first);
	sieve->too_light = *(const uint64_t *)item_at(sieve, sieve->limit);
	sieve->count = sieve->limit;
}

void sieve_offer(struct sieve *sieve, const void *item)
{
	bool dropping = sieve->offered++ > sieve->count;

	if (dropping && *(const uint64_t *)item <= sieve->too_light)
		return;
	if (sieve->count == sieve->capacity) {
		sieve->capacity = MIN(sieve->capacity * 2 + 64, sieve->limit * 2);
		sieve->items = xrealloc(sieve->items, sieve->capacity * sieve->item_size);
	}
	memcpy(item_at(sieve, sieve->count++), item, sieve->item_size);
	if (sieve->count == sieve->limit * 2)
		drop_light(sieve);
}

void sieve_finish(struct sieve *sieve, int (*compare)(const void *, const void *))
{
	drop_light(sieve);
	if (sieve->items)
		qsort(sieve->items, sieve->count, sieve->item_size, compare);
}
