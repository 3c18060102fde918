/* The live view on a screen: what is selected, what each key does, and what goes where. */
#pragma once

#include "top/console.h"
#include "top/screen.h"
#include "top/tables.h"

enum view_mode {
	VIEW_TABLES,
	VIEW_STACK,
	VIEW_HELP,
};

/* Set the first four; the rest starts as zero. */
struct view {
	struct monitor *monitor;
	struct console *console;
	const struct snapshot *snapshot;
	enum site_order order;

	enum view_mode mode;
	bool paused;
	bool ended;
	bool full_stack;
	uint32_t pool_id; /* 0: the first */
	uint32_t stack;	  /* that is open */
	struct slot pools;
	struct slot sites;
	struct slot text; /* of the stack or the help */
};

/* Fills an empty page with `height` lines. */
void view_draw(struct view *view, struct page *page, int height);
/* Takes a character or an enum screen_key. False if it says to quit. */
bool view_press(struct view *view, int key);
