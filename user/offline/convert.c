#include "offline/convert.h"

#include "base/out_file.h"
#include "events/capture_guard.h"
#include "requests/load.h"
#include "requests/merged_workers.h"
#include "requests/summary.h"
#include "requests/timeline.h"

static int write_trace(const struct request_set *set, const char *path)
{
	struct chrome_writer *writer;
	int err = chrome_writer_open(path, request_set_start_ns(set), &writer);

	if (err)
		return err;
	timeline_write(set, writer);
	return chrome_writer_close(writer);
}

static int write_outputs(struct request_set *set, const struct conversion *options)
{
	const char *trace = options->trace_path, *merged = options->merged_path;
	struct summary summary;
	int err = 0;

	if ((trace && (err = request_set_check_output(set, trace))) ||
	    (merged && (err = request_set_check_output(set, merged))) ||
	    (err = capture_guard(trace) ?: capture_guard(merged)) ||
	    (merged && (err = merged_workers_write(set, merged))) ||
	    (trace && (err = write_trace(set, trace))))
		return err;

	summary_compute(&summary, set, options->top);
	if (options->json)
		summary_print_json(&summary, stdout);
	else
		summary_print_text(&summary, out_file_is_stdout(trace) || out_file_is_stdout(merged)
						     ? stderr
						     : stdout);
	summary_release(&summary);
	return 0;
}

int convert_run(const struct conversion *options)
{
	struct request_set *set = NULL;
	int err = requests_load(&options->input, &set) ?: write_outputs(set, options);

	request_set_free(set);
	return err;
}
