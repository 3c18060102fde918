#include "top/monitor.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "events/capture_writer.h"
#include "model/state.h"
#include "serve/keeper.h"
#include "serve/spool.h"

struct monitor {
	struct spool *spool;
	_Atomic bool finished;

	pthread_mutex_t lock; /* of the rest */
	struct keeper *keeper;
	struct camera *camera;
	struct tracing_status status;
};

struct monitor *monitor_new(void)
{
	struct monitor *monitor = xcalloc(1, sizeof(*monitor));

	monitor->spool = spool_new(SIZE_MAX);
	monitor->camera = camera_new();
	pthread_mutex_init(&monitor->lock, NULL);
	/* Without a directory, it cannot fail. */
	keeper_open(&(struct keeper_options){ .period_ns = UINT64_MAX }, 0, &monitor->keeper);
	return monitor;
}

void monitor_free(struct monitor *monitor)
{
	keeper_close(monitor->keeper);
	camera_free(monitor->camera);
	spool_free(monitor->spool);
	free(monitor);
}

static void add_to_spool(void *spool, const struct event *event)
{
	spool_add(spool, event);
}

struct event_sink monitor_sink(struct monitor *monitor)
{
	return (struct event_sink){ add_to_spool, monitor->spool };
}

static void apply(void *context, const struct event *event)
{
	struct monitor *monitor = context;

	keeper_apply(monitor->keeper, event);
	camera_apply(monitor->camera, event);
}

static int catch_up(struct monitor *monitor)
{
	spool_flush(monitor->spool);
	return spool_take(monitor->spool, &(struct event_sink){ apply, monitor });
}

int monitor_publish(struct monitor *monitor, struct tracing_status status)
{
	int err;

	if (pthread_mutex_trylock(&monitor->lock))
		return 0;
	err = catch_up(monitor);
	monitor->status = status;
	pthread_mutex_unlock(&monitor->lock);
	return err;
}

int monitor_finish(struct monitor *monitor, size_t processes)
{
	int err;

	pthread_mutex_lock(&monitor->lock);
	err = catch_up(monitor);
	monitor->status.processes = processes;
	pthread_mutex_unlock(&monitor->lock);
	monitor->finished = true;
	return err;
}

bool monitor_is_finished(struct monitor *monitor)
{
	return monitor->finished;
}

struct snapshot *monitor_snapshot(struct monitor *monitor)
{
	struct snapshot *snapshot;

	pthread_mutex_lock(&monitor->lock);
	snapshot = camera_take(monitor->camera, keeper_model(monitor->keeper));
	snapshot->status = monitor->status;
	snapshot->lost = loss_counts_total(&keeper_totals(monitor->keeper)->lost);
	pthread_mutex_unlock(&monitor->lock);
	return snapshot;
}

struct stack_label monitor_label(struct monitor *monitor, uint32_t stack)
{
	struct stack_label label;

	pthread_mutex_lock(&monitor->lock);
	label = stack_text_label(keeper_model(monitor->keeper)->stacks, stack);
	pthread_mutex_unlock(&monitor->lock);
	return label;
}

char *monitor_stack(struct monitor *monitor, uint32_t stack, bool full)
{
	char *text = NULL;
	size_t size;
	FILE *out = xchecked(open_memstream(&text, &size));

	pthread_mutex_lock(&monitor->lock);
	stack_text_print(keeper_model(monitor->keeper)->stacks, stack, full, 2, out);
	pthread_mutex_unlock(&monitor->lock);
	fclose(out);
	return text;
}

static void add_to_capture(void *capture, const struct event *event)
{
	capture_writer_add(capture, event);
}

/* By way of a spool, so that the model is not held while a slow disk takes its time. */
int monitor_save(struct monitor *monitor, const char *path)
{
	struct capture_writer *capture;
	struct spool *state;
	int err = capture_writer_open(path, false, &capture);

	if (err)
		return err;
	state = spool_new(SIZE_MAX);
	pthread_mutex_lock(&monitor->lock);
	keeper_restate(monitor->keeper, &(struct event_sink){ add_to_spool, state });
	spool_add(state,
		  &(struct event){ EVENT_STOP, .time_ns = keeper_model(monitor->keeper)->now_ns });
	pthread_mutex_unlock(&monitor->lock);
	spool_flush(state);
	err = spool_take(state, &(struct event_sink){ add_to_capture, capture });
	spool_free(state);
	return capture_writer_close(capture) ?: err;
}
