/* The capture is replayed into a second model, which tells of each block that comes or goes. */
#include "output/memscope.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/containers.h"
#include "base/text.h"
#include "events/capture_reader.h"
#include "events/python_frames.h"
#include "model/aten_mark.h"

#define HEADER                                                                                 \
	"ID,Event,Event Type,Name,Timestamp(ns),Process Id,Thread Id,Device Id,Ptr,Attr,Call " \
	"Stack(Python),Call Stack(C)\n"
#define MISSING "N/A"
/* Excel holds 32,767 characters in a cell, and Python's reader refuses a file past 131,072. */
#define MAX_CELL 32000

static const struct {
	const char *pool;
	enum layer layer;
	const char *event_type;
} event_types[] = {
	{ "hal", LAYER_DRIVER, "HAL" },
	{ "ptaCaching", LAYER_FRAMEWORK, "PTA" },
	{ "ptaWorkspace", LAYER_FRAMEWORK, "PTA" },
	{ "torch", LAYER_FRAMEWORK, "PTA" },
	{ "mindsporeMemPool", LAYER_FRAMEWORK, "MINDSPORE" },
	{ "atb", LAYER_FRAMEWORK, "ATB" },
	{ "heap", LAYER_HEAP, "HOST" },
};

struct written_block {
	uint64_t key; /* its address */
	uint64_t id;
	uint64_t size;
};

struct written_pool {
	const struct pool *key; /* of the first model */
	const char *event_type;
	char *name;
	struct written_block *blocks;
};

struct frame_text {
	char *text; /* a line for each function; NULL until asked for */
	bool is_python;
};

struct tentative_free {
	uint32_t key; /* tid */
	uint64_t address;
	uint64_t ordinal; /* among all events */
};

struct undone_free {
	uint64_t key; /* its ordinal */
};

struct dump {
	const struct memscope_options *options;
	const struct model *whole;
	FILE *out;
	struct model *model;
	const struct event *event;
	uint64_t events;
	struct tentative_free *tentative_frees;
	struct undone_free *undone;
	uint64_t rows;
	uint64_t allocations;
	struct written_pool *pools;
	struct frame_text *frames;
};

struct row {
	const char *event;
	const char *event_type;
	const char *name; /* or NULL */
	uint32_t pid;
	uint32_t tid;
	int32_t device;
	uint64_t time_ns;
};

/* A pool that ever held a block has a site. Its counts would not tell, as an exec resets them. */
struct pool_choice memscope_choose(const struct model *model, uint32_t pid)
{
	struct pool_choice choice = { .model = model };

	array_for_each(process, model->processes)
		array_for_each(pool, (*process)->pools)
			if ((!pid || (*process)->pid == pid) &&
			    layer_may_be_on_device((*pool)->family->layer) &&
			    arrlen((*pool)->sites))
				arrput(choice.pools, *pool);
	return choice;
}

/* A spreadsheet would run a cell that starts as a formula does. */
static void open_cell(const char *start, FILE *out)
{
	start += strspn(start, " ");
	fputs(*start && strchr("=+-@", *start) ? "\"'" : "\"", out);
}

/* Of printable text, as many whole characters as there is room for. Returns the room left. */
static size_t print_cut(const char *text, size_t room, FILE *out)
{
	size_t length = strnlen(text, room), cut = length;

	while ((text[cut] & 0xc0) == 0x80)
		cut--;
	for (size_t i = 0; i < cut; i++) {
		if (text[i] == '"')
			fputc_unlocked('"', out);
		fputc_unlocked(text[i], out);
	}
	return room - length;
}

/* The columns before Ptr. */
static void begin_row(struct dump *dump, const struct row *row)
{
	FILE *out = dump->out;

	fprintf(out, "%" PRIu64 ",%s,%s,", dump->rows++, row->event, row->event_type);
	if (row->name) {
		char *name = text_printable(row->name);

		open_cell(name, out);
		print_cut(name, MAX_CELL, out);
		free(name);
	}
	fprintf(out, "%s,%" PRIu64 ",%u,", row->name ? "\"" : MISSING,
		dump->whole->start_unix_ns + row->time_ns, row->pid);
	if (row->tid)
		fprintf(out, "%u,", row->tid);
	else
		fputs(MISSING ",", out);
	if (row->device >= 0)
		fprintf(out, "%d,", row->device);
	else
		fputs(row->device == DEVICE_HOST ? "cpu," : MISSING ",", out);
}

static char *line_text(const struct stack_line *line)
{
	if (is_python_module(line->module))
		return xasprintf("%s(%u): %s", line->file ?: "", line->line, line->function ?: "");
	return xasprintf("%s(%s) [0x%" PRIx64 "]", line->module ?: "", line->function ?: "",
			 line->address);
}

static const struct frame_text *frame_text(struct dump *dump, uint32_t id)
{
	struct frame_text *frame = &dump->frames[id];
	struct stack_line *lines = frame->text ? NULL : stacks_frame_lines(dump->whole->stacks, id);

	array_for_each(line, lines) {
		char *raw = line_text(line), *safe = text_printable(raw), *before = frame->text;

		frame->text = xasprintf("%s%s\n", before ?: "", safe);
		frame->is_python = is_python_module(line->module);
		free(before);
		free(safe);
		free(raw);
	}
	arrfree(lines);
	return frame;
}

static void print_stack_cell(struct dump *dump, uint32_t stack, bool python)
{
	const struct stacks *stacks = dump->whole->stacks;
	size_t room = MAX_CELL;

	fputc(',', dump->out);
	for (uint32_t position = stacks_first(stacks, stack); position && room;) {
		const struct frame_text *frame = frame_text(dump, stacks_next(stacks, &position));

		if (frame->is_python != python)
			continue;
		if (room == MAX_CELL)
			open_cell(frame->text, dump->out);
		room = print_cut(frame->text, room, dump->out);
	}
	if (room < MAX_CELL)
		fputc('"', dump->out);
}

/* Attr has no way to quote its own punctuation. */
static char *attribute_value(const char *text)
{
	char *value = text_printable(text);

	for (char *sign = value; (sign = strpbrk(sign, ",{}\""));)
		*sign = '_';
	return value;
}

/* Leaves Attr open. */
static void begin_block_row(struct dump *dump, const char *event, const struct written_pool *pool,
			    const struct written_block *block, uint64_t time_ns)
{
	begin_row(dump, &(struct row){ event, pool->event_type, NULL, dump->event->pid,
				       dump->event->tid, pool->key->device, time_ns });
	fprintf(dump->out,
		"0x%016" PRIx64 ",\"{allocation_id:%" PRIu64 ",addr:0x%016" PRIx64 ",size:%" PRIu64,
		block->key, block->id, block->key, block->size);
}

static void end_block_row(struct dump *dump, const struct written_pool *pool, uint32_t stack)
{
	fputs(",pool:", dump->out);
	print_cut(pool->name, MAX_CELL / 2, dump->out);
	fputs("}\"", dump->out);
	print_stack_cell(dump, stack, true);
	print_stack_cell(dump, stack, false);
	fputc('\n', dump->out);
}

static void print_owner(const struct pool *pool, const struct block *block, FILE *out)
{
	uint32_t owner = block->holder == NO_HOLDER ? 0 : pool->holders[block->holder].key.owner;
	char *path, *value;

	if (!owner)
		return;
	path = activity_owner_path(&pool->family->process->activity, owner);
	value = attribute_value(path);
	fputs(",owner:", out);
	print_cut(value, MAX_CELL / 4, out);
	free(value);
	free(path);
}

/* Both models make processes and pools in the same order, but the file may have grown since. */
static const struct process *twin_process(const struct dump *dump, const struct process *process)
{
	struct process **twins = dump->whole->processes;

	return process->index < arrlenu(twins) ? twins[process->index] : NULL;
}

/* NULL if it was not chosen. */
static struct written_pool *written_pool_of(struct dump *dump, const struct pool *pool)
{
	const struct process *twin = twin_process(dump, pool->family->process);

	return twin ? hmgetp_null(dump->pools, process_twin_pool(twin, pool)) : NULL;
}

static void block_changed(void *context, const struct pool *pool, const struct block *block,
			  bool added)
{
	struct dump *dump = context;
	struct written_pool *written = written_pool_of(dump, pool);
	struct written_block entry = { block->address, .size = block->size };
	uint32_t stack = pool->sites[block->site].key;

	if (!written)
		return;
	if (added) {
		entry.id = ++dump->allocations;
		hmputs(written->blocks, entry);
	} else {
		entry = hmgets(written->blocks, entry.key);
		hmdel(written->blocks, entry.key);
	}
	begin_block_row(dump, added ? "MALLOC" : "FREE", written, &entry,
			added ? block->time_ns : dump->event->time_ns);
	if (pool->knows_reserved)
		fprintf(dump->out, ",total:%" PRIu64, pool->reserved_bytes);
	if (pool->family->layer == LAYER_FRAMEWORK)
		fprintf(dump->out, ",used:%" PRIu64, pool->live_bytes);
	if (added && stack == STACK_INHERITED)
		fputs(",shadow:true", dump->out);
	if (added)
		print_owner(pool, block, dump->out);
	end_block_row(dump, written, added && dump->options->with_stacks ? stack : STACK_UNKNOWN);
}

/* At an exec or a new window, blocks go without a free. Left open, they would pass for leaks. */
static void pool_changed(void *context, const struct pool *pool, uint64_t time_ns)
{
	struct dump *dump = context;
	struct written_pool *written = pool->live_blocks ? NULL : written_pool_of(dump, pool);

	if (!written)
		return;
	map_for_each(block, written->blocks) {
		begin_block_row(dump, "FREE", written, block, time_ns);
		fputs(",shadow:true", dump->out);
		end_block_row(dump, written, STACK_UNKNOWN);
	}
	hmfree(written->blocks);
}

/* msMemScope looks for a device's marks among that device's rows, so each gets a copy. */
static void print_mark(struct dump *dump, const char *event, const char *event_type,
		       const char *name)
{
	const struct process *process = model_process(dump->model, dump->event->pid);
	const struct process *twin = twin_process(dump, process);
	struct pool **pools = twin ? twin->pools : NULL;
	int32_t *devices = NULL;

	if (dump->options->pid && process->pid != dump->options->pid)
		return;
	array_for_each(pool, pools) {
		bool is_new = hmgeti(dump->pools, *pool) >= 0;

		array_for_each(device, devices)
			is_new &= *device != (*pool)->device;
		if (is_new)
			arrput(devices, (*pool)->device);
	}
	if (!devices)
		arrput(devices, DEVICE_UNKNOWN);
	array_for_each(device, devices) {
		begin_row(dump, &(struct row){ event, event_type, name, process->pid,
					       dump->event->tid, *device, dump->event->time_ns });
		fputs(MISSING ",,,\n", dump->out);
	}
	arrfree(devices);
}

static void slice_ended(void *context, const struct process *process, const struct slice *slice)
{
	const char *name = names_text(&process->activity.names, slice->label.name) ?: "";

	if (slice->kind == SLICE_RANGE && !slice->unfinished)
		print_mark(context, "MSTX", "Range_end", name);
	else if (slice->kind == SLICE_OPERATOR && !slice->unfinished)
		print_mark(context, "OP_LAUNCH", "ATEN_END", name);
}

static void apply(struct dump *dump, const struct event *event)
{
	struct aten_mark aten;

	dump->event = event;
	model_apply(dump->model, event);
	if (event->kind == EVENT_RANGE_START)
		print_mark(dump, "MSTX", "Range_start", event->mark.text);
	if (event->kind != EVENT_MARK)
		return;
	switch (aten_mark_parse(event->mark.text, &aten)) {
	case ATEN_NONE:
		print_mark(dump, "MSTX", "Mark", event->mark.text);
		break;
	case ATEN_BEGIN:
		print_mark(dump, "OP_LAUNCH", "ATEN_START", aten.name);
		break;
	default:
		break;
	}
}

/* A free that failed gets no row, or the block would seem to be made anew. */
static void find_undone_frees(void *context, const struct event *event)
{
	struct dump *dump = context;
	struct tentative_free *last;

	if (event->kind == EVENT_FREE && event->free.tentative)
		hmputs(dump->tentative_frees,
		       ((struct tentative_free){ event->tid, event->free.address, dump->events }));
	last = event->kind == EVENT_FREE_UNDONE ? hmgetp_null(dump->tentative_frees, event->tid)
						: NULL;
	if (last && (!event->free.address || event->free.address == last->address))
		hmputs(dump->undone, (struct undone_free){ last->ordinal });
	dump->events++;
}

static void deliver(void *context, const struct event *event)
{
	struct dump *dump = context;
	uint64_t ordinal = dump->events++;

	if (event->kind != EVENT_FREE_UNDONE &&
	    (event->kind != EVENT_FREE || hmgeti(dump->undone, ordinal) < 0))
		apply(dump, event);
}

static int read_capture(struct dump *dump, const char *path,
			void (*take)(void *context, const struct event *event))
{
	struct capture_status status;

	dump->events = 0;
	return capture_read(path, &(struct event_sink){ take, dump }, &status);
}

static void add_pool(struct dump *dump, const struct pool *pool)
{
	struct written_pool added = { pool, MISSING, .name = attribute_value(pool->family->name) };

	for (size_t i = 0; i < ARRAY_SIZE(event_types); i++)
		if (strcmp(event_types[i].pool, pool->family->name) == 0 &&
		    event_types[i].layer == pool->family->layer)
			added.event_type = event_types[i].event_type;
	if (pool->family->layer == LAYER_DRIVER && pool->device == DEVICE_HOST)
		added.event_type = "HOST_PINNED";
	hmputs(dump->pools, added);
}

static int check_input(const char *path, const struct pool_choice *choice)
{
	struct stat status;

	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return log_error(-EINVAL,
				 "'%s' must be read more than once: save it to a file first", path);
	if (period_gives_estimates(pool_choice_sample_period(choice)))
		return log_error(
			-EINVAL,
			"msMemScope's rows are single blocks, and the heap was sampled: choose another --pool, or record without --sample");
	array_for_each(pool, choice->pools)
		if ((*pool)->mappings)
			return log_error(
				-EINVAL,
				"msMemScope has no rows for '%s', which is freed in parts: choose another --pool",
				(*pool)->family->name);
	return 0;
}

int memscope_print(const char *capture_path, const struct memscope_options *options, FILE *out)
{
	const struct model *whole = options->choice->model;
	uint32_t frames = stacks_frame_count(whole->stacks);
	struct dump dump = { options, whole, out, .model = model_new() };
	int err = check_input(capture_path, options->choice)
			  ?: read_capture(&dump, capture_path, find_undone_frees);

	dump.frames = xcalloc(frames + 1, sizeof(*dump.frames));
	array_for_each(pool, options->choice->pools)
		add_pool(&dump, *pool);
	model_observe(dump.model, &(struct model_observer){ .pool_changed = pool_changed,
							    .slice_ended = slice_ended,
							    .block_changed = block_changed,
							    .context = &dump });
	if (!err) {
		fputs(HEADER, out);
		err = read_capture(&dump, capture_path, deliver);
	}

	model_free(dump.model);
	map_for_each(pool, dump.pools) {
		hmfree(pool->blocks);
		free(pool->name);
	}
	for (uint32_t frame = 1; frame <= frames; frame++)
		free(dump.frames[frame].text);
	free(dump.frames);
	hmfree(dump.pools);
	hmfree(dump.tentative_frees);
	hmfree(dump.undone);
	return err;
}
