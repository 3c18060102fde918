/* The parts of the live view. Each adds whole lines to a page. */
#pragma once

#include "top/monitor.h"
#include "top/page.h"

/* Which rows of a table are shown. */
struct slot {
	int first;
	int count;
	int selected; /* or -1 */
};

/* state, which may be NULL, is a word such as "PAUSED". */
void tables_title(struct page *page, const struct snapshot *snapshot, const char *state);
/* These three take one line more than their rows. */
void tables_pools(struct page *page, const struct snapshot *snapshot, struct slot slot);
void tables_disks(struct page *page, const struct snapshot *snapshot, int count);
void tables_sites(struct page *page, const struct pool_row *pool, enum site_order order,
		  struct slot slot, struct monitor *monitor);
/* One line: whose sites follow, and what their figures cover. */
void tables_caption(struct page *page, const struct snapshot *snapshot,
		    const struct pool_row *pool);

/* All of them, with the first sites of each pool, for a stream. */
void tables_plain(struct page *page, const struct snapshot *snapshot, enum site_order order,
		  int sites, struct monitor *monitor);
