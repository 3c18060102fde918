#include <time.h>

#include "base/json.h"
#include "output/layout.h"
#include "requests/summary.h"

static const struct {
	const char *label;
	const char *key;
} metrics[METRICS] = {
	[METRIC_QUEUE_WAIT] = { "queue wait", "queue_wait_ns" },
	[METRIC_TTFT] = { "TTFT", "ttft_ns" },
	[METRIC_TPOT] = { "TPOT", "tpot_ns" },
	[METRIC_TOKEN_GAP] = { "token gap", "token_gap_ns" },
	[METRIC_END_TO_END] = { "end to end", "end_to_end_ns" },
	[METRIC_ENGINE] = { "in engine", "engine_ns" },
	[METRIC_ROUTER_OVERHEAD] = { "router overhead", "router_overhead_ns" },
};

static const struct {
	const char *name;
	int percent;
} percentiles[] = { { "p50", 50 }, { "p90", 90 }, { "p99", 99 }, { "max", 100 } };

static const struct {
	const char *label;
	const char *key;
} inputs[INPUT_KINDS] = {
	[INPUT_REQUEST_TABLE] = { "request table", "request_tables" },
	[INPUT_SCHEDULER_DUMP] = { "scheduler dump", "scheduler_dumps" },
	[INPUT_WORKER_TABLE] = { "worker file", "worker_files" },
	[INPUT_WORKBOOK] = { "workbook", "workbooks" },
};

/* Text */

static void add_duration(struct grid *grid, int64_t ns)
{
	grid_cell(grid, "%s", known(ns) ? units_duration(ns).text : "-");
}

static void print_heading(const struct summary *summary, FILE *out)
{
	time_t start = summary->span.start_us / US_PER_SEC;
	const struct request_set *set = summary->set;
	const char *before = "Read ";
	char date[32];
	struct tm utc;

	for (int kind = 0; kind < INPUT_KINDS; kind++) {
		if (!set->input_counts[kind])
			continue;
		fprintf(out, "%s%s", before,
			layout_count_of(set->input_counts[kind], inputs[kind].label).text);
		before = ", ";
	}
	if (set->on_wall_clock) {
		strftime(date, sizeof(date), "%F %T", gmtime_r(&start, &utc));
		fprintf(out, ": %s from %s UTC",
			units_duration(us_to_ns(summary->span.end_us - summary->span.start_us))
				.text,
			date);
	}
	fputc('\n', out);
	if (!set->input_counts[INPUT_WORKER_TABLE])
		fputs("Token gaps and time lost to prefill need the worker files: add --steps DIR\n",
		      out);
}

static void print_stall(const struct stall *stall, FILE *out)
{
	if (!known(stall->lost_us))
		return;
	layout_paragraph(
		out, "  ",
		"Decode time lost to other requests' prefill: %s of %s (%.1f%%); %s shared, %s sat out",
		units_duration(us_to_ns(stall->lost_us)).text,
		units_duration(us_to_ns(stall->decode_us)).text,
		100.0 * stall->lost_us / MAX(stall->decode_us, 1),
		layout_count_of(stall->shared_steps, "step").text,
		units_count(stall->missed_steps).text);
}

static void print_group(const struct summary_group *group, const char *title, FILE *out)
{
	struct grid *grid = grid_new("<|count|p50|p90|p99|max");
	bool has_tokens = known(group->output_tokens);

	layout_heading(out, 0, "%s: %s%s%s", title,
		       layout_count_of(group->requests, "request").text, has_tokens ? ", " : "",
		       has_tokens ? layout_count_of(group->output_tokens, "output token").text
				  : "");
	for (int metric = 0; metric < METRICS; metric++) {
		const int64_t *samples = group->samples_ns[metric];

		if (!samples)
			continue;
		grid_cell(grid, "%s", metrics[metric].label);
		grid_count(grid, arrlenu(samples));
		for (size_t i = 0; i < ARRAY_SIZE(percentiles); i++)
			add_duration(grid, samples_percentile(samples, percentiles[i].percent));
	}
	grid_print(grid, 2, out);
	print_stall(&group->stall, out);
}

static void print_slowest(const struct summary *summary, FILE *out)
{
	struct grid *grid = grid_new("length|queue|TTFT|TPOT|lost|<instance|<request|<status");

	layout_heading(out, 0, "Slowest requests");
	array_for_each(each, summary->slowest) {
		const struct request *request = *each;

		add_duration(grid, us_to_ns(request_length_us(request)));
		add_duration(grid, summary_metric_ns(request, METRIC_QUEUE_WAIT));
		add_duration(grid, summary_metric_ns(request, METRIC_TTFT));
		add_duration(grid, summary_metric_ns(request, METRIC_TPOT));
		add_duration(grid, us_to_ns(summary_stall(request).lost_us));
		grid_cell(grid, "%s", request->instance->address);
		grid_cell(grid, "%s", request->key);
		grid_cell(grid, "%s",
			  request->status == REQUEST_OK ? "-"
							: request_status_name(request->status));
	}
	grid_print(grid, 2, out);
}

static void print_remarks(const struct request_set *set, const char *title, int first, int end,
			  FILE *out)
{
	for (int remark = first; remark < end; remark++) {
		if (!set->remarks[remark].count)
			continue;
		if (title)
			layout_heading(out, 0, "%s", title);
		title = NULL;
		fprintf(out, "  %7s  %s\n", units_count(set->remarks[remark].count).text,
			remark_kinds[remark].text);
	}
}

void summary_print_text(const struct summary *summary, FILE *out)
{
	print_heading(summary, out);
	if (arrlen(summary->instances) != 1)
		print_group(&summary->overall, "All instances", out);
	array_for_each(group, summary->instances)
		print_group(group, group->address, out);
	if (arrlen(summary->slowest))
		print_slowest(summary, out);
	print_remarks(summary->set, "Left out", 0, FIRST_MARKED, out);
	print_remarks(summary->set, "Kept, and marked", FIRST_MARKED, REMARKS, out);
}

/* JSON */

static void add_if_known(cJSON *object, const char *key, int64_t value)
{
	if (known(value))
		json_add_i64(object, key, value);
	else
		cJSON_AddNullToObject(object, key);
}

static void add_group(cJSON *object, const struct summary_group *group)
{
	bool judged = known(group->stall.lost_us);
	cJSON *member;

	json_add_u64(object, "requests", group->requests);
	json_add_u64(object, "steps", group->steps);
	add_if_known(object, "output_tokens", group->output_tokens);
	for (int metric = 0; metric < METRICS; metric++) {
		const int64_t *samples = group->samples_ns[metric];

		member = cJSON_AddObjectToObject(object, metrics[metric].key);
		json_add_u64(member, "count", arrlenu(samples));
		for (size_t i = 0; i < ARRAY_SIZE(percentiles); i++)
			add_if_known(member, percentiles[i].name,
				     samples_percentile(samples, percentiles[i].percent));
	}
	member = cJSON_AddObjectToObject(object, "decode_lost_to_prefill");
	add_if_known(member, "lost_ns", us_to_ns(group->stall.lost_us));
	add_if_known(member, "decode_ns", judged ? us_to_ns(group->stall.decode_us) : UNKNOWN);
	add_if_known(member, "shared_steps", judged ? (int64_t)group->stall.shared_steps : UNKNOWN);
	add_if_known(member, "missed_steps", judged ? (int64_t)group->stall.missed_steps : UNKNOWN);
}

static void add_request(cJSON *object, const struct request *request)
{
	json_add_text(object, "request_key", request->key);
	json_add_text(object, "app_id", request->app_id);
	json_add_text(object, "address", request->instance->address);
	json_add_text(object, "status", request_status_name(request->status));
	json_add_i64(object, "length_ns", us_to_ns(request_length_us(request)));
	for (int metric = 0; metric < METRICS; metric++) {
		if (metric != METRIC_TOKEN_GAP)
			add_if_known(object, metrics[metric].key,
				     summary_metric_ns(request, metric));
	}
	add_if_known(object, "lost_to_prefill_ns", us_to_ns(summary_stall(request).lost_us));
	add_if_known(object, "prompt_len", request->prompt_len);
	add_if_known(object, "output_len", request->output_len);
}

void summary_print_json(const struct summary *summary, FILE *out)
{
	const struct request_set *set = summary->set;
	cJSON *root = xchecked(cJSON_CreateObject()), *member, *marked;

	json_add_u64(root, "schema", 1);
	add_if_known(root, "start_unix_us", set->on_wall_clock ? summary->span.start_us : UNKNOWN);
	add_if_known(root, "duration_ns",
		     set->on_wall_clock ? us_to_ns(summary->span.end_us - summary->span.start_us)
					: UNKNOWN);
	member = cJSON_AddObjectToObject(root, "inputs");
	for (int kind = 0; kind < INPUT_KINDS; kind++)
		json_add_u64(member, inputs[kind].key, set->input_counts[kind]);
	add_group(cJSON_AddObjectToObject(root, "overall"), &summary->overall);

	member = cJSON_AddArrayToObject(root, "instances");
	array_for_each(group, summary->instances) {
		cJSON *instance = json_append_object(member);

		json_add_text(instance, "address", group->address);
		add_group(instance, group);
	}
	member = cJSON_AddArrayToObject(root, "slowest");
	array_for_each(request, summary->slowest)
		add_request(json_append_object(member), *request);

	member = cJSON_AddObjectToObject(root, "left_out");
	marked = cJSON_AddObjectToObject(root, "marked");
	for (int remark = 0; remark < REMARKS; remark++)
		json_add_u64(remark < FIRST_MARKED ? member : marked, remark_kinds[remark].key,
			     set->remarks[remark].count);
	json_print_line(root, out);
}
