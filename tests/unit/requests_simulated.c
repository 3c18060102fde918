/* Simulated runs against what really happened in them. In this process, under the sanitizers. */
#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#include "requests/load.h"
#include "requests/merged_workers.h"
#include "requests/summary.h"
#include "requests/timeline.h"
#include "tests/support/request_simulation.h"
#include "tests/support/request_trace.h"

#define ALL_FILES (REQUEST_TABLE | SCHEDULER_DUMPS | WORKER_FILES | WORKBOOKS)

static const struct simulation_options runs[] = {
	{ .seed = 1, .requests = 12, .mean_tokens = 8, .instances = 1, .ranks = 1, .turns = 3 },
	{ .seed = 2,
	  .requests = 48,
	  .mean_tokens = 6,
	  .instances = 3,
	  .ranks = 2,
	  .turns = 12,
	  .wide = true,
	  .mishaps = true },
	/* More than a batch holds, so that some wait. */
	{ .seed = 3,
	  .requests = 60,
	  .mean_tokens = 8,
	  .instances = 1,
	  .ranks = 1,
	  .turns = 1,
	  .mishaps = true },
};

static struct simulation *simulate(const struct simulation_options *options)
{
	struct simulation *simulation = simulation_run(options);

	scope_defer(simulation_free, simulation);
	return simulation;
}

static const char *written(const struct simulation *simulation, unsigned int files)
{
	const char *folder =
		temp_path(scope_printf("run-%d-%u", (int)simulation->options.seed, files));

	simulation_write(simulation, folder, files);
	return folder;
}

/* False if the input is refused. Its messages go to a file. */
static bool try_converting(const char *folder, struct conversion *made)
{
	int log = open(temp_path("log"), O_WRONLY | O_CREAT | O_TRUNC, 0600),
	    saved = dup(STDERR_FILENO);
	struct request_options options = { .keep_worker_cells = true };
	struct request_set *set = NULL;
	struct chrome_writer *writer;
	struct summary summary;
	FILE *json;
	int err;

	arrput(options.paths, folder);
	dup2(log, STDERR_FILENO);
	err = requests_load(&options, &set);
	dup2(saved, STDERR_FILENO);
	close(saved);
	close(log);
	arrfree(options.paths);
	made->warnings = file_contents(temp_path("log"), NULL);
	if (err)
		return false;

	assert_int_equal(chrome_writer_open(temp_path("trace"), request_set_start_ns(set), &writer),
			 0);
	timeline_write(set, writer);
	assert_int_equal(chrome_writer_close(writer), 0);
	if (set->input_counts[INPUT_WORKER_TABLE])
		assert_int_equal(merged_workers_write(set, temp_path("merged")), 0);
	summary_compute(&summary, set, 3);
	json = xchecked(fopen(temp_path("summary"), "we"));
	summary_print_json(&summary, json);
	fclose(json);
	summary_release(&summary);
	request_set_free(set);
	made->timeline = timeline_parse(file_contents(temp_path("trace"), NULL));
	made->summary = parse_json(file_contents(temp_path("summary"), NULL));
	return true;
}

static struct conversion converted(const struct simulation *simulation, unsigned int files)
{
	struct conversion made;

	if (!try_converting(written(simulation, files), &made))
		fail_with("refused: %s", made.warnings);
	return made;
}

static void assert_phase(const struct timeline *timeline, const char *key, const char *stage,
			 int64_t start_us, int64_t end_us)
{
	const cJSON *slice = slice_of(timeline, key, stage);

	assert_int_equal(has_arg(slice, "unfinished"), !end_us);
	assert_span(timeline, slice, start_us,
		    end_us ? MAX(end_us, start_us) : slice_end_us(timeline, slice));
}

static void assert_engine_phases(const struct timeline *timeline,
				 const struct simulated_request *request)
{
	assert_phase(timeline, request->key, "schedule_dur", request->added_us,
		     request->scheduled_us);
	assert_phase(timeline, request->key, "prefill", request->scheduled_us,
		     request->first_token_us);
	/* Only its steps show that an aborted request got as far. */
	if (request->finished_us || slices_of(timeline, request->key, "step"))
		assert_phase(timeline, request->key, "decode", request->first_token_us,
			     request->finished_us);
	assert_phase(timeline, request->key, "total_execution", request->added_us,
		     request->finished_us);
}

/* Each step has its phase and its row's values, and lies within tolerance_us of its time. */
static void assert_steps(const struct simulation *simulation, const struct timeline *timeline,
			 const struct simulated_request *request, const char *key,
			 int64_t tolerance_us)
{
	const cJSON **slices = slices_of(timeline, key, "step");

	assert_int_equal(arrlen(slices), arrlen(request->seats));
	array_for_each(seat, request->seats) {
		const struct simulated_step *step =
			&simulation->instances[request->instance].steps[seat->step];
		const cJSON *slice = slices[seat - request->seats];

		assert_string_equal(text_at(slice, "cat"), seat->prefill ? "prefill" : "decode");
		assert_int_equal(int_at(slice, "args.step_number"), seat->step);
		assert_int_equal(int_at(slice, "args.batch_num"), arrlen(step->seats));
		assert_int_equal(bool_at(slice, "args.with_prefill"), step->with_prefill);
		assert_int_equal(has_arg(slice, "estimated"), tolerance_us > 0);
		assert_in_range(llabs(slice_start_us(timeline, slice) - step->start_us), 0,
				tolerance_us);
		assert_in_range(llabs(slice_end_us(timeline, slice) - step->end_us), 0,
				tolerance_us);
		if (!tolerance_us)
			assert_int_equal(int_at(slice, "args.seq_len"), seat->seq_len);
	}
}

TEST(every_phase_and_step_is_exact)
{
	for (size_t run = 0; run < ARRAY_SIZE(runs); run++) {
		const struct simulation *simulation = simulate(&runs[run]);
		struct conversion made = converted(simulation, ALL_FILES);
		const cJSON *count;

		array_for_each(request, simulation->requests) {
			assert_phase(&made.timeline, request->key, "router", request->sent_us,
				     request->fate == UNANSWERED ? 0 : request->answered_us);
			if (request->fate != UNRECORDED)
				assert_engine_phases(&made.timeline, request);
			assert_steps(simulation, &made.timeline, request, request->key, 0);
		}
		assert_int_equal(int_at(made.summary, "overall.requests"), runs[run].requests);
		cJSON_ArrayForEach(count, json_at(made.summary, "left_out"))
			assert_true(!count->valueint || !strcmp(count->string, "foreign_cells"));
	}
}

TEST(every_rank_has_a_track_with_each_steps_parts_inside)
{
	const struct simulation *simulation =
		simulate(&(struct simulation_options){ .seed = 4,
						       .requests = 6,
						       .mean_tokens = 5,
						       .instances = 1,
						       .ranks = 2,
						       .turns = 2 });
	struct conversion made = converted(simulation, REQUEST_TABLE | WORKER_FILES);
	const cJSON **steps = slices_in(&made.timeline, "worker"), **parts = NULL;
	const struct simulated_step *truth = simulation->instances[0].steps;

	assert_int_equal(arrlen(steps), 2 * arrlen(truth));
	array_for_each(step, truth) {
		const cJSON **ranks = &steps[2 * (step - truth)];

		assert_span(&made.timeline, ranks[0], step->start_us, step->end_us);
		assert_int_equal(slice_start_us(&made.timeline, ranks[1]),
				 step->start_us + SIMULATED_RANK_LAG_US);
		assert_string_equal(process_of(&made.timeline, ranks[1]), "Instance " ADDRESS);
	}
	parts = slices_in(&made.timeline, "worker_part");
	assert_int_equal(arrlen(parts), SIMULATED_PARTS * arrlen(steps));
	array_for_each(step, truth) {
		int64_t at_us = step->start_us;

		for (int part = 0; part < SIMULATED_PARTS;
		     at_us += step->part_us[part++], parts++) {
			while (int_at(*parts, "tid") != int_at(steps[0], "tid"))
				parts++;
			assert_span(&made.timeline, *parts, at_us, at_us + step->part_us[part]);
		}
	}
}

TEST(worker_files_alone_give_exact_steps)
{
	for (size_t run = 0; run < ARRAY_SIZE(runs); run++) {
		const struct simulation *simulation = simulate(&runs[run]);
		struct conversion made = converted(simulation, WORKER_FILES);

		array_for_each(request, simulation->requests)
			assert_steps(simulation, &made.timeline, request, request->key, 0);
		assert_int_equal(cJSON_GetArraySize(json_at(made.summary, "instances")),
				 runs[run].instances);
		assert_true(cJSON_IsNull(json_at(made.summary, "overall.ttft_ns.p50")));
		assert_string_equal(made.warnings, "");
	}
}

TEST(scheduler_dumps_alone_give_the_engines_phases)
{
	const struct simulation *simulation = simulate(&runs[1]);
	struct conversion made = converted(simulation, SCHEDULER_DUMPS);

	array_for_each(request, simulation->requests) {
		if (request->fate == UNRECORDED)
			continue;
		assert_engine_phases(&made.timeline, request);
		assert_true(has_text(slice_of(&made.timeline, request->key, "prefill"),
				     "args.app_id", request->app_id));
	}
	assert_int_equal(cJSON_GetArraySize(json_at(made.summary, "instances")), runs[1].instances);
}

TEST(workbooks_beside_the_table_give_steps_within_milliseconds)
{
	const struct simulation *simulation = simulate(&runs[1]);
	struct conversion made = converted(simulation, REQUEST_TABLE | WORKBOOKS);

	array_for_each(request, simulation->requests) {
		bool bounded = request->fate != UNRECORDED && request->fate != ABORTED;

		assert_steps(simulation, &made.timeline, request,
			     request->fate == UNRECORDED ? request->id : request->key,
			     bounded ? 3000 : 200000);
	}
	assert_int_equal(int_at(made.summary, "overall.token_gap_ns.count"), 0);
	assert_true(cJSON_IsNull(json_at(made.summary, "overall.decode_lost_to_prefill.lost_ns")));
}

TEST(workbooks_alone_give_steps_marked_as_estimated)
{
	const struct simulation *simulation = simulate(&runs[1]);
	struct conversion made = converted(simulation, WORKBOOKS);

	array_for_each(request, simulation->requests)
		assert_steps(simulation, &made.timeline, request, request->id, INT64_MAX);
	assert_true(cJSON_IsNull(json_at(made.summary, "start_unix_us")));
	assert_contains(made.warnings, "estimated");
}

/* p is the nearest rank: the least sample that at least that share of them do not exceed. */
static void assert_percentiles(const cJSON *group, const char *metric, int64_t *samples)
{
	static const struct {
		const char *name;
		size_t percent;
	} ranks[] = { { "p50", 50 }, { "p90", 90 }, { "p99", 99 }, { "max", 100 } };

	assert_int_equal(int_at(json_at(group, metric), "count"), arrlen(samples));
	for (size_t i = 0; i < ARRAY_SIZE(ranks); i++) {
		int64_t p = int_at(json_at(group, metric), ranks[i].name);
		size_t below = 0, up_to = 0;

		array_for_each(sample, samples) {
			below += *sample < p;
			up_to += *sample <= p;
		}
		assert_true(100 * below < ranks[i].percent * arrlenu(samples));
		assert_true(100 * up_to >= ranks[i].percent * arrlenu(samples));
	}
	arrfree(samples);
}

static void assert_latencies(const struct simulation *simulation, const cJSON *group, int instance)
{
	int64_t *waits = NULL, *ttfts = NULL, *tpots = NULL, *gaps = NULL, *lengths = NULL;

	array_for_each(request, simulation->requests) {
		const struct simulated_step *steps = simulation->instances[request->instance].steps;

		if (instance >= 0 && request->instance != instance)
			continue;
		array_for_each(seat, request->seats) {
			if (!seat->prefill)
				arrput(gaps, 1000 * (steps[seat->step].end_us -
						     steps[seat[-1].step].end_us));
		}
		if (request->fate != UNANSWERED)
			arrput(lengths, 1000 * (request->answered_us - request->sent_us));
		if (request->fate == UNRECORDED)
			continue;
		arrput(waits, 1000 * (request->scheduled_us - request->added_us));
		arrput(ttfts, 1000 * (request->first_token_us - request->added_us));
		if (request->finished_us && request->output_len > 1)
			arrput(tpots, 1000 * (request->finished_us - request->first_token_us) /
					      (request->output_len - 1));
	}
	assert_percentiles(group, "queue_wait_ns", waits);
	assert_percentiles(group, "ttft_ns", ttfts);
	assert_percentiles(group, "tpot_ns", tpots);
	assert_percentiles(group, "token_gap_ns", gaps);
	assert_percentiles(group, "end_to_end_ns", lengths);
}

TEST(percentiles_are_right_overall_and_per_instance)
{
	const struct simulation *simulation = simulate(&runs[1]);
	struct conversion made = converted(simulation, REQUEST_TABLE | WORKER_FILES);

	assert_latencies(simulation, json_at(made.summary, "overall"), -1);
	array_for_each(instance, simulation->instances)
		assert_latencies(
			simulation,
			find_with(json_at(made.summary, "instances"), "address", instance->address),
			instance - simulation->instances);
}

/* The counter's value at a time. */
static int64_t level_at(const struct timeline *timeline, const char *name, const char *key,
			int64_t time_us)
{
	const cJSON *event;
	int64_t level = 0;

	cJSON_ArrayForEach(event, json_at(timeline->root, "traceEvents")) {
		if (has_text(event, "ph", "C") && has_text(event, "name", name) &&
		    slice_start_us(timeline, event) <= time_us)
			level = int_at(json_at(event, "args"), key);
	}
	return level;
}

TEST(counters_follow_the_batch_and_the_queue)
{
	const struct simulation *simulation =
		simulate(&(struct simulation_options){ .seed = 5,
						       .requests = 50,
						       .mean_tokens = 4,
						       .instances = 1,
						       .ranks = 2,
						       .turns = 1 });
	struct conversion made = converted(simulation, REQUEST_TABLE | WORKER_FILES);
	int64_t longest_queue = 0;

	array_for_each(step, simulation->instances[0].steps) {
		int64_t now_us = step->start_us + 1000, queued = 0;

		array_for_each(request, simulation->requests)
			queued += request->added_us <= now_us && now_us < request->scheduled_us;
		longest_queue = MAX(longest_queue, queued);
		assert_int_equal(level_at(&made.timeline, "batch", "size", now_us),
				 arrlen(step->seats));
		assert_int_equal(level_at(&made.timeline, "batch", "tokens", now_us), step->tokens);
		assert_int_equal(level_at(&made.timeline, "requests", "running", now_us),
				 arrlen(step->seats));
		assert_int_equal(level_at(&made.timeline, "requests", "queued", now_us), queued);
	}
	assert_true(longest_queue > 1);
	assert_int_equal(level_at(&made.timeline, "batch", "size", INT64_MAX), 0);
}

static void save(const char *path, const char *data, size_t size)
{
	FILE *file = xchecked(fopen(path, "we"));

	assert_int_equal(fwrite(data, 1, size, file), size);
	fclose(file);
}

TEST(damaged_files_give_a_sound_trace_or_a_named_refusal)
{
	static const char replacements[] = "0123456789012345678901234567890123456789,,\"\n|/.-e";
	const char *folder = written(simulate(&(struct simulation_options){ .seed = 6,
									    .requests = 3,
									    .mean_tokens = 3,
									    .instances = 1,
									    .ranks = 2,
									    .turns = 3 }),
				     ALL_FILES);
	size_t accepted = 0, size;
	struct conversion made;
	uint64_t seed = 6;
	glob_t files;

	assert_int_equal(glob(scope_printf("%s/*", folder), 0, NULL, &files), 0);
	for (int round = 0; round < 200; round++) {
		const char *path = files.gl_pathv[round % files.gl_pathc];
		const char *original = file_contents(path, &size);
		char *damaged = file_contents(path, &size);

		for (int changes = 1 + round % 3; changes; changes--)
			damaged[test_random(&seed) % size] =
				replacements[test_random(&seed) % sizeof(replacements)];
		save(path, damaged, round % 11 ? size : test_random(&seed) % size);
		if (try_converting(folder, &made))
			accepted++;
		else
			assert_contains(made.warnings, path);
		save(path, original, size);
	}
	assert_in_range(accepted, 20, 180);
	globfree(&files);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(every_phase_and_step_is_exact),
		SCOPED_TEST(every_rank_has_a_track_with_each_steps_parts_inside),
		SCOPED_TEST(worker_files_alone_give_exact_steps),
		SCOPED_TEST(scheduler_dumps_alone_give_the_engines_phases),
		SCOPED_TEST(workbooks_beside_the_table_give_steps_within_milliseconds),
		SCOPED_TEST(workbooks_alone_give_steps_marked_as_estimated),
		SCOPED_TEST(percentiles_are_right_overall_and_per_instance),
		SCOPED_TEST(counters_follow_the_batch_and_the_queue),
		SCOPED_TEST(damaged_files_give_a_sound_trace_or_a_named_refusal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
