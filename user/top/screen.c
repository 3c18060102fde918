#include "top/screen.h"

#include <curses.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/text.h"

#define ESCAPE		'\033'
#define FORM_FEED	'\f' /* Ctrl-L */
#define ESCAPE_DELAY_MS 50
#define DEFAULT_COLOUR	(-1)

/* The terminal's own colours, which suit a light background as well as a dark one. */
static const struct {
	attr_t attributes;
	short colour;
} styles[STYLES] = {
	[STYLE_PLAIN] = { A_NORMAL, DEFAULT_COLOUR },
	[STYLE_STRONG] = { A_BOLD, DEFAULT_COLOUR },
	[STYLE_FAINT] = { A_DIM, DEFAULT_COLOUR },
	[STYLE_HEADING] = { A_BOLD | A_UNDERLINE, DEFAULT_COLOUR },
	[STYLE_ACCENT] = { A_NORMAL, COLOR_CYAN },
	[STYLE_WARNING] = { A_BOLD, COLOR_RED },
	[STYLE_SELECTED] = { A_REVERSE, DEFAULT_COLOUR },
};

static const int keys[][2] = {
	{ '\n', SCREEN_ENTER },	       { KEY_ENTER, SCREEN_ENTER },
	{ ESCAPE, SCREEN_ESCAPE },     { KEY_BACKSPACE, SCREEN_ESCAPE },
	{ KEY_UP, SCREEN_UP },	       { KEY_DOWN, SCREEN_DOWN },
	{ KEY_PPAGE, SCREEN_PAGE_UP }, { KEY_NPAGE, SCREEN_PAGE_DOWN },
	{ KEY_HOME, SCREEN_HOME },     { KEY_END, SCREEN_END },
	{ KEY_LEFT, SCREEN_PREVIOUS }, { KEY_BTAB, SCREEN_PREVIOUS },
	{ KEY_RIGHT, SCREEN_NEXT },    { '\t', SCREEN_NEXT },
	{ ERR, SCREEN_NO_KEY },
};

bool screen_is_possible(void)
{
	bool possible;
	int cause;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return false;
	possible = setupterm(NULL, STDOUT_FILENO, &cause) == OK && tigetstr("cup");
	if (!possible)
		log_warning(
			"TERM=%s cannot show a live view, so snapshots follow; TERM=xterm suits most terminals",
			getenv("TERM") ?: "");
	del_curterm(cur_term);
	return possible;
}

/* Ctrl-Z would stop the ring from being drained, and Ctrl-S would freeze the screen unexplained. */
static void disable_stopping_keys(void)
{
	struct termios modes;

	if (tcgetattr(STDIN_FILENO, &modes))
		return;
	modes.c_cc[VSUSP] = _POSIX_VDISABLE;
	modes.c_iflag &= ~IXON;
	tcsetattr(STDIN_FILENO, TCSANOW, &modes);
	def_prog_mode();
}

void screen_open(void)
{
	initscr();
	/* The handlers of curses would run in any thread, and interrupt its system calls. */
	signal(SIGWINCH, SIG_DFL);
	signal(SIGTSTP, SIG_DFL);
	cbreak();
	noecho();
	disable_stopping_keys();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	if (!text_wants_colour(stdout) || !has_colors())
		return;
	start_color();
	use_default_colors();
	for (int style = 1; style < STYLES; style++)
		init_pair((short)style, styles[style].colour, DEFAULT_COLOUR);
}

void screen_close(void)
{
	endwin();
}

bool screen_measure(int *width, int *height)
{
	struct winsize size;
	bool changed = !ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) &&
		       is_term_resized(size.ws_row, size.ws_col);

	if (changed)
		resizeterm(size.ws_row, size.ws_col);
	getmaxyx(stdscr, *height, *width);
	return changed;
}

void screen_show(const struct page *page)
{
	erase();
	array_for_each(span, page->spans) {
		attrset(styles[span->style].attributes | (COLORS ? COLOR_PAIR(span->style) : 0));
		mvaddstr(span->line, span->column, span->text);
	}
	refresh();
}

int screen_read_key(void)
{
	int key = getch();

	if (key == FORM_FEED)
		clearok(curscr, true);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (keys[i][0] == key)
			return keys[i][1];
	return key;
}
