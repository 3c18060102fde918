#include "output/io_json.h"

#include <math.h>

#include "base/containers.h"
#include "base/units.h"

static void add_summary(cJSON *object, const char *key, const struct histogram *histogram)
{
	cJSON *summary;

	if (!histogram->count) {
		cJSON_AddNullToObject(object, key);
		return;
	}
	summary = cJSON_AddObjectToObject(object, key);
	json_add_u64(summary, "min", histogram->min);
	json_add_u64(summary, "mean", histogram_mean(histogram));
	json_add_u64(summary, "p50", histogram_percentile(histogram, 0.5));
	json_add_u64(summary, "p90", histogram_percentile(histogram, 0.9));
	json_add_u64(summary, "p99", histogram_percentile(histogram, 0.99));
	json_add_u64(summary, "p999", histogram_percentile(histogram, 0.999));
	json_add_u64(summary, "max", histogram->max);
}

static void append_bucket(cJSON *array, uint64_t low, uint64_t high, uint64_t count)
{
	cJSON *bucket = cJSON_CreateArray();

	cJSON_AddItemToArray(bucket, json_u64(low));
	cJSON_AddItemToArray(bucket, json_u64(high));
	cJSON_AddItemToArray(bucket, json_u64(count));
	cJSON_AddItemToArray(array, bucket);
}

static void add_buckets(cJSON *object, const char *key, const struct histogram *histogram)
{
	cJSON *array = cJSON_AddArrayToObject(object, key);

	array_for_each(bucket, histogram->buckets)
		append_bucket(array, histogram_bucket_low(bucket->index),
			      histogram_bucket_high(bucket->index), bucket->count);
}

/* cJSON writes null for what is not finite, as when no time has passed. */
static void add_rate(cJSON *object, const char *key, double amount, uint64_t duration_ns)
{
	cJSON_AddNumberToObject(object, key,
				duration_ns ? round(amount / duration_ns * 1000) / 1000 : NAN);
}

static void add_pattern(cJSON *object, const struct io_row *row)
{
	cJSON *sizes;

	json_add_u64(object, "sequential", row->sequential);
	json_add_u64(object, "requeued", row->requeued);
	sizes = cJSON_AddArrayToObject(object, "sizes");
	for (int i = 0; i < BLOCK_SIZE_CLASSES; i++)
		if (row->sizes[i])
			append_bucket(sizes, i ? io_size_class_limit(i - 1) + 1 : 0,
				      io_size_class_limit(i), row->sizes[i]);
}

static void add_owner(cJSON *object, const struct io_owner *owner)
{
	static const char *const kinds[] = {
		[IO_OWNER_PROCESS] = "process", [IO_OWNER_CGROUP] = "cgroup",
		[IO_OWNER_KERNEL] = "kernel",	[IO_OWNER_UNKNOWN] = "unknown",
		[IO_OWNER_ANYONE] = "all",
	};

	if (owner->kind == IO_OWNER_PROCESS || owner->kind == IO_OWNER_KERNEL)
		json_add_u64(object, "pid", owner->pid);
	else
		cJSON_AddNullToObject(object, "pid");
	json_add_text(object, "owner", kinds[owner->kind]);
	json_add_text(object, "name", *owner->name ? owner->name : NULL);
	if (owner->cgroup)
		json_add_text(object, "cgroup", owner->cgroup);
}

static void append_row(cJSON *array, const struct io_row *row, uint64_t duration_ns)
{
	cJSON *object = json_append_object(array);

	json_add_text(object, "device", row->device);
	json_add_text(object, "op", io_op_name(row->op));
	if (row->flags)
		json_add_text(object, "flags", row->flags);
	add_owner(object, &row->owner);
	json_add_u64(object, "count", row->device_ns.count);
	json_add_u64(object, "bytes", row->bytes);
	json_add_u64(object, "errors", row->errors);
	add_rate(object, "iops", (double)row->device_ns.count * NS_PER_SEC, duration_ns);
	add_rate(object, "bytes_per_s", (double)row->bytes * NS_PER_SEC, duration_ns);
	add_rate(object, "depth", (double)row->device_ns.sum, duration_ns);
	add_summary(object, "latency_ns", &row->device_ns);
	add_buckets(object, "buckets", &row->device_ns);
	add_summary(object, "queue_ns", &row->queue_ns);
	if (row->total_ns.count) {
		add_summary(object, "total_ns", &row->total_ns);
		add_buckets(object, "total_buckets", &row->total_ns);
	}
	if (row->has_pattern)
		add_pattern(object, row);
}

void io_json_append_rows(cJSON *array, const struct io_stats *stats, uint64_t duration_ns)
{
	const struct io_row **rows = io_stats_rows(stats);

	array_for_each(row, rows)
		append_row(array, *row, duration_ns);
	arrfree(rows);
}

cJSON *io_json_request(const struct io_request *request, uint64_t completed_unix_ns)
{
	cJSON *object = cJSON_CreateObject();

	json_add_u64(object, "unix_ns", completed_unix_ns);
	json_add_text(object, "device", request->device);
	json_add_text(object, "op", io_op_name(request->op));
	add_owner(object, &request->owner);
	json_add_u64(object, "sector", request->sector);
	json_add_u64(object, "bytes", request->bytes);
	cJSON_AddBoolToObject(object, "failed", request->failed);
	json_add_u64(object, "latency_ns", request->device_ns);
	cJSON_AddItemToObject(object, "queue_ns",
			      request->queue_ns ? json_u64(request->queue_ns) : cJSON_CreateNull());
	return object;
}
