/* The manual and the completion, against every command's own help. */
#include "tests/support/child.h"

#define for_each_word(word, text)                                 \
	for (char *rest_##word = scope_printf("%s", text), *word; \
	     (word = strtok_r(rest_##word, " \n", &rest_##word));)

/* What bash offers at the end of "tideline LINE", each between blanks. */
static const char *completions(const char *line)
{
	const char *script = ". /usr/share/bash-completion/bash_completion; "
			     ". packaging/completion.bash; "
			     "COMP_LINE=\"$0 $1\" COMP_POINT=${#COMP_LINE}; "
			     "read -ra COMP_WORDS <<<\"${COMP_LINE//=/ = }\"; "
			     "[[ $COMP_LINE = *' ' ]] && COMP_WORDS+=(''); "
			     "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); "
			     "_tideline; echo -n \" ${COMPREPLY[*]} \"";

	return output_of(ARGS("bash", "-c", script, build_path("tideline"), line));
}

/* From --usage, which argp lays out differently from the --help that both are made of. */
static const char *options_of(const char *command)
{
	return output_of(ARGS("sh", "-c",
			      "\"$0\" $1 --usage | grep -o '\\[--[a-z][a-z0-9-]*' | cut -c 2-",
			      build_path("tideline"), command));
}

static const char *commands(void)
{
	return output_of(ARGS("sh", "-c", "\"$0\" --help | awk '/^  / { print $1 }'",
			      build_path("tideline")));
}

TEST(every_command_and_option_is_completed)
{
	const char *first_words = completions("");

	assert_contains(commands(), "record\n");
	for_each_word(command, commands())
	{
		const char *offered = completions(scope_printf("%s --", command));

		assert_contains(first_words, scope_printf(" %s ", command));
		assert_contains(offered, " --verbose ");
		for_each_word(option, options_of(command))
			assert_contains(offered, scope_printf(" %s ", option));
	}
}

TEST(values_are_completed)
{
	assert_string_equal(completions("record --level p"), " pools pages ");
	assert_string_equal(completions("record --level=h"), " heap ");
	assert_string_equal(completions("env -f s"), " shell systemd ");
	assert_string_equal(completions("record --duration "), "  ");
	assert_contains(completions("record -p "), " 1 ");
	assert_contains(completions("record --user roo"), " root ");
	assert_contains(completions("report Makef"), " Makefile ");
	assert_contains(completions("record -- printen"), " printenv ");
}

TEST(the_values_offered_are_those_of_the_help)
{
	static const char *const choices[][2] = {
		{ "record", "--level" }, { "record", "--attach" }, { "export", "--format" },
		{ "env", "--format" },	 { "io", "--by" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(choices); i++) {
		const char *help = output_of(TIDELINE(choices[i][0], "--help"));
		const char *offered =
			completions(scope_printf("%s %s ", choices[i][0], choices[i][1]));

		assert_string_not_equal(offered, "  ");
		for_each_word(value, offered)
			assert_contains(strstr(help, scope_printf("%s=", choices[i][1])), value);
	}
}

TEST(the_manual_is_valid_and_has_every_option_under_its_command)
{
	const char *source = temp_path("tideline.1");
	struct child *man;

	file_fill(source, output_of(ARGS("packaging/manual.sh", build_path("tideline"))));
	man = child_start(
		ARGS("env", "LC_ALL=C", "MANWIDTH=200", "man", "--warnings", "-l", source));
	assert_string_equal(child_err(child_expect(man, 0)), "");
	for_each_word(command, commands())
	{
		char *section = strcasestr(scope_printf("%s", child_out(man)),
					   scope_printf("\ntideline %s\n", command));

		assert_non_null(section);
		*(strstr(section + 1, "\nTIDELINE ") ?: strchr(section, '\0')) = '\0';
		for_each_word(option, options_of(command)) assert_contains(section, option);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(every_command_and_option_is_completed),
		SCOPED_TEST(values_are_completed),
		SCOPED_TEST(the_values_offered_are_those_of_the_help),
		SCOPED_TEST(the_manual_is_valid_and_has_every_option_under_its_command),
	};

	return run_group(tests, NULL);
}
