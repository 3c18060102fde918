#include "cli/command.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/spelling.h"
#include "base/units.h"

/* The parse that is under way. argp exits at an unknown option without telling any parser. */
static const struct argp_state *parsing;

/* False if what was typed is an option's name, or the start of one, which argp accepts too. */
// NOLINTNEXTLINE(misc-no-recursion): parsers nest a few deep
static bool guess_option(const struct argp *argp, struct spelling *spelling)
{
	for (const struct argp_option *o = argp->options;
	     o && (o->name || o->key || o->doc || o->group); o++) {
		if (o->name && strncmp(o->name, spelling->typed, spelling->length) == 0)
			return false;
		if (o->name && !(o->flags & OPTION_HIDDEN))
			spelling_consider(spelling, o->name);
	}
	for (const struct argp_child *child = argp->children; child && child->argp; child++)
		if (!guess_option(child->argp, spelling))
			return false;
	return true;
}

static void suggest_option(void)
{
	const char *word = parsing && parsing->next > 0 ? parsing->argv[parsing->next - 1] : "";
	struct spelling spelling;

	if (strncmp(word, "--", 2) != 0)
		return;
	spelling = (struct spelling){ .typed = word + 2, .length = strcspn(word + 2, "=") };
	if (guess_option(parsing->root_argp, &spelling) && spelling.guess)
		log_info("did you mean '--%s'?", spelling.guess);
}

static error_t parse_common(int key, char *arg __attribute__((unused)), struct argp_state *state)
{
	parsing = state;
	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = state->input;
	else if (key == 'v')
		log_set_verbose(true);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

void command_parse(const struct argp *argp, int argc, char **argv, void *options)
{
	const struct argp_option common_options[] = {
		{ "verbose", 'v', NULL, 0, "Explain each step on stderr", -1 },
		{ 0 },
	};
	const struct argp_child children[] = { { .argp = argp }, { 0 } };
	const struct argp common = { common_options, parse_common, .children = children };

	argp_err_exit_status = EXIT_USAGE;
	atexit(suggest_option);
	argp_parse(&common, argc, argv, ARGP_IN_ORDER, NULL, options);
	parsing = NULL;
}

uint64_t command_bytes(const struct argp_state *state, const char *option, const char *text)
{
	uint64_t bytes = 0;

	if (units_parse_bytes(text, &bytes))
		argp_error(state, "%s takes a size such as 4096, 512k or 2MiB, not '%s'", option,
			   text);
	return bytes;
}

uint64_t command_duration(const struct argp_state *state, const char *option, const char *text)
{
	uint64_t ns = 0;

	if (units_parse_duration(text, &ns))
		argp_error(state, "%s takes a time such as 10ms, 30s or 2m, not '%s'", option,
			   text);
	return ns;
}

uint64_t command_count(const struct argp_state *state, const char *option, const char *text,
		       uint64_t min, uint64_t max)
{
	uint64_t count = 0;

	if (units_parse_count(text, &count) || count < min || count > max)
		argp_error(state,
			   "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
			   option, min, max, text);
	return count;
}
