/* What every command shares: its entry in the command table, and option parsing. */
#pragma once

#include <argp.h>
#include <stdint.h>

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

/* Parses in order, adding --verbose. A wrong call exits with EXIT_USAGE. */
void command_parse(const struct argp *argp, int argc, char **argv, void *options);

/* The value of `option` (as "--at"), or a usage error that shows what is accepted. */
uint64_t command_bytes(const struct argp_state *state, const char *option, const char *text);
uint64_t command_duration(const struct argp_state *state, const char *option, const char *text);
uint64_t command_count(const struct argp_state *state, const char *option, const char *text,
		       uint64_t min, uint64_t max);
