#include "cli/command.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/spelling.h"
#include "base/units.h"

struct parse {
	const struct command_part *parts;
	const struct argp_state *state; /* NULL once it is over */
};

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

/* argp exits at an unknown option without telling any parser. */
static void suggest_option(int status __attribute__((unused)), void *parse)
{
	const struct argp_state *state = ((struct parse *)parse)->state;
	const char *word = state && state->next > 0 ? state->argv[state->next - 1] : "";
	struct spelling spelling;

	free(parse);
	if (strncmp(word, "--", 2) != 0)
		return;
	spelling = (struct spelling){ .typed = word + 2, .length = strcspn(word + 2, "=") };
	if (guess_option(state->root_argp, &spelling) && spelling.guess)
		log_info("did you mean '--%s'?", spelling.guess);
}

static error_t parse_common(int key, char *arg __attribute__((unused)), struct argp_state *state)
{
	struct parse *parse = state->input;

	if (key == ARGP_KEY_INIT) {
		parse->state = state;
		for (int i = 0; parse->parts[i].argp; i++)
			state->child_inputs[i] = parse->parts[i].input;
	} else if (key == 'v') {
		log_set_verbose(true);
	} else {
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

void command_parse_parts(int argc, char **argv, struct command_part *parts)
{
	const struct argp_option common_options[] = {
		{ "verbose", 'v', NULL, 0, "Explain each step on stderr", -1 },
		{ 0 },
	};
	struct argp_child children[MAX_PARTS + 1] = { 0 };
	const struct argp common = { common_options, parse_common, .children = children };
	struct parse *parse = xcalloc(1, sizeof(*parse));

	parse->parts = parts;
	for (int i = 0; parts[i].argp; i++)
		children[i].argp = parts[i].argp;
	argp_err_exit_status = EXIT_USAGE;
	on_exit(suggest_option, parse);
	argp_parse(&common, argc, argv, ARGP_IN_ORDER, NULL, parse);
	*parse = (struct parse){ 0 };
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

static void require_least(const struct argp_state *state, const char *option, const char *text,
			  uint64_t value, uint64_t least, struct units_text shown)
{
	if (value < least)
		argp_error(state, "%s must be %s %s, not '%s'", option,
			   least == 1 ? "more than" : "at least", least == 1 ? "0" : shown.text,
			   text);
}

uint64_t command_bytes_from(const struct argp_state *state, const char *option, const char *text,
			    uint64_t least)
{
	uint64_t bytes = command_bytes(state, option, text);

	require_least(state, option, text, bytes, least, units_bytes(least));
	return bytes;
}

uint64_t command_duration_from(const struct argp_state *state, const char *option, const char *text,
			       uint64_t least_ns)
{
	uint64_t ns = command_duration(state, option, text);

	require_least(state, option, text, ns, least_ns, units_duration(least_ns));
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

void command_pids(const struct argp_state *state, const char *option, char *list, uint32_t **pids)
{
	static const char separators[] = ", \n";

	if (!list[strspn(list, separators)])
		argp_error(state, "%s takes a PID, and got none", option);
	for (const char *item; (item = strtok_r(list, separators, &list));)
		arrput(*pids, command_count(state, option, item, 1, INT32_MAX));
}

size_t command_choice_among(const struct argp_state *state, const char *option, const char *text,
			    const void *choices, size_t count, size_t size)
{
	char listed[256] = "";

	for (size_t i = 0; i < count; i++) {
		const char *name = *(const char *const *)((const char *)choices + i * size);
		const char *joint = i + 1 < count ? ", " : " or ";
		size_t used = strlen(listed);

		if (!strcasecmp(text, name))
			return i;
		snprintf(listed + used, sizeof(listed) - used, "%s%s", i ? joint : "", name);
	}
	argp_error(state, "%s takes %s, not '%s'", option, listed, text);
	return 0;
}
