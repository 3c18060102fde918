#include "trace/survey.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/log.h"
#include "target/sampler_state.h"

const char survey_no_allocator_advice[] =
	"no file that it has loaded has a malloc symbol, as in Go or a stripped static program; use a build with symbols, name the functions with --alloc and --free, or follow its pages with --level pages";
const char survey_unfound_advice[] =
	"no file of the target has that symbol; check it with `nm`, as it may be mangled, inlined or stripped";
const char survey_refusal_advice[] =
	"it can return through other code; if it never throws or switches stacks, add `nothrow` to its --alloc";

struct look {
	struct modules *modules;
	struct survey *survey;
	pid_t tid;
	int root_fd;
};

static void note_sampler(struct look *look, const struct module *module,
			 const struct mapping *mapping)
{
	const struct planned_probe *site = module->plan.probes;
	uint64_t address = probe_plan_locate(module->elf, site,
					     mapping->start + site->offset - mapping->offset,
					     SAMPLER_STATE_SYMBOL);
	struct sampler_state state;

	if (sampler_state_read(look->tid, address, &state))
		return;
	look->survey->bypasses_sampler = state.is_bypassed;
	/* One that is still starting will tell its period in a moment. */
	if (!state.is_bypassed)
		look->survey->sample_period = state.period ?: SAMPLER_DEFAULT_PERIOD;
}

static void note_module(void *context, const struct mapping *mapping)
{
	struct look *look = context;
	struct module *module;

	if (!mapping->executable || !mapping->inode ||
	    modules_get(look->modules, look->tid, look->root_fd, mapping, &module))
		return;
	array_for_each(known, look->survey->modules)
		if (*known == module)
			return;
	arrput(look->survey->modules, module);
	look->survey->channels |= module->plan.channels;
	if (module->plan.is_sampler)
		note_sampler(look, module, mapping);
}

int survey_take(struct modules *modules, pid_t pid, struct survey *survey)
{
	struct look look = { .modules = modules, .survey = survey };
	const struct proc_info *info = &survey->info;
	int err;

	*survey = (struct survey){ 0 };
	if (proc_read_info(pid, &survey->info))
		return log_error(
			-ESRCH,
			"there is no process %d: find its PID with ps or pgrep, in the PID namespace where tideline runs",
			pid);
	if (info->is_kernel_thread)
		return log_error(
			-EINVAL,
			"%d (%s) is a kernel thread, with no memory of its own: `tideline io` shows the kernel's I/O",
			pid, info->name);
	if (info->pid == getpid())
		return log_error(
			-EINVAL,
			"%d is this tideline, which would trace its own tracing: choose another PID",
			pid);
	look.tid = proc_live_thread(info->pid);
	if (!look.tid)
		return log_error(
			-ESRCH,
			"process %d (%s) has exited: start it with `tideline record -- COMMAND` to trace it from birth",
			pid, info->name);
	look.root_fd = proc_open_root(look.tid);
	err = look.root_fd < 0 ? look.root_fd : mapping_each(look.tid, note_module, &look);
	if (look.root_fd >= 0)
		close(look.root_fd);
	if (err)
		return log_error(
			err,
			"cannot look into process %d (%s): run as root, or with CAP_SYS_PTRACE",
			pid, strerror(-err));
	return 0;
}

void survey_free(struct survey *survey)
{
	arrfree(survey->modules);
}

const char *survey_choose_sampler(struct survey *survey, const struct sample_option *option)
{
	if (option->is_off)
		survey->sample_period = 0;
	if (!option->period || survey->sample_period)
		return NULL;
	return survey->bypasses_sampler ? sampling_bypassed_advice : sampling_absent_advice;
}

const char *survey_preload_obstacle(const struct survey *survey)
{
	array_for_each(module, survey->modules) {
		struct stat status;

		if (!elf_file_segment((*module)->elf, PT_INTERP))
			continue;
		if (!fstat(elf_file_fd((*module)->elf), &status) &&
		    status.st_mode & (S_ISUID | S_ISGID))
			break;
		return module_has(*module, CHANNEL_HEAP) && !(*module)->plan.evades_sampler
			       ? sampling_bypassed_advice
			       : NULL;
	}
	return sampling_unloaded_advice;
}

enum trace_level survey_level(const struct survey *survey, enum trace_level asked)
{
	if (asked != TRACE_AUTO)
		return asked;
	if (survey->sample_period)
		return TRACE_HEAP;
	return survey->channels & (DEVICE_RUNTIME_CHANNELS | CHANNEL_BIT(CHANNEL_HOOK))
		       ? TRACE_POOLS
		       : TRACE_HEAP;
}

bool survey_lacks_allocator(const struct survey *survey, enum trace_level level)
{
	return level == TRACE_HEAP && !(survey->channels >> CHANNEL_HEAP);
}

const char *const trace_level_names[] = { "auto", "heap", "pools", "pages", NULL };

uint32_t trace_level_channels(enum trace_level level)
{
	uint32_t heap = CHANNEL_BIT(CHANNEL_HEAP) | CHANNEL_BIT(CHANNEL_MMAP),
		 pages = CHANNEL_BIT(CHANNEL_PAGES);

	return level == TRACE_POOLS ? ~heap & ~pages : level == TRACE_PAGES ? ~heap : ~pages;
}
