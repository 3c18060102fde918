/* Waits for the host's first volume: a disk that has bios but no requests, as md, dm and zram. */
#pragma once

struct disk_watch;

/*
 * Calls on_volume once, on a thread of its own, when a volume is made or gets a size, or when
 * doorbell_fd becomes readable. The first two come before its I/O, but do not reach every
 * container.
 *
 * Returns NULL, and calls nothing, if a volume is in use already or that cannot be told.
 */
struct disk_watch *disk_watch_start(int doorbell_fd, void (*on_volume)(void *), void *context);
void disk_watch_stop(struct disk_watch *watch); /* NULL is fine */
