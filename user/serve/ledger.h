/*
 * The captures that `serve` has written into a directory, in this run and earlier ones. They are
 * listed in a file there, by name, inode and time of birth, so no other file is taken for one.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define LEDGER_NAME	 ".tideline-ledger"
#define LEDGER_MAX_FILES 500
#define LEDGER_MAX_BYTES (LEDGER_MAX_FILES * 128)

struct ledger;

/* Creates the directory if need be, and keeps other runs out of it. Logs its errors. */
int ledger_open(const char *directory, struct ledger **out);
void ledger_close(struct ledger *ledger); /* NULL is fine */

/* Opens the directory anew if its path no longer leads to it. Logs its errors. */
int ledger_follow_path(struct ledger **ledger);
/* Whether the current file is still at the path that it was created at. */
bool ledger_has_current(const struct ledger *ledger);

/* A path for a new capture, which sorts after the others. The caller frees it. */
char *ledger_new_path(const struct ledger *ledger);
/* Lists a file that was just created there as the current one. If it fails, it removes it. */
int ledger_begin(struct ledger *ledger, const char *path);
/* The current file is closed. With a reason, it is set aside: renamed, and kept for longer. */
void ledger_finish(struct ledger *ledger, const char *reason);
void ledger_discard(struct ledger *ledger);

/* Of the finished files. */
uint64_t ledger_bytes(const struct ledger *ledger);
/*
 * Deletes the oldest finished files until they take at most `bytes`. Those set aside go last,
 * as long as they take at most `aside_bytes`. False if one could not be deleted.
 */
bool ledger_trim(struct ledger *ledger, uint64_t bytes, uint64_t aside_bytes);
/* Deletes the oldest rolling files, and none that was set aside, to give back that many bytes. */
void ledger_shed(struct ledger *ledger, uint64_t bytes);
/* UINT64_MAX if the file system does not say. */
uint64_t ledger_free_disk_bytes(const struct ledger *ledger);
