/* Opening a file that a target names, which may be anything at all. */
#pragma once

/*
 * Opens a regular file that is not empty, to read; else -1. No link leads out of root_fd, which is
 * AT_FDCWD for our own view.
 */
int in_root_open(int root_fd, const char *path);
