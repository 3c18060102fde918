/* An independent count: valgrind's, of programs that do the same on every run. */
#include "tests/support/traced.h"

/* The number that follows label in valgrind's summary. */
static int64_t figure_after(const char **summary, const char *label)
{
	const char *at = strstr(*summary, label);
	int64_t figure = 0;

	if (!at)
		fail_with("no \"%s\" in: %s", label, *summary);
	for (at += strlen(label); *at != ' '; at++)
		if (*at != ',')
			figure = figure * 10 + *at - '0';
	*summary = at;
	return figure;
}

static void assert_agreement(const char *program, const char *input)
{
	const char *capture = temp_path("capture.tide"), *summary;
	const cJSON *report, *heap;
	struct child *valgrind, *tracer;

	/* Otherwise it has libc free its own blocks at exit. */
	valgrind = child_start(ARGS("valgrind", "--run-libc-freeres=no", "--run-cxx-freeres=no",
				    "--undef-value-errors=no", program));
	tracer = child_start(TIDELINE("record", "-o", capture, "--no-hook", "--", program));
	if (input) {
		child_send(valgrind, input);
		child_send(tracer, input);
	}
	summary = child_err(child_expect(valgrind, 0));
	assert_string_equal(child_out(child_expect(tracer, 0)), child_out(valgrind));

	report = report_of(capture);
	heap = pool_named(report, "heap");
	assert_nothing_lost(report);
	assert_int_equal(int_at(heap, "live_bytes"), figure_after(&summary, "in use at exit: "));
	assert_int_equal(int_at(heap, "live_blocks"), figure_after(&summary, "bytes in "));
	assert_int_equal(int_at(heap, "allocs"), figure_after(&summary, "total heap usage: "));
	assert_int_equal(int_at(heap, "frees"), figure_after(&summary, "allocs, "));
	assert_int_equal(int_at(heap, "unmatched_frees"), 0);
}

TEST(random_calls_agree_with_valgrind)
{
	if (in_guest())
		skip_because("the guest has no valgrind");
	assert_agreement(build_path("tests/workloads/shuffle"), NULL);
}

TEST(sqlite_agrees_with_valgrind)
{
	if (in_guest())
		skip_because("the guest has no valgrind");
	assert_agreement("sqlite3",
			 "create table t as with recursive n(i) as"
			 " (select 1 union all select i + 1 from n where i < 5000)"
			 " select i, printf('%08d', i * 7919 % 5003) as name from n;\n"
			 "create index by_name on t(name);\n"
			 "select count(*), max(a.name) from t a join t b using (name);\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(random_calls_agree_with_valgrind),
		SCOPED_TEST(sqlite_agrees_with_valgrind),
	};

	return run_group(tests, NULL);
}
