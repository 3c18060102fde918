#include "record/checkup.h"

#include <linux/capability.h>
#include <string.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/text.h"
#include "base/units.h"
#include "target/filesystem.h"
#include "target/launch.h"
#include "trace/attach.h"
#include "trace/block_tracer.h"
#include "trace/kernel.h"

#define LINE_WIDTH 100
#define INDENT	   "             "

enum verdict {
	VERDICT_OK,
	VERDICT_LIMITED,
	VERDICT_MISSING,
};

/* Returns whether tracing can still work. */
static bool print_row(FILE *out, enum verdict verdict, const char *name, const char *detail)
{
	static const char *const labels[] = { "ok", "limited", "MISSING" };
	char *line = xasprintf("%s%s%s", name, detail ? ": " : "", detail ?: "");
	char *printable = text_printable(line);

	fprintf(out, "  %-8s %s\n", labels[verdict], printable);
	free(printable);
	free(line);
	return verdict != VERDICT_MISSING;
}

static bool check_uprobes(FILE *out)
{
	if (attach_has_uprobe_multi())
		return print_row(out, VERDICT_OK, "uprobes", "through uprobe_multi");
	if (!attach_has_perf_uprobes())
		return print_row(out, VERDICT_MISSING, "uprobes",
				 "boot a kernel built with CONFIG_UPROBE_EVENTS");
	if (!kernel_has_capability(CAP_SYS_ADMIN))
		return print_row(out, VERDICT_MISSING, "uprobes",
				 "without uprobe_multi (Linux 6.10) they take CAP_SYS_ADMIN");
	return print_row(
		out, VERDICT_OK, "uprobes",
		"through perf events, which take seconds to remove; Linux 6.10 has uprobe_multi");
}

static void check_syscall_tracepoints(FILE *out)
{
	int tracefs = attach_open_tracefs();

	if (tracefs < 0)
		print_row(out, VERDICT_LIMITED, "mmap tracepoints", attach_tracefs_advice);
	else if (faccessat(tracefs, "events/syscalls/sys_exit_mmap", F_OK, 0))
		print_row(out, VERDICT_LIMITED, "mmap tracepoints",
			  "boot a kernel built with CONFIG_FTRACE_SYSCALLS");
	else
		print_row(out, VERDICT_OK, "mmap tracepoints", NULL);
	if (tracefs >= 0)
		close(tracefs);
}

static void ignore_event(void *context __attribute__((unused)),
			 const struct event *event __attribute__((unused)))
{
}

/* The only proof that the verifier takes them. */
static bool check_loading(const struct tracer_options *options, FILE *out)
{
	static const char see_above[] = "see the error above";
	struct block_tracer *block = NULL;
	struct tracer *tracer = NULL;
	bool memory_loads, block_loads;

	fflush(out);
	memory_loads = kernel_require_bpf() == 0 && tracer_open(options, &tracer) == 0;
	block_loads =
		block_tracer_open(&(struct block_tracer_options){ .sink.deliver = ignore_event },
				  &block) == 0;
	tracer_close(tracer);
	block_tracer_close(block);
	print_row(out, memory_loads ? VERDICT_OK : VERDICT_MISSING, "memory probes",
		  memory_loads ? NULL : see_above);
	print_row(out, block_loads ? VERDICT_OK : VERDICT_MISSING, "block probes",
		  block_loads ? NULL : see_above);
	return memory_loads && block_loads;
}

static bool check_host(const struct tracer_options *options, FILE *out)
{
	bool works;

	fputs("Kernel and privileges\n", out);
	for (const struct requirement *need = kernel_requirements; need->name; need++) {
		if (!need->is_met())
			return print_row(out, VERDICT_MISSING, need->name, need->remedy);
		print_row(out, VERDICT_OK, need->name, NULL);
	}
	works = check_uprobes(out);
	if (attach_return_probes_meet_seccomp())
		print_row(
			out, VERDICT_LIMITED, "return probes",
			"seccomp can kill a target for them here, so slower probes stand in; update to a kernel with commit cf6cb56ef244");
	else
		print_row(out, VERDICT_OK, "return probes", NULL);
	check_syscall_tracepoints(out);
	return check_loading(options, out) && works;
}

static void print_functions(const struct module *module, const struct probe_table *table,
			    uint32_t channels, FILE *out)
{
	int column = 0;

	array_for_each(probe, module->plan.probes) {
		const char *symbol = probe_table_row(table, probe->site.row)->symbol;
		bool is_slow = !probe->emulated || probe->site.shape.flags & CALL_NO_RETURN_PROBE;

		if (probe->site.shape.action == ACTION_RETURN ||
		    !(channels & CHANNEL_BIT(probe->site.channel)))
			continue;
		if (column && column + strlen(symbol) + 2 > LINE_WIDTH) {
			fputc('\n', out);
			column = 0;
		}
		column += fprintf(out, "%s%s%s", column ? " " : INDENT, symbol, is_slow ? "*" : "");
	}
	fputc('\n', out);
}

static void print_survey(const struct survey *survey, const struct probe_table *table,
			 enum trace_level level, bool is_sampled, FILE *out)
{
	uint32_t channels = trace_level_channels(level) & ~CHANNEL_BIT(CHANNEL_PROCESS);
	char *unseen_io = filesystem_unseen_io(survey->info.pid);

	array_for_each(module, survey->modules) {
		uint32_t probed = (*module)->plan.is_sampler == is_sampled
					  ? channels
					  : channels & ~CHANNEL_BIT(CHANNEL_HEAP);

		if ((*module)->plan.channels & probed) {
			print_row(out, VERDICT_OK, (*module)->path, NULL);
			print_functions(*module, table, probed, out);
		}
		array_for_each(row, (*module)->plan.refused_rows)
			print_row(out, VERDICT_LIMITED, probe_table_row(table, *row)->symbol,
				  survey_refusal_advice);
	}
	if (unseen_io)
		print_row(out, VERDICT_LIMITED, "block I/O", unseen_io);
	free(unseen_io);
}

/* obstacle is survey_choose_sampler()'s. */
static bool check_sampler(const struct survey *survey, const struct session_options *options,
			  const char *obstacle, FILE *out)
{
	uint64_t period = survey->sample_period ?: options->tracer.sample.period;
	char detail[64];

	if (options->command && period)
		obstacle = survey_preload_obstacle(survey);
	if (obstacle)
		return print_row(out, VERDICT_MISSING, "sampler", obstacle);
	snprintf(detail, sizeof(detail), "one block in about %s", units_bytes(period).text);
	if (period)
		print_row(out, VERDICT_OK, "sampler", detail);
	array_for_each(module, survey->modules)
		if (period && (*module)->plan.evades_sampler)
			print_row(out, VERDICT_LIMITED, (*module)->path, sampling_partial_advice);
	return true;
}

static bool check_target(struct modules *modules, const struct session_options *options, pid_t pid,
			 FILE *out)
{
	struct survey survey;
	enum trace_level level;
	const char *obstacle;
	bool works;
	char *name;

	fflush(out);
	if (survey_take(modules, pid, &survey)) {
		survey_free(&survey);
		return false;
	}
	obstacle = survey_choose_sampler(&survey, &options->tracer.sample);
	level = survey_level(&survey, options->level);
	name = text_printable(survey.info.name);
	fprintf(out, "\n%s (%d), at --level %s (* costs a single step at each call)\n", name,
		survey.info.pid, trace_level_names[level]);
	print_survey(&survey, options->tracer.table, level,
		     survey.sample_period || options->tracer.sample.period, out);
	works = level != TRACE_HEAP || check_sampler(&survey, options, obstacle, out);
	if (options->command)
		print_row(out, VERDICT_OK, "libraries", "each is probed as it is loaded");
	else if (survey_lacks_allocator(&survey, level))
		works = print_row(out, VERDICT_MISSING, "no allocator found",
				  survey_no_allocator_advice);
	survey_free(&survey);
	free(name);
	return works;
}

/* It is held before its first instruction, and ended there. */
static bool check_command(struct modules *modules, const struct session_options *options, FILE *out)
{
	struct launch *launch = NULL;
	bool works;

	fflush(out);
	works = launch_start(&(struct launch_options){ options->command, .user = options->user },
			     &launch) == 0 &&
		check_target(modules, options, launch_pid(launch), out);
	launch_cancel(launch);
	return works;
}

static bool is_never_traced(void *context __attribute__((unused)),
			    pid_t pid __attribute__((unused)))
{
	return false;
}

static bool check_found(struct modules *modules, const struct session_options *options, FILE *out)
{
	struct finder *finder;
	bool works = true;
	pid_t *pids;

	fflush(out);
	if (finder_open(&options->finder, &finder))
		return false;
	pids = finder_look(finder, is_never_traced, NULL);
	if (!pids)
		works = finder_report_none(finder) == 0;
	array_for_each(pid, pids)
		works &= check_target(modules, options, *pid, out);
	arrfree(pids);
	finder_close(finder);
	return works;
}

bool checkup_print(const struct session_options *options, FILE *out)
{
	bool works = check_host(&options->tracer, out);
	size_t row = 0;
	struct modules *modules =
		modules_new(options->tracer.table, tracer_may_use_return_probes(&options->tracer));

	array_for_each(pid, options->pids)
		works &= check_target(modules, options, *pid, out);
	if (finder_options_given(&options->finder))
		works &= check_found(modules, options, out);
	if (options->command)
		works &= check_command(modules, options, out);
	for (const char *symbol;
	     !options->command && (symbol = probe_table_next_unfound(options->tracer.table, &row));)
		works &= print_row(out, VERDICT_MISSING, symbol, survey_unfound_advice);
	modules_free(modules);
	return works;
}
