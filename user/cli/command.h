/* What every command shares: its entry in the command table, and option parsing. */
#pragma once

#include <argp.h>
#include <stdint.h>

#include "base/containers.h"

enum exit_status {
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
};

struct command {
	const char *name;
	const char *summary;
	/* argv[0] is "tideline NAME". Returns the exit status. */
	int (*run)(int argc, char **argv);
};

/* Puts a command in the table, which the linker gathers from every file that has one. */
#define COMMAND(command_name, command_summary, function)                                  \
	static const struct command command_entry                                         \
		__attribute__((used, section("commands"), aligned(sizeof(void *)))) = {   \
			.name = command_name, .summary = command_summary, .run = function \
		}

/* Options that several commands share, and what they fill in. */
struct command_part {
	const struct argp *argp;
	void *input;
};

/*
 * Parses in order: the command's own options, any further parts, and --verbose. A wrong call exits
 * with EXIT_USAGE.
 */
#define command_parse(own, argc, argv, options, ...) \
	command_parse_parts(argc, argv,              \
			    (struct command_part[MAX_PARTS + 1]){ { own, options }, __VA_ARGS__ })
#define MAX_PARTS 4
void command_parse_parts(int argc, char **argv, struct command_part *parts);

/* The value of `option` (as "--at"), or a usage error that shows what is accepted. */
uint64_t command_bytes(const struct argp_state *state, const char *option, const char *text);
uint64_t command_duration(const struct argp_state *state, const char *option, const char *text);
uint64_t command_bytes_from(const struct argp_state *state, const char *option, const char *text,
			    uint64_t least);
uint64_t command_duration_from(const struct argp_state *state, const char *option, const char *text,
			       uint64_t least_ns);
uint64_t command_count(const struct argp_state *state, const char *option, const char *text,
		       uint64_t min, uint64_t max);
/* Adds to a growable array. Blanks part them too, for "$(pidof x)". */
void command_pids(const struct argp_state *state, const char *option, char *list, uint32_t **pids);

/* The index of text in an array of names, or of structures that begin with one. */
#define command_choice(state, option, text, array) \
	command_choice_among(state, option, text, array, ARRAY_SIZE(array), sizeof(*(array)))
size_t command_choice_among(const struct argp_state *state, const char *option, const char *text,
			    const void *choices, size_t count, size_t size);

static inline int exit_status_of(int err)
{
	return err ? EXIT_FAILED : 0;
}
