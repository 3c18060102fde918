/* Captures and request statistics on one clock. */
#include <string.h>

#include "base/containers.h"
#include "offline/export.h"
#include "output/chronicle_chrome.h"
#include "requests/load.h"
#include "requests/timeline.h"

static void write_capture(const struct chronicle *chronicle, bool with_host,
			  struct chrome_writer *writer, struct traced_process **traced)
{
	const struct model *model = chronicle->model;
	int *trace_pids = chronicle_chrome_write(chronicle, with_host, writer);

	array_for_each(each, model->processes) {
		const struct process *process = *each;
		struct traced_process added = {
			.trace_pid = trace_pids[process->index],
			.pid = process->pid,
			.inner_pid = process->inner_pid,
			.host = model->host,
			.addresses = process->addresses,
			.start_ns = model->start_unix_ns + process->traced_from_ns,
			.end_ns = model->start_unix_ns + model_process_end_ns(model, process),
		};

		arrput(*traced, added);
	}
	arrfree(trace_pids);
}

static int write_chrome(const char *path, struct chronicle **chronicles,
			const struct request_set *requests)
{
	int64_t start_ns = requests ? request_set_start_ns(requests) : INT64_MAX;
	struct traced_process *traced = NULL;
	struct chrome_writer *writer;
	bool several_hosts = false;
	int err;

	array_for_each(chronicle, chronicles) {
		start_ns = MIN(start_ns, (int64_t)(*chronicle)->model->start_unix_ns);
		several_hosts |= strcmp((*chronicle)->model->host, chronicles[0]->model->host) != 0;
	}
	err = chrome_writer_open(path, start_ns, &writer);
	if (err)
		return err;
	array_for_each(chronicle, chronicles)
		write_capture(*chronicle, several_hosts, writer, &traced);
	if (requests)
		err = timeline_write_beside(requests, writer, traced, arrlenu(traced));
	arrfree(traced);
	if (!err)
		return chrome_writer_close(writer);
	chrome_writer_discard(writer);
	return err;
}

int export_chrome(const struct export_job *job)
{
	struct chronicle **chronicles = NULL;
	struct request_set *requests = NULL;
	int err = 0;

	if (job->requests.paths)
		err = requests_load(&job->requests, &requests)
			      ?: request_set_check_output(requests, job->output);
	for (ptrdiff_t i = 0; !err && i < arrlen(job->captures); i++) {
		arrput(chronicles, NULL);
		err = chronicle_load(job->captures[i], &chronicles[i]);
	}
	if (!err)
		err = write_chrome(job->output, chronicles, requests);
	array_for_each(chronicle, chronicles)
		chronicle_free(*chronicle);
	arrfree(chronicles);
	request_set_free(requests);
	return err;
}
