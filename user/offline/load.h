/* Reading a capture for a command that the user has given names or a process to. */
#pragma once

#include "elf/late_names.h"
#include "model/state.h"

/* Each logs its errors. */
int load_capture(struct model *model, const char *path, const struct late_names_options *names);
/* Fails if pid, unless 0, is not in the capture. */
int load_require_process(const struct model *model, const char *path, uint32_t pid);
