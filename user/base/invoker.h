/* The user behind sudo, who runs launched commands and owns the outputs. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* False unless this process is root by way of sudo. */
bool invoker_ids(uid_t *uid, gid_t *gid);
