#include "base/invoker.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/units.h"

bool invoker_ids(uid_t *uid, gid_t *gid)
{
	uint64_t user, group;

	if (geteuid() != 0 || units_parse_count(getenv("SUDO_UID") ?: "", &user) ||
	    units_parse_count(getenv("SUDO_GID") ?: "", &group))
		return false;
	*uid = user;
	*gid = group;
	return true;
}
