#include "output/wording.h"

#include <stdarg.h>
#include <string.h>

#include "base/containers.h"
#include "output/layout.h"

#define STEP_RUNS_SHOWN 6

static void append_v(struct words *words, const char *format, va_list args)
{
	size_t length = strlen(words->text);

	vsnprintf(words->text + length, sizeof(words->text) - length, format, args);
}

PRINTF_LIKE(2) static void append(struct words *words, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	append_v(words, format, args);
	va_end(args);
}

struct words words_of(const char *format, ...)
{
	struct words words = { "" };
	va_list args;

	va_start(args, format);
	append_v(&words, format, args);
	va_end(args);
	return words;
}

struct words wording_process(const struct process *process)
{
	if (!process->name || !*process->name)
		return words_of("pid %u", process->pid);
	return words_of("%.100s (pid %u)", process->name, process->pid);
}

struct words wording_pool(const struct pool *pool)
{
	if (pool->device >= 0)
		return words_of("%.100s on device %d", pool->family->name, pool->device);
	if (pool->device == DEVICE_HOST && arrlen(pool->family->pools) > 1)
		return words_of("%.100s on the host", pool->family->name);
	return words_of("%.100s", pool->family->name);
}

struct words wording_ending(const struct process *process)
{
	uint32_t code = process->exit.code;

	if (!process->knows_exit)
		return words_of("ended in a way that was not seen");
	if (process->exit.cause == EXIT_BY_CALL)
		return words_of("exited with status %u", code);
	if (process->exit.cause == EXIT_BY_OOM_KILL)
		return words_of("was killed by the kernel's OOM killer");
	if (sigabbrev_np(code))
		return words_of("was killed by SIG%s", sigabbrev_np(code));
	return words_of("was killed by signal %u", code);
}

struct words wording_losses(const struct loss_counts *losses)
{
	uint64_t total = loss_counts_of_events(losses);
	struct words words = words_of("%s %s lost", layout_count_of(total, "event").text,
				      total == 1 ? "was" : "were");
	const char *separator = " (";

	for (int cause = 0; cause < LOSS_CAUSES; cause++) {
		uint64_t count = losses->by_cause[cause];

		if (!count || cause == LOSS_STACK)
			continue;
		append(&words, "%s%s", separator, loss_cause_text(cause));
		if (count != total)
			append(&words, ": %s", units_count(count).text);
		separator = "; ";
	}
	append(&words, ")");
	return words;
}

struct words wording_estimate(double bytes, uint64_t error)
{
	return words_of("%s%s%s", units_bytes(bytes).text, error ? " " : "",
			error ? wording_error(error).text : "");
}

struct words wording_error(uint64_t error)
{
	return error ? words_of("+/- %s", units_bytes(error).text) : words_of("-");
}

struct words wording_sampling(uint32_t period)
{
	return words_of(
		"was sampled, one block in about %s, so its bytes and counts are estimates; each +/- is a 95%% bound",
		units_bytes(period).text);
}

struct words wording_steps(const struct step_leak *leaks)
{
	size_t count = arrlenu(leaks), runs = 0;
	struct words words = words_of(count == 1 ? "step" : "steps");

	for (size_t first = 0, last; first < count; first = last + 1) {
		if (++runs > STEP_RUNS_SHOWN) {
			append(&words, " and %zu more up to %u", count - first,
			       leaks[count - 1].step);
			break;
		}
		for (last = first;
		     last + 1 < count && leaks[last + 1].step == leaks[last].step + 1;)
			last++;
		append(&words, "%s %u", first ? "," : "", leaks[first].step);
		if (last > first)
			append(&words, "-%u", leaks[last].step);
	}
	return words;
}

struct words wording_fate(const struct step_leak_totals *totals)
{
	if (!totals->freed_later.bytes)
		return words_of("never freed");
	if (!totals->never_freed.bytes)
		return words_of("all freed later");
	return words_of("%s never freed, %s freed later",
			units_bytes(totals->never_freed.bytes).text,
			units_bytes(totals->freed_later.bytes).text);
}
