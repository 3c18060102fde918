/* Finds the processes that match a pattern or belong to a container, as they come and go. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* At most one of them. */
struct finder_options {
	const char *name; /* an extended regular expression for the command line */
	const char *container;
	const char *cgroup;
	bool pod;
};

struct finder;

bool finder_options_given(const struct finder_options *options);

/* Logs its errors. */
int finder_open(const struct finder_options *options, struct finder **out);
void finder_close(struct finder *finder);

/*
 * The live processes that match and are not traced, as a new stb_ds array. It looks at once the
 * first time, and then a few times a second; less often where that would take over 2% of a core.
 */
pid_t *finder_look(struct finder *finder, bool (*is_traced)(void *context, pid_t pid),
		   void *context);
/* Logs that nothing matches, and returns -ESRCH. */
int finder_report_none(const struct finder *finder);
