/* Keeps others off the terminal while the live view has it: the logger, and a launched command. */
#pragma once

#include <stdbool.h>

struct console;

/* Stands in for stderr from now on. Call it before any thread is started. */
struct console *console_new(void);
/* Says where the command's output is, or removes that file if it is empty. NULL is fine. */
void console_free(struct console *console);

/*
 * A command that is started between these two reads nothing, and writes to a file what would have
 * gone to the terminal. The first logs its errors.
 */
int console_divert_command(struct console *console);
void console_end_diversion(struct console *console);

/* While they are held, messages collect; then they are printed. */
void console_hold(struct console *console, bool hold);
/* The last message, for some seconds after it came; else NULL. The caller frees it. */
char *console_recent_message(struct console *console);
