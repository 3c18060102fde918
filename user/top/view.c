#include "top/view.h"

#include <string.h>

#include "base/containers.h"
#include "base/out_file.h"
#include "output/layout.h"
#include "output/wording.h"

#define MIN_WIDTH  60
#define MIN_HEIGHT 12
#define FAR	   1000000 /* more rows than any list has */

struct hint {
	const char *key;
	const char *action;
};

static const struct hint help[] = {
	{ "Up Down", "Choose a site; also j, k, PgUp, PgDn, Home, End" },
	{ "Tab", "Choose the next pool; also Left, Right, Shift-Tab" },
	{ "Enter", "Open the site's stack; there, f shows every frame" },
	{ "l g r", "Sort by live bytes, by growth, or by rate of allocation" },
	{ "p", "Pause the screen, or go on; tracing does not pause" },
	{ "s", "Save what is live now as a capture, for `tideline report`" },
	{ "q", "Go back, or quit; the target goes on" },
	{ "", "" },
	{ "LIVE", "Allocated while traced, and not freed yet" },
	{ "GROWTH", "Shown for a site that keeps growing, as a leak does" },
	{ "HISTORY", "Live bytes at each refresh, from their lowest to their highest" },
	{ "overhead", "The share of the worst thread's time that goes to probes" },
	{ "Pools", "are layers, of which one may lie in another: never add them up" },
};

static int clamp(int value, int low, int high)
{
	return MAX(low, MIN(value, high));
}

/* Scrolls as little as keeps the selected row in sight. */
static void fit(struct slot *slot, int count, int rows)
{
	slot->count = count;
	slot->selected = clamp(slot->selected, 0, rows - 1);
	slot->first = clamp(slot->first, slot->selected - count + 1, slot->selected);
	slot->first = clamp(slot->first, 0, rows - count);
}

/* Pools change places, so the chosen one is known by its id. NULL while there is none. */
static const struct pool_row *find_pool(struct view *view)
{
	const struct pool_row *pools = view->snapshot->pools;

	view->pools.selected = 0;
	array_for_each(pool, pools)
		if (pool->id == view->pool_id)
			view->pools.selected = pool - pools;
	return pools ? &pools[view->pools.selected] : NULL;
}

static void skip_to(struct page *page, int line)
{
	page->line = line;
	page->column = 0;
}

static void draw_tables(struct view *view, struct page *page, int end)
{
	const struct snapshot *snapshot = view->snapshot;
	const struct pool_row *pool = find_pool(view);
	int room = end - page->line;
	int disks = MIN(arrlen(snapshot->disks), room / 7);
	int sites_end = end - (disks ? disks + 2 : 0);

	if (pool) {
		fit(&view->pools, MIN(arrlen(snapshot->pools), room / 4), arrlen(snapshot->pools));
		tables_pools(page, snapshot, view->pools);
		page_end_line(page);
		tables_caption(page, snapshot, pool);
		fit(&view->sites, sites_end - page->line - 1, arrlen(pool->sites[view->order]));
		tables_sites(page, pool, view->order, view->sites, view->monitor);
	} else {
		page_end_line(page);
		page_paragraph(page, STYLE_PLAIN,
			       "Nothing has been allocated since tracing began.");
	}
	if (disks) {
		skip_to(page, sites_end + 1);
		tables_disks(page, snapshot, disks);
	}
}

/* Moves the text that is in sight to the page, up to its line `end`. True if more follows. */
static bool scroll_in(struct slot *slot, struct page *text, struct page *page, int end)
{
	bool more;

	slot->count = end - page->line;
	slot->first = clamp(slot->first, 0, text->line - slot->count);
	array_for_each(span, text->spans) {
		if (span->line < slot->first || span->line >= slot->first + slot->count)
			continue;
		span->line += page->line - slot->first;
		arrput(page->spans, *span);
		span->text = NULL;
	}
	skip_to(page, end);
	more = slot->first + slot->count < text->line;
	page_clear(text);
	return more;
}

static const struct site_row *find_site(const struct pool_row *pool, uint32_t stack)
{
	for (int order = 0; order < SITE_ORDERS; order++)
		array_for_each(site, pool->sites[order])
			if (site->stack == stack)
				return site;
	return NULL;
}

static void describe_site(struct page *page, const struct site_row *site)
{
	struct words oldest =
		words_of(", the oldest from %s ago", units_duration(site->oldest_ns).text);

	page_paragraph(page, STYLE_PLAIN,
		       words_of("%s live in %s%s; %s in all.",
				wording_estimate(site->live_bytes, site->live_error).text,
				layout_count_of(site->live_blocks, "block").text,
				site->oldest_ns ? oldest.text : "",
				layout_count_of(site->allocs, "allocation").text)
			       .text);
	if (site->growth_bytes_per_s > 0)
		page_paragraph(page, STYLE_WARNING,
			       words_of("It keeps growing, by %s a second.",
					units_bytes(site->growth_bytes_per_s).text)
				       .text);
}

static void write_stack(struct view *view, struct page *page)
{
	const struct pool_row *pool = find_pool(view);
	const struct site_row *site = NULL;
	char *text = monitor_stack(view->monitor, view->stack, view->full_stack), *rest = text;

	if (pool && pool->id == view->pool_id) {
		tables_caption(page, view->snapshot, pool);
		site = find_site(pool, view->stack);
	}
	if (site)
		describe_site(page, site);
	else
		page_paragraph(page, STYLE_FAINT, "This site is no longer among the first.");
	page_end_line(page);
	page_cell(page, STYLE_HEADING, -page->width, "  STACK, innermost frame first");
	page_end_line(page);
	for (const char *line; (line = strsep(&rest, "\n")) && *line;) {
		page_cell(page, STYLE_PLAIN, -page->width, line);
		page_end_line(page);
	}
	free(text);
}

static void write_help(struct view *view, struct page *page)
{
	array_for_each(notice, view->snapshot->notices) {
		page_paragraph(page, STYLE_WARNING, *notice);
		page_end_line(page);
	}
	for (size_t i = 0; i < ARRAY_SIZE(help); i++) {
		page_cell(page, STYLE_ACCENT, 9, help[i].key);
		page_add(page, STYLE_PLAIN, "  %s", help[i].action);
		page_end_line(page);
	}
}

static void draw_hints(const struct view *view, struct page *page)
{
	const struct hint hints[][8] = {
		[VIEW_TABLES] = { { "q", "quit" },
				  { "?", "help" },
				  { "Enter", "stack" },
				  { "Tab", "pool" },
				  { "l/g/r", "sort" },
				  { "p", view->paused ? "resume" : "pause" },
				  { "s", "save" } },
		[VIEW_STACK] = { { "q", "back" },
				 { "f", view->full_stack ? "fewer frames" : "every frame" },
				 { "Up/Down", "scroll" },
				 { "s", "save" } },
		[VIEW_HELP] = { { "q", "back" }, { "Up/Down", "scroll" } },
	};

	for (const struct hint *hint = hints[view->mode]; hint->key; hint++) {
		page_add(page, STYLE_ACCENT, "%s", hint->key);
		page_add(page, STYLE_PLAIN, " %s   ", hint->action);
	}
}

/* Over the lines just above `end`. Returns the first that it took. */
static int draw_message(const struct view *view, struct page *page, int end)
{
	struct page text = { page->width, .unicode = page->unicode };
	char *message = console_recent_message(view->console);
	ptrdiff_t notices = arrlen(view->snapshot->notices);
	int first;

	if (message)
		page_paragraph(&text, STYLE_WARNING, message);
	else if (notices && view->mode == VIEW_TABLES)
		page_paragraph(&text, STYLE_WARNING,
			       words_of("%s on these results: press ?",
					layout_count_of(notices, "note").text)
				       .text);
	first = end - clamp(text.line, 1, MAX(end / 6, 1));
	skip_to(page, first);
	scroll_in(&(struct slot){ 0 }, &text, page, end);
	free(message);
	return first;
}

void view_draw(struct view *view, struct page *page, int height)
{
	struct page text = { page->width, .unicode = page->unicode };
	int end;

	if (page->width < MIN_WIDTH || height < MIN_HEIGHT) {
		page_paragraph(page, STYLE_PLAIN,
			       words_of("The window is too small: %dx%d is needed. q quits.",
					MIN_WIDTH, MIN_HEIGHT)
				       .text);
		return;
	}
	end = draw_message(view, page, height - 1);
	skip_to(page, height - 1);
	draw_hints(view, page);
	skip_to(page, 0);
	tables_title(page, view->snapshot, view->paused ? "PAUSED" : view->ended ? "ENDED" : NULL);
	if (view->mode == VIEW_TABLES) {
		draw_tables(view, page, end);
		return;
	}
	page_end_line(page);
	if (view->mode == VIEW_STACK)
		write_stack(view, &text);
	else
		write_help(view, &text);
	if (scroll_in(&view->text, &text, page, end - 1))
		page_add(page, STYLE_FAINT, "  more below");
}

static void move(struct view *view, int rows)
{
	int *row = view->mode == VIEW_TABLES ? &view->sites.selected : &view->text.first;

	*row = clamp(*row + rows, 0, FAR);
}

static void choose_pool(struct view *view, int step)
{
	int count = arrlen(view->snapshot->pools);

	if (view->mode != VIEW_TABLES || !find_pool(view))
		return;
	view->pool_id = view->snapshot->pools[(view->pools.selected + count + step) % count].id;
	view->sites.selected = 0;
}

static void enter_mode(struct view *view, enum view_mode mode)
{
	view->mode = view->mode == mode ? VIEW_TABLES : mode;
	view->text.first = 0;
}

static void open_stack(struct view *view)
{
	const struct pool_row *pool = find_pool(view);

	if (view->mode != VIEW_TABLES) {
		enter_mode(view, VIEW_TABLES);
	} else if (pool && view->sites.selected < arrlen(pool->sites[view->order])) {
		view->pool_id = pool->id;
		view->stack = pool->sites[view->order][view->sites.selected].stack;
		enter_mode(view, VIEW_STACK);
	}
}

static void sort(struct view *view, enum site_order order)
{
	view->order = order;
	view->sites.selected = 0;
}

static void save(struct view *view)
{
	char *path = out_file_new_name("tide");

	if (!monitor_save(view->monitor, path))
		log_info("saved %s; `tideline report` reads it", path);
	free(path);
}

bool view_press(struct view *view, int key)
{
	int page = view->mode == VIEW_TABLES ? view->sites.count : view->text.count;

	switch (key) {
	case 'q':
		if (view->mode == VIEW_TABLES)
			return false;
		/* fallthrough */
	case SCREEN_ESCAPE:
		enter_mode(view, VIEW_TABLES);
		break;
	case '?':
	case 'h':
		enter_mode(view, VIEW_HELP);
		break;
	case SCREEN_ENTER:
		open_stack(view);
		break;
	case SCREEN_UP:
	case 'k':
		move(view, -1);
		break;
	case SCREEN_DOWN:
	case 'j':
		move(view, 1);
		break;
	case SCREEN_PAGE_UP:
	case SCREEN_PAGE_DOWN:
		move(view, key == SCREEN_PAGE_UP ? -page : page);
		break;
	case SCREEN_HOME:
	case SCREEN_END:
		move(view, key == SCREEN_HOME ? -FAR : FAR);
		break;
	case SCREEN_PREVIOUS:
	case SCREEN_NEXT:
		choose_pool(view, key == SCREEN_NEXT ? 1 : -1);
		break;
	case 'l':
	case 'g':
	case 'r':
		sort(view, key == 'l' ? BY_LIVE : key == 'g' ? BY_GROWTH : BY_RATE);
		break;
	case 'p':
	case ' ':
		view->paused = !view->paused;
		break;
	case 'f':
		view->full_stack = !view->full_stack;
		break;
	case 's':
		save(view);
		break;
	}
	return true;
}
