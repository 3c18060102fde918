/* The terminal, through curses. */
#pragma once

#include "top/page.h"

/* Other keys are their characters. */
enum screen_key {
	SCREEN_NO_KEY = 0x1000,
	SCREEN_ENTER,
	SCREEN_ESCAPE,
	SCREEN_UP,
	SCREEN_DOWN,
	SCREEN_PAGE_UP,
	SCREEN_PAGE_DOWN,
	SCREEN_HOME,
	SCREEN_END,
	SCREEN_PREVIOUS,
	SCREEN_NEXT,
};

/* Whether standard input and output are a terminal that can show one. */
bool screen_is_possible(void);

void screen_open(void);
void screen_close(void);
/* Follows the window's size. True if that has changed. */
bool screen_measure(int *width, int *height);
void screen_show(const struct page *page);
/* Does not wait. */
int screen_read_key(void);
