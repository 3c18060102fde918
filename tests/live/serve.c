/* `tideline serve` with real probes: its pages, its clients, and its flight recorder. */
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"
#include "tests/support/loop_device.h"
#include "tests/support/sandbox.h"
#include "tests/support/served.h"
#include "tests/support/traced.h"

#define EXACT "--max-overhead", "off"

static const char *flight_files(const char *ending)
{
	return temp_path(scope_printf("flight/flight-*%s.tide", ending));
}

static const cJSON *heap_in(const char *capture)
{
	return pool_named(report_of(capture), "heap");
}

static const char *response_to(struct served served, const char *method, const char *path)
{
	return http_receive(http_send(served.port, method, path), NULL);
}

/* The texts in a gzipped page. */
static const char *unzipped(struct served served, const char *path)
{
	size_t size;
	const char *response = http_receive(http_send(served.port, "GET", path), &size);
	const char *body = strstr(response, "\r\n\r\n") + strlen("\r\n\r\n");
	FILE *file = xchecked(fopen(temp_path("page.gz"), "we"));

	fwrite(body, 1, response + size - body, file);
	fclose(file);
	return output_of(ARGS("sh", "-c", "zcat <\"$0\" | tr -d '\\000'", temp_path("page.gz")));
}

TEST(every_page_tells_of_the_leak_and_nothing_can_be_changed)
{
	struct child *leaker = workload_start(WORKLOAD("leaker", "40"));
	struct served served = served_start("-p", child_pid_text(leaker));
	const cJSON *report;
	const char *page;

	assert_string_equal(http_get(served.port, "/healthz"), "ok\n");
	workload_step(leaker);
	page = AWAIT_METRIC(served, 4000, "tideline_site_live_bytes", "leak (leaker.c:");
	assert_true(METRIC(page, "tideline_pool_live_bytes", "pool=\"heap\"") == 4000);
	assert_true(METRIC(page, "tideline_overhead_budget_ratio") == 0.02);
	assert_true(METRIC(page, "tideline_level", "heap") == 1);
	/* It would take syscall tracepoints. */
	assert_true(isnan(METRIC(page, "tideline_pool_traced", "mmap")));
	report = parse_json(http_get(served.port, "/report.json?any=query"));
	assert_true(bool_at(report, "complete"));
	assert_live(pool_named(report, "heap"), "leak", 40, 4000);
	assert_contains(http_get(served.port, "/"), "leaker.c");
	assert_contains(unzipped(served, "/debug/pprof/heap?pool=heap"), "leaker.c");
	assert_contains(response_to(served, "GET", "/debug/pprof/heap?pool=hal"), " 404 ");

	assert_contains(response_to(served, "POST", "/metrics"), " 405 ");
	assert_contains(response_to(served, "DELETE", "/"), "Allow: GET");
	assert_contains(response_to(served, "GET", "/metrics/more"), " 404 ");
	child_expect(leaker, 0);
	child_expect(served.child, 0);
	assert_string_equal(child_out(served.child), "");
}

TEST(with_no_target_it_watches_the_disks)
{
	struct loop_device disk = loop_device_new(MIB);
	const char *device = scope_printf("device=\"%s\"", disk.name), *page;
	struct served served =
		served_start("--dir", temp_path("flight"), "--latency-threshold", "1ns");
	double before;

	assert_int_equal(block_device_write(disk.fd, 0, 4096), 4096);
	page = AWAIT_METRIC(served, 4096, "tideline_block_bytes_total", device, "write");
	before = METRIC(page, "tideline_block_latency_seconds_count", device, "write");
	for (int i = 0; i < 50; i++)
		assert_int_equal(block_device_write(disk.fd, 0, 4096), 4096);
	AWAIT_METRIC(served, before + 50, "tideline_block_latency_seconds_bucket", device, "write",
		     "+Inf");
	assert_true(bool_at(report_of(await_files(flight_files("-latency-threshold"), 1)[0]),
			    "complete"));

	/* Debian's kernels would want CAP_SYS_ADMIN for one. */
	assert_string_equal(
		output_of(ARGS("find", scope_printf("/proc/%d/fd", child_pid(served.child)),
			       "-lname", "*perf_event*")),
		"");
	assert_refusal(child_start(TIDELINE("serve", "--listen",
					    scope_printf("127.0.0.1:%d", served.port))),
		       1, "in use", "--listen");
	assert_refusal(child_start(SERVE("--dir", temp_path("flight"))), 1, "another", "--dir");
	served_stop(served);
}

TEST(each_file_has_the_blocks_from_before_it)
{
	struct child *leaker = workload_start(WORKLOAD("leaker", "40"));
	struct served served = served_start("-p", child_pid_text(leaker), "--dir",
					    temp_path("flight"), "--rotate", "1s");
	const char **files;
	struct stat status;

	workload_step(leaker);
	AWAIT_METRIC(served, 40, "tideline_site_live_blocks", "leak (leaker.c:");
	await_files(flight_files("Z"), arrlen(files_matching(flight_files("Z"))) + 2);
	child_signal(served.child, SIGUSR1);
	assert_live(heap_in(await_files(flight_files("-signal"), 1)[0]), "leak", 40, 4000);
	workload_step(leaker);
	served_stop(served);

	files = files_matching(flight_files(""));
	array_for_each(file, files)
		assert_true(bool_at(report_of(*file), "complete"));
	assert_live(heap_in(arrlast(files)), "leak", 80, 8000);
	assert_return_code(stat(arrlast(files), &status), errno);
	assert_int_equal(status.st_mode & 0777, 0600);
}

TEST(an_oom_kill_is_set_aside_and_a_killed_recorder_leaves_a_capture)
{
	const char *cgroup = cgroup_with_memory(16 * MIB), **files;
	struct child *hog = sandbox_start((struct sandbox){ .cgroup = cgroup }, WORKLOAD("hog"));
	struct served served;
	const cJSON *report;

	child_await_out(hog, "ready");
	served = served_start("--cgroup", cgroup, "--dir", temp_path("flight"), EXACT);
	assert_int_equal(child_wait(hog), 128 + SIGKILL);
	report = report_of(await_files(flight_files("-oom-kill"), 1)[0]);
	assert_contains(json_shown(json_at(report, "processes")), "oom");
	assert_in_range(sum_sites(pool_named(report, "heap"), "hoard").live_blocks, 8, 17);

	AWAIT_METRIC(served, 1, "tideline_incidents_total", "oom-kill");
	sleep(1);
	child_signal(served.child, SIGKILL);
	child_wait(served.child);
	files = files_matching(flight_files("Z"));
	report = report_of(arrlast(files));
	assert_false(bool_at(report, "complete"));
	assert_in_range(sum_sites(pool_named(report, "heap"), "hoard").live_blocks, 8, 17);
}

TEST(a_failed_device_allocation_is_set_aside)
{
	struct child *client = workload_start(WORKLOAD("client_devices", "cuda"));
	struct served served =
		served_start("-p", child_pid_text(client), "--dir", temp_path("flight"));
	const cJSON *report;

	child_expect(client, 0);
	child_expect(served.child, 0);
	report = report_of(await_files(flight_files("-failed-allocation"), 1)[0]);
	assert_int_equal(cJSON_GetArraySize(json_at(report, "failed_allocs")), 1);
}

static void unmount(void *point)
{
	umount2(point, MNT_DETACH);
}

static void mount_small_disk(const char *directory, const char *options)
{
	assert_return_code(enter_private_mounts() ?: mkdir(directory, 0700) ?:
			   mount("tmpfs", directory, "tmpfs", 0, options), errno);
	scope_defer(unmount, (void *)directory);
}

TEST(a_small_disk_costs_the_oldest_rolling_files_and_no_incident)
{
	struct child *leaker = workload_start(WORKLOAD("leaker", "40"));
	struct served served;
	const char *first;

	mount_small_disk(temp_path("flight"), scope_printf("size=%ld", 7 * sysconf(_SC_PAGESIZE)));
	served = served_start("-p", child_pid_text(leaker), "--dir", temp_path("flight"),
			      "--rotate", "1s", EXACT);
	first = await_files(flight_files("Z"), 1)[0];
	workload_step(leaker);
	AWAIT_METRIC(served, 40, "tideline_site_live_blocks", "leak (leaker.c:");
	child_await_err(served.child, "rolling files go early");
	child_signal(served.child, SIGUSR1);
	assert_live(heap_in(await_files(flight_files("-signal"), 1)[0]), "leak", 40, 4000);
	assert_int_equal(access(first, F_OK), -1);
	served_stop(served);
}

TEST(a_full_disk_is_named_and_the_metrics_go_on)
{
	const char *directory = temp_path("flight"), *filler = temp_path("flight/filler");
	struct child *leaker = workload_start(WORKLOAD("leaker", "5000"));
	struct served served;

	mount_small_disk(directory, "size=64k");
	served = served_start("-p", child_pid_text(leaker), "--dir", directory, EXACT);
	await_files(flight_files("Z"), 1);
	child_wait(child_start(
		ARGS("dd", "if=/dev/zero", scope_printf("of=%s", filler), "bs=4096", "count=16")));
	workload_step(leaker);
	child_await_err(served.child, "No space left");
	AWAIT_METRIC(served, 5000, "tideline_pool_live_blocks");
	AWAIT_METRIC(served, 0, "tideline_flight_recording");

	assert_return_code(unlink(filler) ?: mount(NULL, directory, NULL, MS_REMOUNT, "size=4m"),
			   errno);
	/* The first has nothing to set aside, but begins a file. */
	child_signal(served.child, SIGUSR1);
	AWAIT_METRIC(served, 1, "tideline_flight_recording");
	child_signal(served.child, SIGUSR1);
	assert_live(heap_in(await_files(flight_files("-signal"), 1)[0]), "leak", 5000, 500000);
	served_stop(served);
}

/* The report is larger than what the sockets hold, and the ring smaller than what comes next. */
TEST(clients_that_do_not_read_cost_no_events)
{
	struct child *stacks = workload_start(WORKLOAD("many_stacks", "20000"));
	struct child *leaker = workload_start(WORKLOAD("leaker", "2000"));
	struct served served =
		served_start("-p", scope_printf("%d,%d", child_pid(stacks), child_pid(leaker)),
			     "--ring-size", "8m", EXACT);
	int rounds = 100, slow[3];
	const char *page;

	child_expect(stacks, 0);
	for (size_t i = 0; i < ARRAY_SIZE(slow); i++)
		slow[i] = http_send(served.port, "GET", "/report.json");
	for (int i = 0; i < rounds; i++)
		workload_step(leaker);
	page = AWAIT_METRIC(served, rounds * 2000, "tideline_pool_live_blocks");
	assert_true(METRIC(page, "tideline_lost_events_total", "ring_full") == 0);
	parse_json(strstr(http_receive(slow[0], NULL), "\r\n\r\n"));
	served_stop(served);
}

TEST(a_busy_heap_has_no_stale_value_between_windows)
{
	struct child *busy = workload_start(WORKLOAD("leaker", "1000000"));
	struct served served =
		served_start("-p", child_pid_text(busy), "--max-overhead", "0.1", "--dir",
			     temp_path("flight"), "--pool-threshold", "80MiB");
	const char *page;

	workload_step(busy);
	page = AWAIT_METRIC(served, 0, "tideline_pool_traced", "heap");
	assert_true(isnan(METRIC(page, "tideline_pool_live_bytes", "heap")));
	assert_true(isnan(METRIC(page, "tideline_site_live_bytes")));
	AWAIT_METRIC(served, 1, "tideline_level", "pools");
	/* It leaked 100 MB, and the one window saw little of that. */
	assert_true(int_at(heap_in(await_files(flight_files("-pool-threshold"), 1)[0]),
			   "peak_bytes") < 80 * (int64_t)MIB);
	served_stop(served);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(every_page_tells_of_the_leak_and_nothing_can_be_changed),
		SCOPED_TEST(an_oom_kill_is_set_aside_and_a_killed_recorder_leaves_a_capture),
	};
	/* No kernel makes a difference to these, and each start of tideline is slow in a guest. */
	const struct CMUnitTest host_tests[] = {
		SCOPED_TEST(with_no_target_it_watches_the_disks),
		SCOPED_TEST(each_file_has_the_blocks_from_before_it),
		SCOPED_TEST(a_failed_device_allocation_is_set_aside),
		SCOPED_TEST(clients_that_do_not_read_cost_no_events),
		SCOPED_TEST(a_busy_heap_has_no_stale_value_between_windows),
		SCOPED_TEST(a_small_disk_costs_the_oldest_rolling_files_and_no_incident),
		SCOPED_TEST(a_full_disk_is_named_and_the_metrics_go_on),
	};

	return run_group(tests, NULL) + (in_guest() ? 0 : run_group(host_tests, NULL));
}
