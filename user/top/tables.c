#include "top/tables.h"

#include <math.h>
#include <string.h>

#include "base/containers.h"
#include "output/layout.h"
#include "output/wording.h"

#define NUMBER_COLUMNS	    10
#define GROWTH_COLUMNS	    13
#define DISK_COLUMNS	    26
#define DISK_FIGURES	    5
#define MIN_SPARK_COLUMNS   10
#define MIN_PROCESS_COLUMNS 16
#define TITLE		    "tideline top  "
#define HIGH_OVERHEAD	    0.15
#define WIDE		    100
#define PLAIN_POOLS	    20
/* A level that moves by less than this share of its height is not stretched to look steep. */
#define MIN_SPARK_RANGE 0.05

/* Exact while it fits its column. */
static struct words count_text(uint64_t count)
{
	if (count < 10000000)
		return words_of("%s", units_count(count).text);
	return words_of("%.1f M", count / 1e6);
}

static struct words rate_text(double per_s)
{
	if (isnan(per_s))
		return words_of("-");
	if (per_s > 0 && per_s < 9.95)
		return words_of("%.1f", per_s);
	return count_text(llround(per_s));
}

static struct words growth_text(double bytes_per_s)
{
	return bytes_per_s > 0 ? words_of("+%s/s", units_bytes(bytes_per_s).text) : words_of("-");
}

static void add_number(struct page *page, enum style style, const char *text)
{
	page_cell(page, style, NUMBER_COLUMNS, text);
}

static void add_estimate(struct page *page, enum style style, uint64_t bytes, bool is_estimate)
{
	add_number(page, style,
		   words_of("%s%s", is_estimate ? "~" : "", units_bytes(bytes).text).text);
}

static void add_growth(struct page *page, enum style style, double bytes_per_s)
{
	page_cell(page, bytes_per_s > 0 && style != STYLE_SELECTED ? STYLE_WARNING : style,
		  GROWTH_COLUMNS, growth_text(bytes_per_s).text);
}

static void end_with(struct page *page, enum style style, const char *text)
{
	page_add(page, style, "  ");
	page_cell(page, style, page->column - page->width, text);
	page_end_line(page);
}

void tables_title(struct page *page, const struct snapshot *snapshot, const char *state)
{
	unsigned int seconds = snapshot->time_ns / NS_PER_SEC;
	struct words time =
		words_of("  %u:%02u:%02u  ", seconds / 3600, seconds / 60 % 60, seconds % 60);
	struct words overhead = words_of("overhead %.1f%%  ", 100 * snapshot->status.overhead);
	struct words lost = words_of("lost %s", count_text(snapshot->lost).text);
	int right = strlen(time.text) + strlen(overhead.text) + strlen(lost.text) +
		    (state ? strlen(state) + 2 : 0);

	if (page->width - right >= (int)strlen(TITLE) + MIN_PROCESS_COLUMNS)
		page_add(page, STYLE_STRONG, TITLE);
	page_cell(page, STYLE_PLAIN, -MAX(page->width - page->column - right, 0),
		  snapshot->process ?: words_of("%zu running", snapshot->status.processes).text);
	if (state)
		page_add(page, STYLE_WARNING, "  %s", state);
	page_add(page, STYLE_PLAIN, "%s", time.text);
	page_add(page, snapshot->status.overhead > HIGH_OVERHEAD ? STYLE_WARNING : STYLE_PLAIN,
		 "%s", overhead.text);
	page_add(page, snapshot->lost ? STYLE_WARNING : STYLE_PLAIN, "%s", lost.text);
	page_end_line(page);
}

static void add_sparkline(struct page *page, enum style style, const uint64_t *levels)
{
	static const char *const marks[][8] = {
		{ "_", ".", ",", "-", "=", "+", "*", "#" },
		{ "\u2581", "\u2582", "\u2583", "\u2584", "\u2585", "\u2586", "\u2587", "\u2588" },
	};
	ptrdiff_t first = MAX(arrlen(levels) - (page->width - page->column), 0);
	double low = INFINITY, high = 0, range;

	for (ptrdiff_t i = first; i < arrlen(levels); i++) {
		low = MIN(low, levels[i]);
		high = MAX(high, levels[i]);
	}
	range = MAX(high - low, MAX(high * MIN_SPARK_RANGE, 1));
	for (ptrdiff_t i = first; i < arrlen(levels); i++)
		page_add(page, style, "%s",
			 marks[page->unicode][lround((levels[i] - low) / range * 7)]);
}

static struct words pool_title(const struct snapshot *snapshot, const struct pool_row *pool)
{
	if (snapshot->process)
		return words_of("%s", pool->name);
	return words_of("%u %s", pool->pid, pool->name);
}

/* " (3-6 of 12)", where some rows are out of sight. */
static struct words part_text(struct slot slot, int rows)
{
	if (slot.count >= rows)
		return (struct words){ "" };
	return words_of(" (%d-%d of %d)", slot.first + 1, MIN(slot.first + slot.count, rows), rows);
}

void tables_pools(struct page *page, const struct snapshot *snapshot, struct slot slot)
{
	struct words heading = words_of("  POOL%s", part_text(slot, arrlen(snapshot->pools)).text);
	int name = strlen(heading.text), spare;
	bool reserved = false, growth;

	array_for_each(pool, snapshot->pools) {
		name = MAX(name, 2 + page_columns_of(pool_title(snapshot, pool).text));
		reserved |= pool->knows_reserved;
	}
	spare = page->width - (3 + reserved) * NUMBER_COLUMNS - 2 - MIN_SPARK_COLUMNS;
	name = MAX(MIN(name, MIN(spare, page->width / 3)), 8);
	growth = spare - name >= GROWTH_COLUMNS;

	page_cell(page, STYLE_HEADING, -name, heading.text);
	add_number(page, STYLE_HEADING, "LIVE");
	add_number(page, STYLE_HEADING, "PEAK");
	if (reserved)
		add_number(page, STYLE_HEADING, "RESERVED");
	add_number(page, STYLE_HEADING, "ALLOCS/S");
	if (growth)
		page_cell(page, STYLE_HEADING, GROWTH_COLUMNS, "GROWTH");
	end_with(page, STYLE_HEADING, "HISTORY");
	for (int i = slot.first; i < MIN(slot.first + slot.count, arrlen(snapshot->pools)); i++) {
		const struct pool_row *pool = &snapshot->pools[i];
		enum style style = i == slot.selected ? STYLE_STRONG
				   : pool->ending     ? STYLE_FAINT
						      : STYLE_PLAIN;

		page_add(page, style, "%s", i == slot.selected ? "> " : "  ");
		page_cell(page, style, 2 - name, pool_title(snapshot, pool).text);
		add_estimate(page, style, pool->live_bytes, pool->live_error);
		add_estimate(page, style, pool->peak_bytes, pool->live_error);
		if (reserved)
			add_number(page, style,
				   pool->knows_reserved ? units_bytes(pool->reserved_bytes).text
							: "-");
		add_number(page, style, rate_text(pool->allocs_per_s).text);
		if (growth)
			add_growth(page, style, pool->growth_bytes_per_s);
		page_add(page, style, "  %s", pool->ending && !snapshot->process ? "ended " : "");
		/* Each window starts from nothing, so its levels would show a saw that is not
		 * there. */
		if (pool->in_windows)
			page_add(page, STYLE_FAINT, "in windows");
		else
			add_sparkline(page, STYLE_ACCENT, pool->levels);
		page_end_line(page);
	}
}

/* A narrow page goes without the bytes, and then without the median. */
static void add_disk_line(struct page *page, enum style style, const char *name,
			  const char *const figures[DISK_FIGURES])
{
	int left_out = DISK_FIGURES - (page->width - DISK_COLUMNS) / NUMBER_COLUMNS;

	page_cell(page, style, -DISK_COLUMNS, name);
	for (int i = 0; i < DISK_FIGURES; i++)
		if (i == 0 || i > left_out)
			add_number(page, style, figures[i]);
	end_with(page, style, "");
}

void tables_disks(struct page *page, const struct snapshot *snapshot, int count)
{
	add_disk_line(page, STYLE_HEADING,
		      words_of("  DISK (host, last %d s)", SNAPSHOT_DISK_SECONDS).text,
		      (const char *[]){ "REQUESTS", "BYTES", "P50", "P99", "MAX" });
	for (int i = 0; i < MIN(count, arrlen(snapshot->disks)); i++) {
		const struct disk_row *disk = &snapshot->disks[i];
		const struct histogram *latency = &disk->device_ns;

		add_disk_line(
			page, STYLE_PLAIN,
			words_of("  %s %s", disk->name, io_op_name(disk->op)).text,
			(const char *[]){ count_text(latency->count).text,
					  units_bytes(disk->bytes).text,
					  units_duration(histogram_percentile(latency, 0.5)).text,
					  units_duration(histogram_percentile(latency, 0.99)).text,
					  units_duration(latency->max).text });
	}
}

void tables_caption(struct page *page, const struct snapshot *snapshot, const struct pool_row *pool)
{
	struct words rss = words_of("process RSS %s", units_bytes(pool->rss_bytes).text);

	page_add(page, STYLE_STRONG, "%s", pool->name);
	if (!snapshot->process)
		page_add(page, STYLE_STRONG, " of %s (pid %u)", pool->process, pool->pid);
	if (pool->live_error)
		page_add(page, STYLE_PLAIN, ", sampled, %s",
			 wording_estimate(pool->live_bytes, pool->live_error).text);
	if (pool->lost)
		page_add(page, STYLE_WARNING, ": %s lost, so these figures may be wrong",
			 layout_count_of(pool->lost, "event").text);
	else if (pool->in_windows)
		page_add(page, STYLE_WARNING,
			 ": of the last window only, to keep within --max-overhead");
	else if (pool->ending)
		page_add(page, STYLE_PLAIN, ": as it was when the process %s", pool->ending);
	else if (!pool->has_all_blocks)
		page_add(page, STYLE_FAINT, ": what was allocated since tracing began");
	if (pool->rss_bytes && page->width - page->column > (int)strlen(rss.text) + 1)
		page_cell(page, STYLE_PLAIN, page->width - page->column, rss.text);
	page_end_line(page);
}

void tables_sites(struct page *page, const struct pool_row *pool, enum site_order order,
		  struct slot slot, struct monitor *monitor)
{
	const struct site_row *sites = pool->sites[order];
	const char *arrow = page->unicode ? "\u25be" : "*";
	bool blocks = page->width >= WIDE;

	add_number(page, STYLE_HEADING, words_of("%sLIVE", order == BY_LIVE ? arrow : "").text);
	if (pool->live_error)
		add_number(page, STYLE_HEADING, "+/-");
	if (blocks)
		add_number(page, STYLE_HEADING, "BLOCKS");
	add_number(page, STYLE_HEADING, words_of("%sALLOCS/S", order == BY_RATE ? arrow : "").text);
	page_cell(page, STYLE_HEADING, GROWTH_COLUMNS,
		  words_of("%sGROWTH", order == BY_GROWTH ? arrow : "").text);
	end_with(page, STYLE_HEADING, "SITE");
	for (int i = slot.first; i < MIN(slot.first + slot.count, arrlen(sites)); i++) {
		enum style style = i == slot.selected ? STYLE_SELECTED : STYLE_PLAIN;

		add_estimate(page, style, sites[i].live_bytes, pool->live_error);
		if (pool->live_error)
			add_number(page, style, units_bytes(sites[i].live_error).text);
		if (blocks)
			add_number(page, style, count_text(sites[i].live_blocks).text);
		add_number(page, style, rate_text(sites[i].allocs_per_s).text);
		add_growth(page, style, sites[i].growth_bytes_per_s);
		end_with(page, style, monitor_label(monitor, sites[i].stack).text);
	}
}

void tables_plain(struct page *page, const struct snapshot *snapshot, enum site_order order,
		  int sites, struct monitor *monitor)
{
	tables_title(page, snapshot, NULL);
	if (snapshot->pools)
		tables_pools(page, snapshot, (struct slot){ 0, PLAIN_POOLS, -1 });
	else
		page_paragraph(page, STYLE_PLAIN,
			       "Nothing has been allocated since tracing began.");
	page_end_line(page);
	for (int i = 0; i < MIN(arrlen(snapshot->pools), PLAIN_POOLS); i++) {
		if (!snapshot->pools[i].sites[order])
			continue;
		tables_caption(page, snapshot, &snapshot->pools[i]);
		tables_sites(page, &snapshot->pools[i], order, (struct slot){ 0, sites, -1 },
			     monitor);
		page_end_line(page);
	}
	if (snapshot->disks) {
		tables_disks(page, snapshot, arrlen(snapshot->disks));
		page_end_line(page);
	}
}
