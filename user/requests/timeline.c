#include "requests/timeline.h"

#include <errno.h>
#include <string.h>

#include "requests/tracks.h"

struct hosts {
	const struct request_set *set;
	const struct traced_process *processes;
	size_t count;
};

static bool overlaps(const struct traced_process *process, struct span span)
{
	return us_to_ns(span.start_us) <= process->end_ns &&
	       process->start_ns <= us_to_ns(span.end_us);
}

static bool has_pid_of(const struct traced_process *process, const struct worker *worker)
{
	return worker->steps &&
	       (worker->pid == process->pid || worker->pid == process->inner_pid) &&
	       overlaps(process, (struct span){ worker->steps[0].start_us,
						worker->steps[arrlen(worker->steps) - 1].end_us });
}

static bool has_address_of(const struct traced_process *process, const struct worker *worker)
{
	char *addresses = xasprintf(" %s %s ", process->host ?: "", process->addresses ?: "");
	char *ip = xasprintf(" %s ", worker->ip);
	bool found = strstr(addresses, ip);

	free(ip);
	free(addresses);
	return found;
}

/* 0 if it cannot be that worker. Containers give their workers the same few pids. */
static int likeness(const struct traced_process *process, const struct worker *worker)
{
	return has_pid_of(process, worker) ? 1 + has_address_of(process, worker) : 0;
}

/* Several captures of one process, one after the other, are no rivals. */
static bool are_rivals(const struct traced_process *a, const struct traced_process *b)
{
	return a->pid != b->pid || strcmp(a->host ?: "", b->host ?: "") != 0;
}

/* The process that is likelier to be the worker than any other, and likelier it than another. */
static const struct traced_process *find_process(const struct hosts *hosts,
						 const struct worker *worker)
{
	const struct traced_process *best = NULL;
	bool ambiguous = false;
	int best_likeness = 0;

	for (const struct traced_process *process = hosts->processes;
	     process < hosts->processes + hosts->count; process++) {
		int like = likeness(process, worker);

		if (like > best_likeness) {
			best = process;
			best_likeness = like;
			ambiguous = false;
		} else if (best && like == best_likeness) {
			ambiguous |= are_rivals(best, process);
		}
	}
	array_for_each(other, best ? hosts->set->workers : NULL) {
		int like = *other == worker ? 0 : likeness(best, *other);

		if (like > best_likeness)
			return NULL;
		ambiguous |= like == best_likeness;
	}
	if (ambiguous)
		log_warning(
			"worker %s shares its pid with another worker or traced process, and no capture has its address; its steps stay with its instance",
			worker->name);
	return ambiguous ? NULL : best;
}

/* Returns how many workers were found among the traced processes. */
static size_t write_tracks(const struct hosts *hosts, struct chrome_writer *writer)
{
	const struct request_set *set = hosts->set;
	int *pids = xcalloc(arrlenu(set->instances) + 1, sizeof(*pids));
	size_t found = 0;

	array_for_each(request, set->requests) {
		if (!(*request)->selected)
			continue;
		pids[(*request)->instance->index] = -1;
		array_for_each(served, (*request)->steps)
			pids[served->instance->index] = -1;
	}
	array_for_each(instance, set->instances) {
		int *pid = &pids[(*instance)->index];
		char *name = xasprintf("Instance %s", (*instance)->address);

		if (*pid || (*instance)->shown)
			*pid = chrome_process(writer, 0, name);
		free(name);
	}
	array_for_each(each, set->workers) {
		const struct worker *worker = *each;
		const struct traced_process *process;

		if (!worker->steps || !worker->instance->shown)
			continue;
		process = hosts->count ? find_process(hosts, worker) : NULL;
		found += process != NULL;
		track_of_worker(set, writer, worker,
				process ? process->trace_pid : pids[worker->instance->index]);
	}
	tracks_of_counters(set, writer, pids);
	tracks_of_trajectories(set, writer, pids);
	free(pids);
	return found;
}

void timeline_write(const struct request_set *set, struct chrome_writer *writer)
{
	if (!set->on_wall_clock)
		cJSON_AddStringToObject(
			chrome_writer_other_data(writer), "note",
			"Workbooks hold no times: these are estimates that count from 0.");
	write_tracks(&(struct hosts){ .set = set }, writer);
}

int timeline_write_beside(const struct request_set *set, struct chrome_writer *writer,
			  const struct traced_process *processes, size_t count)
{
	struct span run = { set->start_us, set->start_us };
	bool concurrent = false;
	size_t found;

	if (!set->on_wall_clock)
		return log_error(
			-EINVAL,
			"workbooks alone hold no times to lay beside a capture; add the request table or the worker files");
	found = write_tracks(&(struct hosts){ set, processes, count }, writer);
	array_for_each(request, set->requests)
		run.end_us = MAX(run.end_us, (*request)->span.end_us);
	for (size_t i = 0; i < count; i++)
		concurrent |= overlaps(&processes[i], run);
	if (count && !concurrent && !found)
		log_warning(
			"no capture was recorded while these requests ran (one starts %s %s them); are they of the same run?",
			units_duration(llabs(processes[0].start_ns - us_to_ns(run.start_us))).text,
			processes[0].start_ns < us_to_ns(run.start_us) ? "before" : "after");
	else if (!found && set->input_counts[INPUT_WORKER_TABLE])
		log_warning(
			"no worker is among the traced processes, so steps stay with their instances; record the pids that the worker files name");
	return 0;
}
