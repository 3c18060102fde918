#include "model/io_stats.h"

#include <errno.h>
#include <string.h>

#include "base/containers.h"

/* Strings are interned, so that equal names are equal pointers. */
struct row_key {
	const char *device;
	const char *flags;
	const char *kernel_activity;
	const char *cgroup;
	uint32_t pid;
	uint16_t owner_kind;
	uint16_t op;
};

struct name_entry {
	uint64_t key;
	const char *value;
};

struct io_stats {
	struct {
		char *key;
		bool value; /* unused: this is a set */
	} * strings;
	struct name_entry *disks;
	struct name_entry *processes;
	struct {
		struct row_key key;
		struct io_row *value;
	} * rows;
};

struct io_stats *io_stats_new(void)
{
	struct io_stats *stats = xcalloc(1, sizeof(*stats));

	sh_new_arena(stats->strings);
	/* Looking into a map that does not exist yet would allocate it. */
	hmdefault(stats->disks, NULL);
	return stats;
}

void io_stats_free(struct io_stats *stats)
{
	if (!stats)
		return;
	map_for_each(entry, stats->rows) {
		histogram_clear(&entry->value->device_ns);
		histogram_clear(&entry->value->queue_ns);
		histogram_clear(&entry->value->total_ns);
		free(entry->value);
	}
	hmfree(stats->rows);
	hmfree(stats->processes);
	hmfree(stats->disks);
	shfree(stats->strings);
	free(stats);
}

static const char *intern(struct io_stats *stats, const char *text)
{
	if (!text)
		return NULL;
	if (shgeti(stats->strings, text) < 0)
		shput(stats->strings, text, true);
	return shgets(stats->strings, text).key;
}

/* The row with the labels of `like`, whose strings are interned. */
static struct io_row *find_row(struct io_stats *stats, const struct io_row *like)
{
	struct row_key key = {
		.device = like->device,
		.flags = like->flags,
		.kernel_activity = like->owner.kind == IO_OWNER_KERNEL ? like->owner.name : NULL,
		.cgroup = like->owner.cgroup,
		.pid = like->owner.pid,
		.owner_kind = like->owner.kind,
		.op = like->op,
	};
	struct io_row *row = hmget(stats->rows, key);

	if (!row) {
		row = xcalloc(1, sizeof(*row));
		row->device = like->device;
		row->op = like->op;
		row->flags = like->flags;
		hmput(stats->rows, key, row);
	}
	row->owner = like->owner;
	return row;
}

void io_stats_add(struct io_stats *stats, const struct io_row *row)
{
	struct io_row labels = *row, *sum;

	labels.device = intern(stats, row->device);
	labels.flags = intern(stats, row->flags);
	labels.owner.name = intern(stats, row->owner.name);
	labels.owner.cgroup = intern(stats, row->owner.cgroup);
	sum = find_row(stats, &labels);

	sum->bytes += row->bytes;
	sum->errors += row->errors;
	histogram_merge(&sum->device_ns, &row->device_ns);
	histogram_merge(&sum->queue_ns, &row->queue_ns);
	histogram_merge(&sum->total_ns, &row->total_ns);
	sum->has_pattern |= row->has_pattern;
	sum->sequential += row->sequential;
	sum->requeued += row->requeued;
	for (int i = 0; i < BLOCK_SIZE_CLASSES; i++)
		sum->sizes[i] += row->sizes[i];
}

const char *io_stats_disk_name(const struct io_stats *stats, uint32_t disk)
{
	struct name_entry *disks = stats->disks;

	return hmget(disks, disk);
}

static int apply_request(struct io_stats *stats, uint32_t pid, const struct event_io *io)
{
	struct io_row labels = {
		.device = io_stats_disk_name(stats, io->disk),
		.op = io->op,
		.owner = { IO_OWNER_PROCESS, pid, hmget(stats->processes, pid) ?: "", NULL },
	};
	struct io_row *row;

	if (!labels.device || io->op >= IO_OPS || !pid)
		return -EINVAL;
	row = find_row(stats, &labels);
	row->bytes += io->bytes;
	row->errors += io->failed != 0;
	histogram_add(&row->device_ns, io->device_ns);
	/* 0 stands for a request that passes through no queue. */
	if (io->queue_ns)
		histogram_add(&row->queue_ns, io->queue_ns);
	return 0;
}

static int apply_interval(struct io_stats *stats, const struct event_io_interval *interval)
{
	struct io_row row = {
		.device = io_stats_disk_name(stats, interval->disk),
		.op = interval->op,
		.owner = { interval->kernel_only ? IO_OWNER_KERNEL : IO_OWNER_ANYONE, 0, "", NULL },
		.bytes = interval->bytes,
		.errors = interval->errors,
	};
	int err;

	if (!row.device || row.op >= IO_OPS)
		return -EINVAL;
	err = histogram_unpack(&row.device_ns, interval->device_ns.items,
			       interval->device_ns.count);
	if (!err)
		err = histogram_unpack(&row.queue_ns, interval->queue_ns.items,
				       interval->queue_ns.count);
	if (!err)
		io_stats_add(stats, &row);
	histogram_clear(&row.device_ns);
	histogram_clear(&row.queue_ns);
	return err;
}

int io_stats_apply(struct io_stats *stats, const struct event *event)
{
	switch (event->kind) {
	case EVENT_PROCESS:
	case EVENT_EXEC:
		hmput(stats->processes, event->pid, intern(stats, event->process.name));
		return 0;
	case EVENT_DISK:
		if (io_stats_disk_name(stats, event->disk.id))
			return -EINVAL;
		hmput(stats->disks, event->disk.id, intern(stats, event->disk.name));
		return 0;
	case EVENT_IO:
		return apply_request(stats, event->pid, &event->io);
	case EVENT_IO_INTERVAL:
		return apply_interval(stats, &event->io_interval);
	default:
		return 0;
	}
}

static int compare_rows(const void *left, const void *right)
{
	const struct io_row *a = *(const struct io_row *const *)left;
	const struct io_row *b = *(const struct io_row *const *)right;
	int order = COMPARE(a->owner.kind, b->owner.kind);

	order = order ?: strverscmp(a->device, b->device);
	order = order ?: COMPARE(a->op, b->op);
	order = order ?: COMPARE(b->device_ns.count, a->device_ns.count);
	order = order ?: COMPARE(a->owner.pid, b->owner.pid);
	order = order ?: strcmp(a->owner.cgroup ?: "", b->owner.cgroup ?: "");
	order = order ?: strcmp(a->owner.name, b->owner.name);
	return order ?: strcmp(a->flags ?: "", b->flags ?: "");
}

const struct io_row **io_stats_rows(const struct io_stats *stats)
{
	const struct io_row **rows = NULL;

	map_for_each(entry, stats->rows)
		arrput(rows, entry->value);
	array_sort(rows, compare_rows);
	return rows;
}
