#include "trace/block_tracer.h"

#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "base/containers.h"
#include "trace/block_probes.h"

#define INTERVAL_NS NS_PER_SEC

struct sum_key {
	uint32_t disk;
	uint32_t op;
	uint32_t kernel_only;
};

struct sum {
	struct sum_key key;
	uint64_t bytes;
	uint64_t errors;
	struct histogram device_ns;
	struct histogram queue_ns;
};

struct block_tracer {
	struct block_tracer_options options;
	struct block_probes *probes;
	struct {
		char *key;
		uint32_t value;
	} * disk_ids;
	struct sum *sums; /* of the interval that is being collected */

	/* A turn waits for the kernel, which the caller's other rings cannot afford. */
	pthread_t turner;
	bool turning;
	int turn_error;
	uint64_t turned_ns;

	bool has_followed;
	uint64_t lost;		 /* in all */
	uint64_t lost_delivered; /* as EVENT_LOSS */
	bool told_of_throttling;
};

static void deliver(const struct block_tracer *tracer, struct event *event, uint64_t monotonic_ns)
{
	event->time_ns = monotonic_ns - MIN(monotonic_ns, tracer->options.start_ns);
	event_deliver(&tracer->options.sink, event);
}

static uint32_t disk_id(struct block_tracer *tracer, const char *name, uint64_t monotonic_ns)
{
	struct event event = { .kind = EVENT_DISK,
			       .disk = { shget(tracer->disk_ids, name), name } };

	if (!event.disk.id) {
		event.disk.id = shlen(tracer->disk_ids) + 1;
		shput(tracer->disk_ids, name, event.disk.id);
		deliver(tracer, &event, monotonic_ns);
	}
	return event.disk.id;
}

static void deliver_request(void *context, const struct io_request *request)
{
	struct block_tracer *tracer = context;
	struct event event = {
		.kind = EVENT_IO,
		.pid = request->owner.pid,
		.tid = request->tid,
		.io = {
			.disk = disk_id(tracer, request->device, request->completed_ns),
			.op = request->op,
			.failed = request->failed,
			.sector = request->sector,
			.bytes = request->bytes,
			.queue_ns = request->queue_ns,
			.device_ns = request->device_ns,
		},
	};

	deliver(tracer, &event, request->completed_ns);
}

static void add_to_sum(struct block_tracer *tracer, struct sum_key key, const struct io_row *part)
{
	struct sum *sum;

	if (hmgeti(tracer->sums, key) < 0)
		hmputs(tracer->sums, (struct sum){ .key = key });
	sum = hmgetp(tracer->sums, key);
	sum->bytes += part->bytes;
	sum->errors += part->errors;
	histogram_merge(&sum->device_ns, &part->device_ns);
	histogram_merge(&sum->queue_ns, &part->queue_ns);
}

static void tell_of_throttling(struct block_tracer *tracer)
{
	struct event event = {
		.kind = EVENT_NOTICE,
		.notice = { NOTICE_IO,
			    "A cgroup's I/O limit held some requests back. The kernel submits those "
			    "itself, so they count as its own: `tideline io --by cgroup` tells whose "
			    "they are." },
	};

	tracer->told_of_throttling = true;
	deliver(tracer, &event, tracer->turned_ns);
}

static void add_part(void *context, const struct io_row *part)
{
	struct block_tracer *tracer = context;
	struct sum_key key = { disk_id(tracer, part->device, tracer->turned_ns), part->op, false };

	add_to_sum(tracer, key, part);
	if (part->owner.kind != IO_OWNER_KERNEL)
		return;
	key.kernel_only = true;
	add_to_sum(tracer, key, part);
	if (!tracer->told_of_throttling && !strcmp(part->owner.name, BLOCK_THROTTLED))
		tell_of_throttling(tracer);
}

static void deliver_sum(const struct block_tracer *tracer, const struct sum *sum)
{
	uint64_t *device_ns = histogram_pack(&sum->device_ns);
	uint64_t *queue_ns = histogram_pack(&sum->queue_ns);
	struct event event = {
		.kind = EVENT_IO_INTERVAL,
		.io_interval = {
			.disk = sum->key.disk,
			.op = sum->key.op,
			.kernel_only = sum->key.kernel_only,
			.bytes = sum->bytes,
			.errors = sum->errors,
			.device_ns = { device_ns, arrlen(device_ns) },
			.queue_ns = { queue_ns, arrlen(queue_ns) },
		},
	};

	deliver(tracer, &event, tracer->turned_ns);
	arrfree(device_ns);
	arrfree(queue_ns);
}

/* Where processes are the subject, what others have lost casts no doubt on their results. */
static void deliver_losses(struct block_tracer *tracer, const struct block_gaps *gaps)
{
	const uint64_t *counts = tracer->has_followed ? gaps->lost_of_followed : gaps->lost;

	for (uint32_t cause = 0; cause < LOSS_CAUSES; cause++) {
		struct event event = {
			.kind = EVENT_LOSS,
			.loss = { .cause = cause, .source = SOURCE_IO, .count = counts[cause] },
		};

		tracer->lost += gaps->lost[cause];
		tracer->lost_delivered += counts[cause];
		if (counts[cause])
			deliver(tracer, &event, tracer->turned_ns);
	}
}

static void tell_of_other_losses(const struct block_tracer *tracer)
{
	struct event event = { .kind = EVENT_NOTICE, .notice.topic = NOTICE_IO };
	char *text;

	if (tracer->lost <= tracer->lost_delivered)
		return;
	text = xasprintf("Requests that could not be timed, and are missing from the rows of whole "
			 "devices: %s. No traced process was seen to submit them.",
			 units_count(tracer->lost - tracer->lost_delivered).text);
	event.notice.text = text;
	deliver(tracer, &event, tracer->turned_ns);
	free(text);
}

/* After a failure, which was logged, the cells stay where they are and come with a later turn. */
static void deliver_interval(struct block_tracer *tracer)
{
	struct block_gaps gaps = {};

	if (!tracer->turn_error)
		block_probes_collect(tracer->probes, &gaps);
	map_for_each(sum, tracer->sums) {
		deliver_sum(tracer, sum);
		histogram_clear(&sum->device_ns);
		histogram_clear(&sum->queue_ns);
	}
	hmfree(tracer->sums);
	deliver_losses(tracer, &gaps);
}

static void *turn(void *context)
{
	struct block_tracer *tracer = context;

	tracer->turn_error = block_probes_turn(tracer->probes);
	return NULL;
}

int block_tracer_open(const struct block_tracer_options *options, struct block_tracer **out)
{
	struct block_tracer *tracer = xcalloc(1, sizeof(*tracer));
	struct block_probes_options wanted = {
		.grouping = BLOCK_BY_KERNEL,
		.send_followed = true,
		.small_tables = true,
		.on_row = add_part,
		.on_request = deliver_request,
		.context = tracer,
	};
	int err;

	tracer->options = *options;
	sh_new_arena(tracer->disk_ids);
	err = block_probes_open(&wanted, &tracer->probes);
	if (err) {
		block_tracer_close(tracer);
		return err;
	}
	tracer->turned_ns = clock_now_ns();
	tracer->options.start_ns = options->start_ns ?: tracer->turned_ns;
	*out = tracer;
	return 0;
}

uint64_t block_tracer_start_ns(const struct block_tracer *tracer)
{
	return tracer->options.start_ns;
}

void block_tracer_close(struct block_tracer *tracer)
{
	if (!tracer)
		return;
	if (tracer->turning)
		pthread_join(tracer->turner, NULL);
	block_probes_close(tracer->probes);
	shfree(tracer->disk_ids);
	free(tracer);
}

int block_tracer_follow(struct block_tracer *tracer, uint32_t pid)
{
	tracer->has_followed = true;
	return block_probes_follow(tracer->probes, pid);
}

void block_tracer_forget(struct block_tracer *tracer, uint32_t pid)
{
	block_probes_forget(tracer->probes, pid);
}

void block_tracer_poll(struct block_tracer *tracer)
{
	uint64_t now = clock_now_ns();

	block_probes_drain(tracer->probes);
	if (tracer->turning) {
		tracer->turning = pthread_tryjoin_np(tracer->turner, NULL) != 0;
		if (!tracer->turning)
			deliver_interval(tracer);
	} else if (now - tracer->turned_ns >= INTERVAL_NS) {
		tracer->turned_ns = now;
		tracer->turning = pthread_create(&tracer->turner, NULL, turn, tracer) == 0;
	}
}

void block_tracer_stop(struct block_tracer *tracer)
{
	uint64_t stopped_ns = clock_now_ns();

	block_probes_detach(tracer->probes);
	if (tracer->turning) {
		pthread_join(tracer->turner, NULL);
		tracer->turning = false;
		deliver_interval(tracer);
	}
	tracer->turned_ns = stopped_ns;
	turn(tracer);
	block_probes_drain(tracer->probes);
	deliver_interval(tracer);
	tell_of_other_losses(tracer);
}
