#include "tests/support/traced.h"

#include <signal.h>

struct child *workload_start(const char *const *argv)
{
	struct child *workload = child_start(argv);

	child_await_out(workload, "ready\n");
	return workload;
}

void workload_step(struct child *workload)
{
	child_send(workload, "\n");
	child_await_out(workload, "ready\n");
}

static void append(const char ***argv, const char *const *words)
{
	while (words && *words)
		arrput(*argv, *words++);
}

static struct traced start_tracer(const char *const *options, const char *selector,
				  const char *const *target)
{
	static int captures;
	struct traced traced = { .capture = temp_path(scope_printf("%d.tide", ++captures)) };
	const char **argv = NULL;

	append(&argv, TIDELINE("record", "-o", traced.capture, "--max-overhead", "off"));
	append(&argv, options);
	append(&argv, ARGS(selector));
	append(&argv, target);
	arrput(argv, NULL);
	traced.tracer = child_start(argv);
	arrfree(argv);
	child_await_err(traced.tracer, "tideline: tracing");
	return traced;
}

struct traced traced_attach_to(struct child *target, const char *const *options)
{
	struct traced traced = start_tracer(options, "-p", ARGS(child_pid_text(target)));

	traced.target = target;
	return traced;
}

struct traced traced_attach(const char *const *workload, const char *const *options)
{
	return traced_attach_to(workload_start(workload), options);
}

struct traced traced_launch(const char *const *workload, const char *const *options)
{
	struct traced traced = start_tracer(options, "--", workload);

	traced.target = traced.tracer;
	child_await_out(traced.target, "ready\n");
	return traced;
}

const cJSON *traced_finish(struct traced traced)
{
	child_expect(traced.target, 0);
	child_expect(traced.tracer, 0);
	return report_of(traced.capture);
}

const cJSON *traced_interrupt(struct traced traced)
{
	child_signal(traced.tracer, SIGINT);
	child_expect(traced.tracer, 0);
	return report_of(traced.capture);
}
