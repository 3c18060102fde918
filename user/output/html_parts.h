/* The parts of the page's data, for html.c. Each has a limit, so that a page stays under 10 MB. */
#pragma once

#include "analysis/summary.h"
#include "base/json.h"
#include "events/io_row.h"
#include "output/chronicle.h"

#define HTML_MAX_POOLS 32
/* The first few pools get more of everything. */
#define HTML_MAJOR_POOLS 8

/* What a site can be weighed by, in the order that the page knows. */
enum html_measure {
	MEASURE_LEAKED,
	MEASURE_LIVE,
	MEASURE_AT_PEAK,
	MEASURE_ALLOCATED,
	MEASURES
};

extern site_weight_fn *const html_measures[MEASURES];

struct html_pool {
	const struct pool_summary *summary;
	bool major;
	uint64_t totals[MEASURES];
	uint32_t *listed_stacks; /* a growable array, of the sites that the page lists */
	cJSON *json;
	cJSON *maps; /* an array within json */
};

struct html_io_row {
	const struct io_row *row;
	cJSON *json;
};

/* Arrays are growable ones. */
struct html_page {
	const struct model *model;
	struct html_pool *pools; /* the most suspect first */
	struct html_io_row *io_rows;
	cJSON *json;
};

/* The page up to where its data goes. */
extern const char html_template[];

/* Makes text printable first. */
void html_add_text(cJSON *object, const char *key, const char *text);
void html_append_u64(cJSON *array, uint64_t value);

void html_add_pools(struct html_page *page, const struct summary *summary);
void html_add_flames(const struct html_page *page);
void html_add_timelines(const struct html_page *page, const struct chronicle *chronicle);
void html_add_io(struct html_page *page);
/* Appends the address map of `state`, which is that pool as it was at time_ns. */
void html_add_map(const struct html_pool *pool, const struct pool *state, uint64_t time_ns,
		  const char *occasion);
/* Earlier address maps and latency heat maps, which take another reading of the capture. */
int html_add_history(const struct html_page *page, const char *capture_path);
