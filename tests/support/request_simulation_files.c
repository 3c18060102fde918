/* Numbers go through doubles, as they do in Python, to get the same noise in their last digits. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "tests/support/request_simulation.h"
#include "tests/support/request_workbook.h"
#include "tests/support/test.h"

#define PARTS_HEADER                                                                       \
	",prepare_input_time,aclgraph_dispatcher_time,forward_time,kvconnectoroutput_time" \
	",post_process_time,pop_captured_sync_time"
#define TOTALS_HEADER ",step_total_time,step_inter_time"

static double seconds(int64_t us)
{
	return us / 1e6;
}

static double ms_between(int64_t start_us, int64_t end_us)
{
	return (seconds(end_us) - seconds(start_us)) * 1000;
}

/* Frees the path. */
static FILE *create(char *path)
{
	FILE *file = fopen(path, "we");

	if (!file)
		fail_with("cannot create %s", path);
	free(path);
	return file;
}

static int pid_of(const struct simulation *simulation, int instance, int rank)
{
	return 7000 + instance * simulation->options.ranks + rank;
}

static void write_request_table(const struct simulation *simulation, const char *folder)
{
	FILE *out = create(xasprintf("%s/request_statistics_enhanced.csv", folder));

	fputs("request_id,app_id,address,start_time,end_time,duration_ms,add_tick,schedule_tick,"
	      "prefill_done_tick,finish_tick,prompt_len,output_len,total_execution_ms,original_request_key\n",
	      out);
	array_for_each(request, simulation->requests) {
		bool finished = request->finished_us;

		fprintf(out, "%s,%s,%s,%.17g,", request->id, request->app_id,
			simulation->instances[request->instance].address,
			seconds(request->sent_us));
		if (request->fate == UNANSWERED)
			fputs(",,", out);
		else
			fprintf(out, "%.17g,%.17g,", seconds(request->answered_us),
				ms_between(request->sent_us, request->answered_us));
		if (request->fate == UNRECORDED)
			fputs(",,,,,,,\n", out);
		else
			fprintf(out, "%.17g,%.17g,%.17g,%.17g,%d.0,%d.0,%.17g,%s\n",
				seconds(request->added_us), seconds(request->scheduled_us),
				seconds(request->first_token_us), seconds(request->finished_us),
				finished * request->prompt_len, finished * request->output_len,
				ms_between(request->added_us, request->finished_us), request->key);
	}
	assert_int_equal(fclose(out), 0);
}

static void write_dump(const struct simulation *simulation, const char *folder, int instance)
{
	FILE *out = create(xasprintf("%s/vllm_schedule_0_%d_1780000100.json", folder,
				     pid_of(simulation, instance, 0)));
	const char *separator = "";

	fputs("{\n  \"timestamp\": 1780000100.5,\n  \"request\": {", out);
	array_for_each(request, simulation->requests) {
		bool finished = request->finished_us;

		if (request->instance != instance || request->fate == UNRECORDED)
			continue;
		fprintf(out,
			"%s\n    \"%s\": {\"request_id\": \"\", \"add_tick\": %.17g, \"schedule_tick\": %.17g, "
			"\"prefill_done_tick\": %.17g, \"finish_tick\": %.17g, \"prompt_len\": %d, \"output_len\": %d}",
			separator, request->key, seconds(request->added_us),
			seconds(request->scheduled_us), seconds(request->first_token_us),
			seconds(request->finished_us), finished * request->prompt_len,
			finished * request->output_len);
		separator = ",";
	}
	fputs("\n  }\n}\n", out);
	assert_int_equal(fclose(out), 0);
}

static int fine_timers(const struct simulation *simulation)
{
	return simulation->options.wide ? 53 : 9;
}

static void write_totals(FILE *out, const struct simulated_step *step, bool first)
{
	fprintf(out, ",%.17g,%.17g", ms_between(step->start_us, step->end_us),
		first ? 0 : ms_between(step[-1].end_us, step->start_us));
}

static void write_step(const struct simulation *simulation, FILE *out,
		       const struct simulated_step *step, int number, int rank)
{
	int64_t lag_us = rank * SIMULATED_RANK_LAG_US, at_us = step->start_us;

	array_for_each(seat, step->seats)
		fprintf(out, "%s%s", seat == step->seats ? "" : "|",
			simulation->requests[seat->request].key);
	if (!step->seats)
		fprintf(out, "dummy_run_%d", number + 1);
	fprintf(out, "/%d,%.17g,%.17g", number + 1, seconds(step->start_us + lag_us),
		seconds(step->end_us + lag_us));
	if (simulation->options.wide)
		write_totals(out, step, !number);
	for (int part = 0; part < SIMULATED_PARTS; at_us += step->part_us[part++])
		fprintf(out, ",%.17g", ms_between(at_us, at_us + step->part_us[part]));
	if (!simulation->options.wide)
		write_totals(out, step, !number);
	for (int timer = 0; timer < fine_timers(simulation); timer++)
		fputs(timer < 3 ? ",0.7095336914062501" : ",0", out);
	fprintf(out, ",%s,", step->with_prefill ? "True" : "False");
	if (!step->seats) {
		fputs("0,0,0,0,True\n", out);
		return;
	}
	fprintf(out, "AscendAttentionState.%s,%td,%d,\"[",
		step->tokens == arrlen(step->seats) ? "DecodeOnly" : "ChunkedPrefill",
		arrlen(step->seats), step->tokens);
	array_for_each(seat, step->seats)
		fprintf(out, "%s%d", seat == step->seats ? "" : ", ", seat->seq_len);
	fputs("]\",False\n", out);
}

static void write_worker(const struct simulation *simulation, const char *folder, int number,
			 int rank)
{
	const struct simulated_instance *instance = &simulation->instances[number];
	int pid = pid_of(simulation, number, rank);
	FILE *out = create(xasprintf("%s/%s IntegratedWorker pid=%d-2026-05-29 04:28:20.csv",
				     folder, instance->ip, pid));

	fprintf(out, "title,step_start_time,step_finished_time%s",
		simulation->options.wide ? TOTALS_HEADER PARTS_HEADER : PARTS_HEADER TOTALS_HEADER);
	for (int timer = 0; timer < fine_timers(simulation); timer++)
		fprintf(out, ",fine_timer_%d_time", timer);
	fputs(",with_prefill,attn_state,batch_num,num_actual_tokens,seq_lens,is_dummy_run\n", out);
	array_for_each(step, instance->steps) {
		fprintf(out, "%s IntegratedWorker pid=%d/npu:%d/", instance->ip, pid, pid % 16);
		write_step(simulation, out, step, step - instance->steps, rank);
	}
	assert_int_equal(fclose(out), 0);
}

/* The real writer matches ids as substrings, so turn 1 is given the steps of turn 10 too. */
static int *listed_steps(const struct simulation *simulation,
			 const struct simulated_request *request)
{
	const struct simulated_request *end = simulation->requests + arrlen(simulation->requests);
	int *numbers = NULL;

	for (const struct simulated_request *turn = request;
	     turn < end && (turn == request || turn->turn); turn++) {
		if (!strstr(turn->id, request->id))
			continue;
		array_for_each(seat, turn->seats)
			arrput(numbers, seat->step);
	}
	return numbers;
}

static void write_listing(FILE *out, const char *worker, const struct simulated_step *steps,
			  const int *numbers)
{
	fprintf(out, "\n%s sum|total 0 ms / tpot_per_token 0.0 ms\n%s detail", worker, worker);
	array_for_each(number, numbers) {
		const struct simulated_step *step = &steps[*number];

		fprintf(out, "|t%d-%c-b%td %" PRId64, *number, step->with_prefill ? 'p' : 'd',
			arrlen(step->seats), (step->end_us - step->start_us) / 1000);
	}
	fprintf(out, "\n%s wait|", worker);
	for (ptrdiff_t i = 1; i < arrlen(numbers); i++)
		fprintf(out, "|time-%" PRId64 " step-%d batch-0.0",
			(steps[numbers[i]].start_us - steps[numbers[i - 1]].end_us) / 1000,
			numbers[i] - numbers[i - 1] - 1);
}

static void write_workbook(const struct simulation *simulation, const char *folder,
			   const struct simulated_request *request)
{
	const struct simulated_instance *instance = &simulation->instances[request->instance];
	char *path = xasprintf("%s/%s_statistic.xlsx", folder, request->id), *cells, worker[64];
	int *numbers = listed_steps(simulation, request);
	size_t size;
	FILE *out = xchecked(open_memstream(&cells, &size));

	fprintf(out,
		"%s|response_length_tokens %d / llm_time_sec %" PRId64
		" ms / tpot_sec_per_token  0 ms",
		request->id, request->output_len, (request->answered_us - request->sent_us) / 1000);
	for (int rank = 0; rank < simulation->options.ranks; rank++) {
		snprintf(worker, sizeof(worker), "%s IntegratedWorker pid=%d", instance->ip,
			 pid_of(simulation, request->instance, rank));
		write_listing(out, worker, instance->steps, numbers);
	}
	fclose(out);
	workbook_write(path, cells, request->turn % 2 ? SHARED_STRINGS : INLINE_STRINGS);
	arrfree(numbers);
	free(cells);
	free(path);
}

void simulation_write(const struct simulation *simulation, const char *folder, unsigned int files)
{
	assert_int_equal(mkdir(folder, 0777), 0);
	if (files & REQUEST_TABLE)
		write_request_table(simulation, folder);
	for (int instance = 0; instance < simulation->options.instances; instance++) {
		if (files & SCHEDULER_DUMPS)
			write_dump(simulation, folder, instance);
		for (int rank = 0; files & WORKER_FILES && rank < simulation->options.ranks; rank++)
			write_worker(simulation, folder, instance, rank);
	}
	array_for_each(request, files & WORKBOOKS ? simulation->requests : NULL)
		write_workbook(simulation, folder, request);
}
