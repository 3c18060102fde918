#include "serve/profile.h"

#include "base/containers.h"
#include "base/text.h"
#include "output/pprof.h"

bool profile_print(const struct model *model, const char *pool, FILE *out)
{
	struct pool_choice choice = pool_choice_of_running(model, pool);
	bool exists = !pool || arrlen(choice.pools);

	if (exists)
		pprof_print(&choice, out);
	else
		fputs("there is no such pool; these are:\n", out);
	array_for_each(name, exists ? NULL : choice.other_names) {
		char *printable = text_printable(*name);

		fprintf(out, "  %s\n", printable);
		free(printable);
	}
	pool_choice_clear(&choice);
	return exists;
}
