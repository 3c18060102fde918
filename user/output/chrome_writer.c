#include "output/chrome_writer.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/containers.h"
#include "base/json.h"
#include "base/out_file.h"
#include "base/units.h"

#define BUFFER_SIZE (256 * KIB)
#define MAX_DIGITS  20
/* Past the kernel's PID_MAX_LIMIT, and round, so that it reads as made up. */
#define FIRST_SPARE_ID 10000000

struct id_use {
	int key;
	int pid; /* the process that has this id, as its own or a thread's */
	bool by_thread;
};

struct quoted_text {
	char *key;
	char *value;
};

struct chrome_writer {
	struct out_file *file; /* NULL if the stream is the caller's */
	FILE *stream;
	gzFile gzip;
	char *path;
	int write_errno;

	int64_t zero_ns;
	cJSON *other_data;
	struct id_use *ids;
	int next_spare_id;
	uint64_t last_flow_id;
	struct quoted_text *quoted;

	enum {
		NO_EVENT_YET,
		IN_EVENT,
		IN_ARGS
	} position;

	size_t used;
	char buffer[BUFFER_SIZE];
};

/* Bytes */

static void write_out(struct chrome_writer *writer, const char *data, size_t size)
{
	size_t written = writer->gzip ? gzfwrite(data, 1, size, writer->gzip)
				      : fwrite(data, 1, size, writer->stream);

	if (written < size && !writer->write_errno)
		writer->write_errno = errno ?: EIO;
}

static void flush(struct chrome_writer *writer)
{
	write_out(writer, writer->buffer, writer->used);
	writer->used = 0;
}

static inline void put(struct chrome_writer *writer, const char *data, size_t size)
{
	if (__builtin_expect(size > BUFFER_SIZE - writer->used, false)) {
		flush(writer);
		write_out(writer, data, size);
		return;
	}
	memcpy(writer->buffer + writer->used, data, size);
	writer->used += size;
}

static inline void put_raw(struct chrome_writer *writer, const char *json)
{
	put(writer, json, strlen(json));
}

static int count_digits(uint64_t value)
{
	int count = 1;

	for (uint64_t power = 10; count < MAX_DIGITS && value >= power; power *= 10)
		count++;
	return count;
}

/* In place, and from the end. */
static inline void put_decimal(struct chrome_writer *writer, bool negative, uint64_t digits,
			       int decimals)
{
	size_t size;
	char *at;

	for (; decimals && digits % 10 == 0; decimals--)
		digits /= 10;
	size = negative + MAX(count_digits(digits), decimals + 1) + (decimals > 0);
	if (size > BUFFER_SIZE - writer->used)
		flush(writer);
	writer->used += size;
	at = writer->buffer + writer->used;
	if (decimals) {
		for (; decimals; decimals--, digits /= 10)
			*--at = '0' + digits % 10;
		*--at = '.';
	}
	do
		*--at = '0' + digits % 10;
	while (digits /= 10);
	if (negative)
		*--at = '-';
}

static void put_fixed(struct chrome_writer *writer, int64_t value, int decimals)
{
	put_decimal(writer, value < 0, value < 0 ? -(uint64_t)value : (uint64_t)value, decimals);
}

/* Whether text is ASCII that JSON takes as it is. Every string passes here, hence the vectors. */
static bool is_plain(const char *text, size_t size)
{
	typedef signed char bytes __attribute__((vector_size(8)));
	uint64_t odd = 0;
	bytes chunk;

	if (size < sizeof(chunk)) {
		for (size_t i = 0; i < size; i++)
			odd |= (signed char)text[i] < ' ' || text[i] == '"' || text[i] == '\\';
		return !odd;
	}
	for (size_t i = 0; i < size; i += sizeof(chunk)) {
		memcpy(&chunk, text + MIN(i, size - sizeof(chunk)), sizeof(chunk));
		odd |= (uint64_t)((chunk < ' ') | (chunk == '"') | (chunk == '\\'));
	}
	return !odd;
}

static void put_text(struct chrome_writer *writer, const char *text)
{
	size_t size = strlen(text);
	char *quoted;

	if (is_plain(text, size)) {
		put_raw(writer, "\"");
		put(writer, text, size);
		put_raw(writer, "\"");
		return;
	}
	quoted = shget(writer->quoted, text);
	if (!quoted) {
		quoted = json_quote(text);
		shput(writer->quoted, text, quoted);
	}
	put_raw(writer, quoted);
}

/* Events */

static void put_head(struct chrome_writer *writer, char phase, struct chrome_track track,
		     const char *name)
{
	put_raw(writer, writer->position == NO_EVENT_YET ? "{\"ph\":\"" : ",\n{\"ph\":\"");
	put(writer, &phase, 1);
	put_raw(writer, "\",\"pid\":");
	put_fixed(writer, track.pid, 0);
	put_raw(writer, ",\"tid\":");
	put_fixed(writer, track.tid, 0);
	put_raw(writer, ",\"name\":");
	put_text(writer, name);
	writer->position = IN_EVENT;
}

static void end_event(struct chrome_writer *writer)
{
	if (writer->position == IN_ARGS)
		put_raw(writer, "}");
	if (writer->position != NO_EVENT_YET)
		put_raw(writer, "}");
}

static void begin_event(struct chrome_writer *writer, char phase, struct chrome_track track,
			const char *category, const char *name, int64_t time_ns)
{
	end_event(writer);
	put_head(writer, phase, track, name);
	put_raw(writer, ",\"cat\":");
	put_text(writer, category);
	put_raw(writer, ",\"ts\":");
	put_fixed(writer, (int64_t)((uint64_t)time_ns - writer->zero_ns), 3);
}

void chrome_slice(struct chrome_writer *writer, struct chrome_track track, const char *category,
		  const char *name, int64_t start_ns, int64_t end_ns)
{
	begin_event(writer, 'X', track, category, name, start_ns);
	put_raw(writer, ",\"dur\":");
	put_decimal(writer, false, (uint64_t)MAX(end_ns, start_ns) - start_ns, 3);
}

void chrome_instant(struct chrome_writer *writer, struct chrome_track track, const char *category,
		    const char *name, int64_t time_ns)
{
	begin_event(writer, 'i', track, category, name, time_ns);
	put_raw(writer, track.tid ? ",\"s\":\"t\"" : ",\"s\":\"p\"");
}

void chrome_counter(struct chrome_writer *writer, int pid, const char *category, const char *name,
		    int64_t time_ns)
{
	begin_event(writer, 'C', (struct chrome_track){ .pid = pid }, category, name, time_ns);
}

void chrome_flow(struct chrome_writer *writer, const char *category, const char *name,
		 struct chrome_track from, int64_t from_ns, struct chrome_track to, int64_t to_ns)
{
	begin_event(writer, 's', from, category, name, from_ns);
	put_raw(writer, ",\"id\":");
	put_decimal(writer, false, ++writer->last_flow_id, 0);
	begin_event(writer, 'f', to, category, name, to_ns);
	put_raw(writer, ",\"bp\":\"e\",\"id\":");
	put_decimal(writer, false, writer->last_flow_id, 0);
}

/* Arguments */

static void begin_arg(struct chrome_writer *writer, const char *key)
{
	if (writer->position == IN_ARGS)
		put_raw(writer, ",");
	else
		put_raw(writer, ",\"args\":{");
	writer->position = IN_ARGS;
	put_text(writer, key);
	put_raw(writer, ":");
}

void chrome_arg_fixed(struct chrome_writer *writer, const char *key, int64_t value, int decimals)
{
	begin_arg(writer, key);
	put_fixed(writer, value, decimals);
}

void chrome_arg_int(struct chrome_writer *writer, const char *key, int64_t value)
{
	chrome_arg_fixed(writer, key, value, 0);
}

void chrome_arg_uint(struct chrome_writer *writer, const char *key, uint64_t value)
{
	begin_arg(writer, key);
	put_decimal(writer, false, value, 0);
}

void chrome_arg_double(struct chrome_writer *writer, const char *key, double value)
{
	char text[32];

	if (!isfinite(value))
		return;
	begin_arg(writer, key);
	put(writer, text, snprintf(text, sizeof(text), "%.15g", value));
}

void chrome_arg_bool(struct chrome_writer *writer, const char *key, bool value)
{
	begin_arg(writer, key);
	put_raw(writer, value ? "true" : "false");
}

void chrome_arg_text(struct chrome_writer *writer, const char *key, const char *text)
{
	if (!text)
		return;
	begin_arg(writer, key);
	put_text(writer, text);
}

void chrome_arg_address(struct chrome_writer *writer, const char *key, uint64_t address)
{
	char text[24];

	snprintf(text, sizeof(text), "0x%" PRIx64, address);
	chrome_arg_text(writer, key, text);
}

/* Processes and threads */

static void begin_metadata(struct chrome_writer *writer, struct chrome_track track,
			   const char *kind)
{
	end_event(writer);
	put_head(writer, 'M', track, kind);
}

static bool is_real_id(int id)
{
	return id > 0 && id < FIRST_SPARE_ID;
}

int chrome_process(struct chrome_writer *writer, int wanted_pid, const char *name)
{
	int pid = wanted_pid;

	if (is_real_id(pid) && hmgeti(writer->ids, pid) < 0)
		hmputs(writer->ids, ((struct id_use){ .key = pid, .pid = pid }));
	else
		pid = writer->next_spare_id++;
	begin_metadata(writer, (struct chrome_track){ .pid = pid }, "process_name");
	chrome_arg_text(writer, "name", name);
	return pid;
}

struct chrome_track chrome_thread(struct chrome_writer *writer, int pid, int wanted_tid,
				  const char *name)
{
	const struct id_use *use = hmgetp_null(writer->ids, wanted_tid);
	struct chrome_track track = { pid, wanted_tid };

	/* A main thread shares its id with its process. */
	if (is_real_id(wanted_tid) && (!use || (use->pid == pid && !use->by_thread)))
		hmputs(writer->ids, ((struct id_use){ wanted_tid, pid, .by_thread = true }));
	else
		track.tid = writer->next_spare_id++;
	begin_metadata(writer, track, "thread_name");
	chrome_arg_text(writer, "name", name);
	return track;
}

void chrome_thread_order(struct chrome_writer *writer, struct chrome_track track, int order)
{
	begin_metadata(writer, track, "thread_sort_index");
	chrome_arg_int(writer, "sort_index", order);
}

/* Lanes */

struct chrome_lanes {
	struct chrome_writer *writer;
	char *name;
	int pid;
	int order;
	struct chrome_track *tracks;
	/*
	 * When each lane falls idle, as a binary tree of minima with its root at 1 and lane i at
	 * leaves + i, so that the first idle one of thousands is found without a scan.
	 */
	int64_t *idle_ns;
	size_t leaves;
};

static void set_idle(struct chrome_lanes *lanes, size_t lane, int64_t time_ns)
{
	size_t node = lanes->leaves + lane;

	lanes->idle_ns[node] = time_ns;
	while (node /= 2)
		lanes->idle_ns[node] = MIN(lanes->idle_ns[2 * node], lanes->idle_ns[2 * node + 1]);
}

static void grow_lanes(struct chrome_lanes *lanes)
{
	int64_t *old = lanes->idle_ns;
	size_t old_leaves = lanes->leaves;

	lanes->leaves = MAX(2 * old_leaves, 1);
	lanes->idle_ns = xcalloc(2 * lanes->leaves, sizeof(*old));
	for (size_t lane = 0; lane < lanes->leaves; lane++)
		set_idle(lanes, lane, lane < old_leaves ? old[old_leaves + lane] : INT64_MIN);
	free(old);
}

struct chrome_lanes *chrome_lanes_new(struct chrome_writer *writer, int pid, const char *name,
				      int order)
{
	struct chrome_lanes *lanes = xcalloc(1, sizeof(*lanes));

	*lanes = (struct chrome_lanes){ writer, xstrdup(name), .pid = pid, .order = order };
	grow_lanes(lanes);
	return lanes;
}

void chrome_lanes_free(struct chrome_lanes *lanes)
{
	if (!lanes)
		return;
	arrfree(lanes->tracks);
	free(lanes->idle_ns);
	free(lanes->name);
	free(lanes);
}

static void add_lane(struct chrome_lanes *lanes)
{
	size_t number = arrlenu(lanes->tracks) + 1;
	char *name = number > 1 ? xasprintf("%s (%zu)", lanes->name, number) : xstrdup(lanes->name);
	struct chrome_track track = chrome_thread(lanes->writer, lanes->pid, 0, name);

	chrome_thread_order(lanes->writer, track, lanes->order);
	arrput(lanes->tracks, track);
	free(name);
}

struct chrome_track chrome_lanes_take(struct chrome_lanes *lanes, int64_t start_ns, int64_t end_ns)
{
	size_t node = 1, lane;

	if (lanes->idle_ns[node] > start_ns)
		grow_lanes(lanes);
	while (node < lanes->leaves)
		node = 2 * node + (lanes->idle_ns[2 * node] > start_ns);
	lane = node - lanes->leaves;
	while (!lanes->tracks || lane >= arrlenu(lanes->tracks))
		add_lane(lanes);
	set_idle(lanes, lane, MAX(end_ns, start_ns));
	return lanes->tracks[lane];
}

/* The file */

struct chrome_writer *chrome_writer_to_stream(FILE *stream, int64_t start_ns)
{
	struct chrome_writer *writer = xcalloc(1, sizeof(*writer));
	int64_t start_us = start_ns / (int64_t)NS_PER_US;

	writer->stream = stream;
	writer->zero_ns = start_us * (int64_t)NS_PER_US;
	writer->next_spare_id = FIRST_SPARE_ID;
	writer->other_data = xchecked(cJSON_CreateObject());
	json_add_i64(writer->other_data, "start_unix_us", start_us);
	sh_new_arena(writer->quoted);
	put_raw(writer, "{\"traceEvents\":[\n");
	return writer;
}

int chrome_writer_open(const char *path, int64_t start_ns, struct chrome_writer **out)
{
	struct chrome_writer *writer;
	struct out_file *file;
	int err = out_file_open(path, &file);

	if (err)
		return err;
	writer = chrome_writer_to_stream(out_file_stream(file), start_ns);
	writer->file = file;
	writer->path = xstrdup(path);
	/* The fastest level already shrinks a trace about sixfold. */
	if (!strcmp(strrchr(path, '.') ?: "", ".gz"))
		writer->gzip = xchecked(gzdopen(dup(fileno(writer->stream)), "wb1"));
	*out = writer;
	return 0;
}

cJSON *chrome_writer_other_data(struct chrome_writer *writer)
{
	return writer->other_data;
}

int chrome_writer_close(struct chrome_writer *writer)
{
	char *other_data = xchecked(cJSON_PrintUnformatted(writer->other_data));
	int err = 0;

	end_event(writer);
	put_raw(writer, "\n],\"displayTimeUnit\":\"ms\",\"otherData\":");
	put_raw(writer, other_data);
	put_raw(writer, "}\n");
	free(other_data);
	flush(writer);
	if (writer->gzip && gzclose(writer->gzip) != Z_OK && !writer->write_errno)
		writer->write_errno = errno ?: EIO;
	writer->gzip = NULL;

	if (writer->write_errno) {
		errno = writer->write_errno;
		err = log_errno("cannot write '%s'", writer->path ?: "the trace");
	} else if (writer->file) {
		err = out_file_commit(writer->file);
		writer->file = NULL;
	}
	chrome_writer_discard(writer);
	return err;
}

void chrome_writer_discard(struct chrome_writer *writer)
{
	if (!writer)
		return;
	if (writer->gzip)
		gzclose(writer->gzip);
	out_file_discard(writer->file);
	for (ptrdiff_t i = 0; i < shlen(writer->quoted); i++)
		free(writer->quoted[i].value);
	shfree(writer->quoted);
	hmfree(writer->ids);
	cJSON_Delete(writer->other_data);
	free(writer->path);
	free(writer);
}
