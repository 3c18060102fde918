/* What `tideline requests` makes of each thing that can happen to a request. */
#include "tests/support/request_trace.h"
#include "tests/support/request_workbook.h"

#define A	"chatcmpl-a--0"
#define B	"chatcmpl-b--0"
#define DECODER "192.0.2.9 IntegratedWorker pid=90"

static void add_one_request(void)
{
	add_input(TABLE_CSV, TABLE_HEADER TABLE_ROW("a", 0));
	add_input(STEPS_CSV, STEPS_HEADER STEPS_OF(WORKER, A));
}

/* b's prefill shares a's second step, and then has a step to itself. */
static struct conversion convert_mixed_batches(void)
{
	add_input(TABLE_CSV, TABLE_HEADER TABLE_ROW("a", 0) "b--0,b," ADDRESS "," T "1.05," T
							    "1.18," T "1.06," T "1.1005," T
							    "1.171," T "1.171,90,1," B "\n");
	add_input(STEPS_CSV, STEPS_HEADER STEP(A, 1, 1.021, 1.079, "True,1,40,[40]")
				     STEP(A "|" B, 2, 1.101, 1.151, "True,2,61,\"[41, 60]\"")
					     STEP(B, 3, 1.152, 1.17, "True,1,30,[90]")
						     STEP(A, 4, 1.179, 1.199, "False,1,1,[42]"));
	return convert();
}

TEST(slices_keep_the_categories_and_arguments_that_users_query)
{
	static const struct {
		const char *stage, *category, *name, *args;
	} kinds[] = {
		{ "router", "router", "Router: req_mpl-a--0", "start_time end_time" },
		{ "schedule_dur", "schedule", "Schedule: req_mpl-a--0",
		  "add_tick schedule_tick wait_time_ms" },
		{ "total_execution", "total_execution", "Total: req_mpl-a--0",
		  "add_tick finish_tick total_time_ms schedule_time_ms prefill_time_ms decode_time_ms" },
		{ "prefill_step", "prefill", "Prefill-t0-p-b1: req_mpl-a--0",
		  "step_type step_number step_sequence step_duration_ms absolute_start_time absolute_end_time "
		  "relative_start attn_state seq_lens with_prefill batch_num num_actual_tokens prepare_input_time "
		  "aclgraph_dispatcher_time forward_time post_process_time step_inter_time" },
	};
	struct conversion made;

	add_one_request();
	made = convert();
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		const cJSON *slice = slice_of(&made.timeline, A, kinds[i].stage);
		char *args = scope_printf("request_display app_id address %s", kinds[i].args);

		assert_string_equal(text_at(slice, "cat"), kinds[i].category);
		assert_string_equal(text_at(slice, "name"), kinds[i].name);
		assert_string_equal(process_of(&made.timeline, slice), "Instance " ADDRESS);
		for (const char *arg; (arg = strsep(&args, " "));)
			json_at(json_at(slice, "args"), arg);
	}
	assert_string_equal(made.warnings, "");
}

TEST(a_decode_step_in_a_batch_with_prefill_is_decode)
{
	struct conversion made = convert_mixed_batches();
	const cJSON **steps = slices_of(&made.timeline, A, "decode_step");

	assert_int_equal(arrlen(steps), 2);
	assert_true(bool_at(steps[0], "args.with_prefill"));
	assert_int_equal(arrlen(slices_of(&made.timeline, B, "prefill_step")), 2);
}

TEST(a_steps_times_and_arguments_come_from_one_row)
{
	struct conversion made = convert_mixed_batches();
	const cJSON **steps = slices_of(&made.timeline, A, "step");

	assert_span(&made.timeline, steps[1], AT(1101000), AT(1151000));
	assert_string_equal(text_at(steps[1], "args.seq_lens"), "[41, 60]");
	assert_int_equal(int_at(steps[1], "args.num_actual_tokens"), 61);
	assert_span(&made.timeline, steps[2], AT(1179000), AT(1199000));
	assert_string_equal(text_at(steps[2], "args.step_sequence"), "t3-d-b1");
}

TEST(decode_time_lost_to_prefill_counts_slower_and_missed_steps)
{
	const cJSON *lost =
		json_at(convert_mixed_batches().summary, "overall.decode_lost_to_prefill");

	/* The shared step took 50 ms for the usual 20, and the missed one took 18. */
	assert_int_equal(int_at(lost, "lost_ns"), (30 + 18) * 1000000);
	assert_int_equal(int_at(lost, "decode_ns"), 120 * 1000000);
	assert_int_equal(int_at(lost, "shared_steps"), 1);
	assert_int_equal(int_at(lost, "missed_steps"), 1);
}

TEST(turn_1_does_not_get_the_steps_of_turn_10)
{
	struct conversion made;

	add_input(TABLE_CSV, TABLE_HEADER TABLE_ROW("a", 1));
	add_input(STEPS_CSV, STEPS_HEADER STEPS_OF(WORKER, "chatcmpl-a--1")
				     STEP("chatcmpl-a--10", 4, 5.0, 5.1, "True,1,9,[9]"));
	made = convert();
	assert_int_equal(arrlen(slices_of(&made.timeline, "chatcmpl-a--1", "step")), 3);
	assert_int_equal(arrlen(slices_of(&made.timeline, "chatcmpl-a--10", "step")), 1);
	assert_int_equal(int_at(made.summary, "marked.steps_only"), 1);
}

TEST(the_routers_end_time_is_the_real_one)
{
	add_one_request();
	convert();
	assert_contains(file_contents(temp_path("trace.json"), NULL), "\"end_time\":" T "1.21}");
}

TEST(one_token_aborted_and_unrecorded_requests_show_what_is_known)
{
	struct conversion made;

	add_input(TABLE_CSV, TABLE_HEADER "a--0,a," ADDRESS "," T "1.0," T "1.2," T "1.01," T
					  "1.02," T "1.100003," T "1.1,40,1," A "\n"
					  "b--0,b," ADDRESS "," T "1.0," T "1.3," T "1.01," T
					  "1.02," T "1.1,0.0,0,0," B "\n"
					  "c--0,c," ADDRESS "," T "1.0," T "1.4,,,,,,,\n"
					  "d--0,d," ADDRESS ",,,,,,,,,\n"
					  ",e," ADDRESS "," TIMES ",40,3,\n");
	add_input(STEPS_CSV, STEPS_HEADER STEPS_OF(WORKER, B));
	made = convert();
	assert_span(&made.timeline, slice_of(&made.timeline, A, "decode"), AT(1100003),
		    AT(1100003));
	assert_span(&made.timeline, slice_of(&made.timeline, B, "total_execution"), AT(1010000),
		    AT(1199000));
	assert_true(bool_at(slice_of(&made.timeline, B, "decode"), "args.unfinished"));
	assert_false(has_arg(slice_of(&made.timeline, B, "total_execution"), "total_time_ms"));
	assert_true(has_text(slice_of(&made.timeline, "c--0", "router"), "args.status",
			     "no_engine_record"));
	assert_int_equal(int_at(made.summary, "overall.tpot_ns.count"), 0);
	assert_int_equal(int_at(made.summary, "marked.one_token"), 1);
	assert_int_equal(int_at(made.summary, "marked.unfinished"), 1);
	assert_int_equal(int_at(made.summary, "marked.no_engine_record"), 1);
	assert_int_equal(int_at(made.summary, "left_out.rows_without_time"), 1);
	assert_int_equal(int_at(made.summary, "left_out.rows_without_id"), 1);
}

TEST(rows_without_an_address_or_app_id_are_grouped_as_unknown)
{
	struct conversion made;

	add_input(TABLE_CSV, TABLE_HEADER "a--0,a,," TIMES ",40,3," A "\n"
					  "b--0,," ADDRESS "," TIMES ",40,3," B "\n");
	add_input(STEPS_CSV, STEPS_HEADER STEPS_OF(WORKER, A));
	made = convert();
	assert_string_equal(process_of(&made.timeline, slice_of(&made.timeline, A, "prefill_step")),
			    "Instance unknown");
	assert_true(has_text(slice_of(&made.timeline, B, "router"), "args.app_id", "unknown"));
	assert_contains(made.warnings, "without an address");
	assert_contains(made.warnings, "without an app_id");
}

TEST(a_router_slice_without_an_end_lasts_to_the_last_known_time)
{
	struct conversion made;

	add_input(TABLE_CSV, TABLE_HEADER "a--0,a," ADDRESS "," T "1.0,," T "1.01," T "1.02," T
					  "1.1," T "1.2,40,3," A "\n");
	made = convert();
	assert_span(&made.timeline, slice_of(&made.timeline, A, "router"), AT(1000000),
		    AT(1200000));
	assert_true(bool_at(slice_of(&made.timeline, A, "router"), "args.unfinished"));
	assert_true(cJSON_IsNull(json_at(made.summary, "overall.end_to_end_ns.max")));
	assert_int_equal(int_at(made.summary, "overall.engine_ns.max"), 190000000);
}

static void assert_decoded_elsewhere(const struct timeline *timeline)
{
	const cJSON **decodes = slices_of(timeline, A, "decode_step");

	assert_string_equal(process_of(timeline, slice_of(timeline, A, "prefill_step")),
			    "Instance " ADDRESS);
	assert_int_equal(arrlen(decodes), 2);
	assert_string_equal(process_of(timeline, decodes[1]), "Instance 192.0.2.9 pid=90");
	assert_in_range(slice_start_us(timeline, decodes[0]), AT(1100000), AT(1101000));
}

TEST(ranks_are_merged_and_a_decode_instance_is_kept_apart)
{
	struct conversion made;

	add_input(TABLE_CSV, TABLE_HEADER TABLE_ROW("a", 0));
	add_input("0.csv", STEPS_HEADER STEP(A, 1, 1.021, 1.099, "True,1,40,[40]"));
	add_input("1.csv",
		  STEPS_HEADER STEP_OF("192.0.2.1 W pid=71", A, 1, 1.022, 1.1, "True,1,40,[40]"));
	add_input("2.csv", STEPS_HEADER STEP_OF(DECODER, A, 1, 1.101, 1.149, "False,1,1,[41]")
				   STEP_OF(DECODER, A, 2, 1.151, 1.199, "False,1,1,[42]"));
	made = convert();
	assert_decoded_elsewhere(&made.timeline);
	assert_int_equal(arrlen(slices_in(&made.timeline, "worker")), 4);
}

TEST(every_worker_request_and_sheet_of_a_workbook_is_read)
{
	struct conversion made;

	add_input(TABLE_CSV, TABLE_HEADER TABLE_ROW("a", 0) TABLE_ROW("b", 0) TABLE_ROW("c", 0));
	workbook_write(input_path("a--0_statistic.xlsx"),
		       "a--0\n" DECODER " detail|t0-d-b1 48|t1-d-b1 48\n" WORKER
		       " detail|t0-p-b1 78\n192.0.2.1 W pid=71 detail|t0-p-b1 77\n"
		       "b--0\n" WORKER " detail|t1-p-b1 78|t2-d-b1 48\f"
		       "c--0\n" WORKER " detail|t3-p-b1 78",
		       SHARED_STRINGS);
	made = convert();
	assert_decoded_elsewhere(&made.timeline);
	assert_int_equal(arrlen(slices_of(&made.timeline, B, "step")), 2);
	assert_int_equal(arrlen(slices_of(&made.timeline, "chatcmpl-c--0", "step")), 1);
}

TEST(a_rank_fills_in_for_one_whose_file_ends_early)
{
	struct conversion made;

	add_input("0.csv", STEPS_HEADER STEP(A, 1, 1.021, 1.099, "True,1,40,[40]"));
	add_input("1.csv", STEPS_HEADER STEPS_OF("192.0.2.1 W pid=71", A));
	made = convert();
	assert_int_equal(arrlen(slices_of(&made.timeline, A, "step")), 3);
	assert_string_equal(process_of(&made.timeline, slices_of(&made.timeline, A, "step")[2]),
			    "Instance 192.0.2.1 pid=70");
}

TEST(worker_rows_are_trusted_over_a_workbook_with_more_cells)
{
	struct conversion made;

	add_one_request();
	workbook_write(input_path("a--0_statistic.xlsx"),
		       "a--0\n" WORKER
		       " detail|t0-p-b1 78|t1-d-b1 48|t2-d-b1 48|t3-d-b1 9|t4-d-b1 9",
		       INLINE_STRINGS);
	made = convert();
	assert_int_equal(arrlen(slices_of(&made.timeline, A, "step")), 3);
	assert_int_equal(int_at(made.summary, "left_out.cells_without_row"), 2);
	assert_contains(made.warnings, "a--0_statistic.xlsx");
}

TEST(a_request_that_spans_two_dumps_is_in_order_of_time)
{
	struct conversion made;
	const cJSON **steps;

	add_input("1 later.csv", STEPS_HEADER STEP(A, 3, 1.151, 1.199, "False,1,1,[42]"));
	add_input("2 earlier.csv", STEPS_HEADER STEP(A, 1, 1.021, 1.099, "True,1,40,[40]")
					   STEP(A, 2, 1.101, 1.149, "False,1,1,[41]"));
	made = convert();
	steps = slices_of(&made.timeline, A, "step");
	assert_string_equal(text_at(steps[0], "name"), "Prefill-t0-p-b1: req_mpl-a--0");
	assert_string_equal(text_at(steps[2], "name"), "Decode-t2-d-b1: req_mpl-a--0");
}

TEST(every_form_of_key_finds_its_request)
{
	static const char *const keys[] = { "cmpl-a--0-0", "chatcmpl-b--0-decode-0badf00d-r2",
					    "cmpl-plain-0" };
	struct conversion made;

	add_input(TABLE_CSV,
		  TABLE_HEADER "a--0,a," ADDRESS "," TIMES ",40,3,cmpl-a--0-0\n"
			       "b--0,b," ADDRESS "," TIMES ",40,3,\nplain,c," ADDRESS "," TIMES
			       ",40,3,\n" TABLE_ROW("d", 0) TABLE_ROW("stepless", 0));
	add_input("copy of " STEPS_CSV,
		  STEPS_HEADER STEPS_OF(
			  WORKER, "cmpl-a--0-0|chatcmpl-b--0-decode-0badf00d-r2|cmpl-plain-0"));
	workbook_write(input_path("d--0_statistic.xlsx"), "d--0\n192.0.2.1:75\ndetail|t0-p-b1 78",
		       INLINE_STRINGS);
	made = convert();
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		slice_of(&made.timeline, keys[i], "router");
		assert_int_equal(arrlen(slices_of(&made.timeline, keys[i], "step")), 3);
	}
	assert_true(has_text(slice_of(&made.timeline, "chatcmpl-d--0", "step"), "args.worker",
			     "192.0.2.1 pid=75"));
	assert_int_equal(int_at(made.summary, "marked.no_steps"), 1);
	assert_contains(made.warnings, TABLE_CSV "', line 6");
}

TEST(a_retry_keeps_its_own_ticks_and_steps)
{
	struct conversion made;

	add_input(TABLE_CSV,
		  TABLE_HEADER TABLE_ROW("a", 0) "a--0,a," ADDRESS "," T "2.0," T "2.3," T "2.01," T
						 "2.02," T "2.1," T "2.1,40,1," A "-r1\n");
	add_input(STEPS_CSV,
		  STEPS_HEADER STEPS_OF(WORKER, A) STEP(A "-r1", 4, 2.03, 2.09, "True,1,40,[40]"));
	made = convert();
	assert_int_equal(arrlen(slices_of(&made.timeline, A, "step")), 3);
	assert_span(&made.timeline, slice_of(&made.timeline, A "-r1", "prefill_step"), AT(2030000),
		    AT(2090000));
}

TEST(an_absent_timing_column_costs_only_its_argument)
{
	struct conversion made;

	add_input(STEPS_CSV, "title,step_start_time,step_finished_time,post_process_time\n" WORKER
			     "/npu:0/" A "/1," T "1.021," T "1.099,1.5\n");
	made = convert();
	assert_false(has_arg(slice_of(&made.timeline, A, "step"), "forward_time"));
	assert_true(real_at(slice_of(&made.timeline, A, "step"), "args.post_process_time") == 1.5);
	assert_contains(made.warnings, "no column forward_time");
}

TEST(an_empty_timing_cell_is_omitted_and_a_missing_end_is_rebuilt)
{
	struct conversion made;
	const cJSON *step;

	add_input(STEPS_CSV, STEPS_HEADER WORKER "/npu:0/" A "/1," T
						 "1.021,0,True,1,40,[40],0,NaN,2.0,,15.5,0,0,0\n"
						 ",0,0,0,0,0,0,0,0,2.0,0,0,0,0,0\n");
	made = convert();
	step = slice_of(&made.timeline, A, "step");
	assert_false(has_arg(step, "aclgraph_dispatcher_time") ||
		     has_arg(step, "step_inter_time") || has_arg(step, "attn_state"));
	assert_span(&made.timeline, step, AT(1021000), AT(1038500));
	assert_true(bool_at(step, "args.end_rebuilt"));
	assert_int_equal(int_at(made.summary, "left_out.steps_without_start"), 1);
}

TEST(concurrent_requests_of_a_trajectory_get_lanes_of_their_own)
{
	struct conversion made;

	add_input(TABLE_CSV, TABLE_HEADER TABLE_ROW("a", 0) "a--1,a," ADDRESS "," T "1.005," T
							    "1.3," T "1.015," T "1.05," T "1.15," T
							    "1.25,40,3,chatcmpl-a--1\n");
	/* Steps of a pipeline overlap too. */
	add_input(STEPS_CSV,
		  STEPS_HEADER STEPS_OF(WORKER, A) STEP(A, 4, 1.16, 1.25, "False,1,1,[43]"));
	made = convert();
	assert_int_not_equal(int_at(slice_of(&made.timeline, A, "router"), "tid"),
			     int_at(slice_of(&made.timeline, "chatcmpl-a--1", "router"), "tid"));
	assert_int_equal(arrlen(slices_of(&made.timeline, A, "step")), 4);
}

TEST(repeated_rows_are_drawn_once_and_counted)
{
	struct conversion made;

	add_input(TABLE_CSV, TABLE_HEADER TABLE_ROW("a", 0) TABLE_ROW("b", 0) TABLE_ROW("a", 0));
	add_input(STEPS_CSV, STEPS_HEADER STEPS_OF(WORKER, A));
	add_input("copy.csv", STEPS_HEADER STEPS_OF(WORKER, A));
	made = convert();
	slice_of(&made.timeline, A, "router");
	slice_of(&made.timeline, A, "prefill_step");
	assert_int_equal(int_at(made.summary, "left_out.repeated_requests"), 1);
	assert_int_equal(int_at(made.summary, "left_out.repeated_steps"), 3);
	assert_contains(made.warnings, "repeat");
}

TEST(both_ends_are_rounded_before_they_are_subtracted)
{
	struct conversion made;
	const cJSON *step;

	add_input(STEPS_CSV, STEPS_HEADER STEP(A, 1, 1.0210004999, 1.0564495, "True,1,40,[40]"));
	made = convert();
	step = slice_of(&made.timeline, A, "step");
	assert_span(&made.timeline, step, AT(1021000), AT(1056450));
	assert_true(real_at(step, "args.step_duration_ms") == 35.45);
}

TEST(a_large_batchs_list_of_lengths_is_written_once)
{
	const char *keys = A, *lengths = "7";
	struct conversion made;

	for (int i = 0; i < 64; i++) {
		keys = scope_printf("%s|b--%d", keys, i);
		lengths = scope_printf("%s, 9", lengths);
	}
	add_input(STEPS_CSV,
		  scope_printf(STEPS_HEADER STEP("%s", 1, 1.0, 1.1, "True,65,583,\"[%s]\""), keys,
			       lengths));
	made = convert();
	assert_int_equal(int_at(slice_of(&made.timeline, A, "step"), "args.seq_len"), 7);
	assert_false(has_arg(slice_of(&made.timeline, A, "step"), "seq_lens"));
	assert_true(has_arg(slices_in(&made.timeline, "worker")[0], "seq_lens"));
}

TEST(a_restart_after_preemption_is_not_taken_for_queue_wait)
{
	struct conversion made;

	add_input(TABLE_CSV, TABLE_HEADER "a--0,a," ADDRESS "," T "1.0," T "1.21," T "1.01," T
					  "1.15," T "1.1," T "1.2,40,3," A "\n");
	assert_true(cJSON_IsNull(json_at(convert().summary, "overall.queue_wait_ns.max")));
	add_input(STEPS_CSV, STEPS_HEADER STEPS_OF(WORKER, A));
	made = convert();
	assert_int_equal(int_at(made.summary, "overall.queue_wait_ns.max"), 11000000);
	assert_int_equal(int_at(made.summary, "marked.preempted"), 1);
}

TEST(impossible_times_are_marked_and_skew_is_warned_of)
{
	struct conversion made;

	add_input(TABLE_CSV, TABLE_HEADER "a--0,a," ADDRESS "," T "1.0," T "3.0," T "2.01," T
					  "2.02," T "2.1," T "1.2,40,3," A "\n"
					  "b--0,b," ADDRESS "," T "1.5," T "1.71," T "1.01," T
					  "1.02," T "1.1," T "1.2,40,3," B "\n");
	made = convert();
	assert_int_equal(int_at(made.summary, "marked.inconsistent"), 1);
	assert_int_equal(int_at(made.summary, "overall.tpot_ns.count"), 1);
	assert_contains(made.warnings, "clock skew");
}

#define LATER_ROW(app, turn, address, second, end)                                               \
	app "--" #turn "," app "," address "," T #second ".0," T #end "," T #second              \
	    ".01," T #second ".02," T #second ".1," T #second ".2,40,3,chatcmpl-" app "--" #turn \
	    "\n"

static void add_three_trajectories(void)
{
	add_input(TABLE_CSV,
		  TABLE_HEADER TABLE_ROW("a", 0) LATER_ROW("a", 1, "192.0.2.1:8000-1", 3, 3.9)
			  LATER_ROW("7-b", 0, "192.0.2.1:8000-10", 5, 5.5)
				  LATER_ROW("70-c", 0, "192.0.2.10:8000-0", 7, 7.3));
	add_input(STEPS_CSV,
		  STEPS_HEADER STEPS_OF(WORKER, A) STEP("dummy_run_4", 4, 6.0, 6.1, "False,0,0,0"));
}

TEST(a_flow_leads_from_each_turn_to_the_next)
{
	const cJSON *events, *from, *to;
	struct conversion made;

	add_three_trajectories();
	made = convert();
	events = json_at(made.timeline.root, "traceEvents");
	from = find_with(events, "ph", "s");
	to = find_with(events, "ph", "f");
	assert_int_equal(int_at(from, "tid"), int_at(slice_of(&made.timeline, A, "router"), "tid"));
	assert_int_equal(int_at(to, "tid"),
			 int_at(slice_of(&made.timeline, "chatcmpl-a--1", "router"), "tid"));
	assert_int_equal(slice_start_us(&made.timeline, to), AT(3000000));
	for (const cJSON *event = to->next; event; event = event->next)
		assert_false(has_text(event, "ph", "s"));
}

static void assert_chosen(struct conversion made, const char *keys, int worker_steps)
{
	const cJSON **routed = slices_in(&made.timeline, "router");
	const char *found = "";

	array_for_each(slice, routed)
		found = scope_printf("%s %s", found,
				     text_at(*slice, "args.request_key") + strlen("chatcmpl-"));
	assert_string_equal(found, keys);
	assert_int_equal(arrlen(slices_in(&made.timeline, "worker")), worker_steps);
	assert_int_equal(int_at(made.summary, "overall.requests") +
				 int_at(made.summary, "left_out.filtered"),
			 4);
}

TEST(filters_choose_by_time_instance_trajectory_and_slowness)
{
	add_three_trajectories();
	assert_chosen(convert("--from", "2.5s", "--to", "5.05s"), " a--1 7-b--0", 1);
	assert_chosen(convert("--to", T "1.12"), " a--0", 2);
	assert_chosen(convert("--from", "2026-05-29 04:26:47", "--timezone", "+08:00"), " 70-c--0",
		      0);
	assert_chosen(convert("--instance", "192.0.2.1:8000-1"), " a--1", 0);
	assert_chosen(convert("--instance", "192.0.2.1"), " a--0 a--1 7-b--0", 4);
	assert_chosen(convert("--trajectory", "7", "--trajectory", "a"), " a--0 a--1 7-b--0", 3);
	assert_chosen(convert("--slowest", "2"), " a--1 7-b--0", 0);
	assert_contains(child_err(child_expect(start_converting("--instance", "192.0.2.2"), 1)),
			"none of the 4 requests passes the filters");
}

TEST(the_text_summary_names_the_slowest_and_is_safe_for_a_terminal)
{
	const char *text;

	add_input(TABLE_CSV,
		  TABLE_HEADER TABLE_ROW("a", 0) LATER_ROW("\033[2J", 0, ADDRESS, 3, 3.9));
	text = output_of(TIDELINE("requests", inputs(), "--top", "1"));
	assert_contains(text, "  end to end           2   210 ms   900 ms   900 ms   900 ms\n");
	assert_contains(text,
			"900 ms  10.0 ms  90.0 ms  50.0 ms  " ADDRESS "  chatcmpl-\\x1b[2J--0\n");
	assert_null(strstr(text, A));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(slices_keep_the_categories_and_arguments_that_users_query),
		SCOPED_TEST(a_decode_step_in_a_batch_with_prefill_is_decode),
		SCOPED_TEST(a_steps_times_and_arguments_come_from_one_row),
		SCOPED_TEST(decode_time_lost_to_prefill_counts_slower_and_missed_steps),
		SCOPED_TEST(turn_1_does_not_get_the_steps_of_turn_10),
		SCOPED_TEST(the_routers_end_time_is_the_real_one),
		SCOPED_TEST(one_token_aborted_and_unrecorded_requests_show_what_is_known),
		SCOPED_TEST(rows_without_an_address_or_app_id_are_grouped_as_unknown),
		SCOPED_TEST(a_router_slice_without_an_end_lasts_to_the_last_known_time),
		SCOPED_TEST(ranks_are_merged_and_a_decode_instance_is_kept_apart),
		SCOPED_TEST(every_worker_request_and_sheet_of_a_workbook_is_read),
		SCOPED_TEST(a_rank_fills_in_for_one_whose_file_ends_early),
		SCOPED_TEST(worker_rows_are_trusted_over_a_workbook_with_more_cells),
		SCOPED_TEST(a_request_that_spans_two_dumps_is_in_order_of_time),
		SCOPED_TEST(every_form_of_key_finds_its_request),
		SCOPED_TEST(a_retry_keeps_its_own_ticks_and_steps),
		SCOPED_TEST(an_absent_timing_column_costs_only_its_argument),
		SCOPED_TEST(an_empty_timing_cell_is_omitted_and_a_missing_end_is_rebuilt),
		SCOPED_TEST(concurrent_requests_of_a_trajectory_get_lanes_of_their_own),
		SCOPED_TEST(repeated_rows_are_drawn_once_and_counted),
		SCOPED_TEST(both_ends_are_rounded_before_they_are_subtracted),
		SCOPED_TEST(a_large_batchs_list_of_lengths_is_written_once),
		SCOPED_TEST(a_restart_after_preemption_is_not_taken_for_queue_wait),
		SCOPED_TEST(impossible_times_are_marked_and_skew_is_warned_of),
		SCOPED_TEST(a_flow_leads_from_each_turn_to_the_next),
		SCOPED_TEST(filters_choose_by_time_instance_trajectory_and_slowness),
		SCOPED_TEST(the_text_summary_names_the_slowest_and_is_safe_for_a_terminal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
