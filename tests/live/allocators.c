/* Exact counts under each allocator, language and way of linking. */
#include "tests/support/served.h"
#include "tests/support/traced.h"

#include <unistd.h>

#define PLAIN_LEAK "-O2", "-g", "-D_GNU_SOURCE", "-I.", "tests/sources/plain_leak.c"

static void need_host(void)
{
	if (in_guest())
		skip_because("the guest has no compilers or other allocators");
}

static const cJSON *heap_of(const char *const *argv)
{
	const cJSON *report = traced_finish(traced_attach(argv, ARGS("--max-overhead", "off")));

	assert_nothing_lost(report);
	return pool_named(report, "heap");
}

static const cJSON *assert_every_call_counts(const char *const *argv)
{
	const cJSON *heap = heap_of(argv);

	assert_live(heap, "leaks_by_c", 6, 1011111);
	assert_live(heap, "leaks_by_new", 8, 1111 + 1792 + (1 << 20));
	assert_live(heap, "balances", 0, 0);
	assert_int_equal(sum_sites(heap, "balances").allocs, 4 * 11);
	/* The exception's own memory is allocated inside `new`, and freed outside. */
	assert_in_range(int_at(heap, "unmatched_frees"), 0, 1);
	return heap;
}

static const cJSON *assert_counts_under(const char *library, const char *argument)
{
	need_host();
	return assert_every_call_counts(ARGS("env", scope_printf("LD_PRELOAD=%s", library),
					     build_path("tests/workloads/allocator_calls"),
					     argument));
}

TEST(glibc)
{
	assert_every_call_counts(WORKLOAD("allocator_calls"));
}

TEST(jemalloc)
{
	assert_live(assert_counts_under("libjemalloc.so.2", NULL), "leaks_by_mallocx", 1, 4000);
}

TEST(tcmalloc)
{
	assert_counts_under("libtcmalloc_minimal.so.4", NULL);
}

TEST(mimalloc)
{
	assert_counts_under("libmimalloc.so.2", "without-throwing");
}

static const char *program(void)
{
	need_host();
	return temp_path("program");
}

TEST(static_jemalloc)
{
	output_of(ARGS("c++", "-O2", "-I.", "tests/workloads/allocator_calls.cc",
		       "-l:libjemalloc.a", "-o", program()));
	assert_every_call_counts(ARGS(program()));
}

static void assert_leaks(const char *const *build, const char *function)
{
	output_of(build);
	assert_live(heap_of(ARGS(program())), function, 100, 4000);
}

TEST(static_glibc)
{
	assert_leaks(ARGS("cc", "-static", PLAIN_LEAK, "-o", program()), "leaks");
}

TEST(musl)
{
	assert_leaks(ARGS("musl-gcc", PLAIN_LEAK, "-o", program()), "leaks");
	/* A launched one has the hook preloaded, which is built against glibc. */
	assert_live(pool_named(traced_finish(traced_launch(ARGS(program()), NULL)), "heap"),
		    "leaks", 100, 4000);
	assert_leaks(ARGS("musl-gcc", "-static", PLAIN_LEAK, "-o", program()), "leaks");
}

TEST(a_prefixed_allocator)
{
	assert_leaks(ARGS("cc", "-Dmalloc=je_malloc", "-Dcalloc=je_calloc", "-Drealloc=je_realloc",
			  "-Dfree=je_free", PLAIN_LEAK, "tests/sources/prefixed_allocator.c", "-o",
			  program()),
		     "leaks");
}

TEST(rust)
{
	assert_leaks(ARGS("rustc", "-O", "-g", "tests/sources/leak.rs", "-o", program()),
		     "leak::leaks");
}

TEST(go_with_cgo)
{
	const char *cache = scope_printf("GOCACHE=%s", build_path("go-cache"));
	struct traced launched;
	const cJSON *pages;

	assert_leaks(ARGS("env", cache, "go", "build", "-o", program(), "tests/sources/cgo.go"),
		     "leaks");
	launched = traced_launch(ARGS(program()), ARGS("--level", "pages"));
	pages = pool_named(traced_finish(launched), "pages");
	assert_contains(child_out(launched.target), "done\n");
	assert_in_range(sum_sites(pages, "main.hoards").live_bytes, 28 << 20, 36 << 20);
}

/* A folder of this test stands for the debuginfod server. */
static const cJSON *heap_named_by(const char *folder, const char *capture)
{
	const char *url = scope_printf("DEBUGINFOD_URLS=file://%s", temp_path(folder));
	const char *cache = scope_printf("DEBUGINFOD_CACHE_PATH=%s.cache", temp_path(folder));

	return pool_named(parse_json(output_of(ARGS("env", url, cache, build_path("tideline"),
						    "report", "--json", "--debuginfod", capture))),
			  "heap");
}

TEST(a_stripped_program_is_named_afterwards)
{
	const char *debug = temp_path("kept/program.debug");
	struct traced traced;
	const cJSON *report;

	output_of(ARGS("cc", PLAIN_LEAK, "-o", program()));
	output_of(ARGS("mkdir", temp_path("kept")));
	output_of(ARGS("objcopy", "--only-keep-debug", program(), debug));
	output_of(ARGS("strip", program()));
	traced = traced_attach(ARGS(program()), NULL);
	assert_live(pool_named(traced_finish(traced), "heap"), "leaks", 0, 0);
	report = parse_json(output_of(
		TIDELINE("report", "--json", traced.capture, "--debug-dir", temp_path("kept"))));
	assert_live(pool_named(report, "heap"), "leaks", 100, 4000);

	require_program("debuginfod-find");
	output_of(ARGS(
		"sh", "-c",
		"install -D \"$0\" \"$1/buildid/$(readelf -n \"$0\" | sed -n 's/.*Build ID: //p')/debuginfo\"",
		debug, temp_path("server")));
	assert_live(heap_named_by("server", traced.capture), "leaks", 100, 4000);
	assert_live(heap_named_by("kept", traced.capture), "leaks", 0, 0);
	assert_refusal(child_start(ARGS("env", "-u", "DEBUGINFOD_URLS", build_path("tideline"),
					"report", "--debuginfod", traced.capture)),
		       1, "needs a server", "DEBUGINFOD_URLS");
}

TEST(a_library_that_was_replaced_is_probed_and_named_from_the_old_file)
{
	const char *folder = temp_path("with spaces"),
		   *library = temp_path("with spaces/libc.so.6");
	struct child *target;

	need_host();
	output_of(ARGS("sh", "-c", "mkdir \"$0\" && cp \"$(cc -print-file-name=libc.so.6)\" \"$0\"",
		       folder));
	target = workload_start(ARGS("env", scope_printf("LD_LIBRARY_PATH=%s", folder),
				     build_path("tests/workloads/allocator_calls")));
	assert_int_equal(unlink(library), 0);
	file_fill(library, "not the library");
	assert_live(pool_named(traced_finish(traced_attach_to(target, NULL)), "heap"),
		    "__libc_start_main", 14, 1011111 + 1111 + 1792 + (1 << 20));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(glibc),
		SCOPED_TEST(jemalloc),
		SCOPED_TEST(tcmalloc),
		SCOPED_TEST(mimalloc),
		SCOPED_TEST(static_jemalloc),
		SCOPED_TEST(static_glibc),
		SCOPED_TEST(musl),
		SCOPED_TEST(a_prefixed_allocator),
		SCOPED_TEST(rust),
		SCOPED_TEST(go_with_cgo),
		SCOPED_TEST(a_stripped_program_is_named_afterwards),
		SCOPED_TEST(a_library_that_was_replaced_is_probed_and_named_from_the_old_file),
	};

	return run_group(tests, NULL);
}
