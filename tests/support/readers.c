#include "tests/support/readers.h"

struct child *capped_start(struct caps caps, const char *const *arguments)
{
	const char **argv = NULL;
	struct child *child;

	arrput(argv, "prlimit");
	arrput(argv, scope_printf("--data=%ld", caps.mebibytes << 20));
	arrput(argv, scope_printf("--cpu=%ld", caps.cpu_s));
	arrput(argv, build_path("tideline"));
	while (*arguments)
		arrput(argv, *arguments++);
	arrput(argv, NULL);
	child = child_start(argv);
	arrfree(argv);
	return child;
}

struct child *reader_start(enum reader reader, const char *capture, struct caps caps)
{
	const char *const *const calls[READERS] = {
		[READER_REPORT] = ARGS("report", capture),
		[READER_JSON] = ARGS("report", capture, "--json"),
		[READER_CHROME] = ARGS("export", capture, "-o", "-", "-f", "chrome"),
		[READER_HTML] = ARGS("export", capture, "-o", "-", "-f", "html"),
		[READER_PPROF] = ARGS("export", capture, "-o", "-", "-f", "pprof"),
		[READER_FOLDED] = ARGS("export", capture, "-o", "-", "-f", "folded"),
		[READER_MEMSCOPE] = ARGS("export", capture, "-o", "-", "-f", "memscope-csv"),
		[READER_DIFF] = ARGS("diff", capture, capture),
		[READER_DIFF_JSON] = ARGS("diff", capture, capture, "--json"),
	};

	return capped_start(caps, calls[reader]);
}
