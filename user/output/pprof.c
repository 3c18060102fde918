/*
 * A profile is a sequence of fields in any order, so each string, function and location is
 * written when first needed, and the whole is never in memory. A message is a growable array.
 */
#include "output/pprof.h"

#include <string.h>
#include <zlib.h>

#include "base/containers.h"
#include "base/text.h"
#include "output/wording.h"

#define CHUNK_BYTES	 65536
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_BYTES = 2
};

/* Field numbers, from profile.proto. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME_NS = 9,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
	PROFILE_DEFAULT_SAMPLE_TYPE,
};
enum {
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES,
	SAMPLE_LABEL
};
enum {
	MAPPING_ID = 1,
	MAPPING_LIMIT = 3,
	MAPPING_FILE = 5,
	MAPPING_HAS_FUNCTIONS = 7
};
enum {
	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_ADDRESS,
	LOCATION_LINE
};
enum {
	FUNCTION_ID = 1,
	FUNCTION_NAME,
	FUNCTION_SYSTEM_NAME,
	FUNCTION_FILE
};

/* In each map, an entry's index gives its id. */
struct pprof {
	const struct pool_choice *choice;
	FILE *out;
	z_stream gzip;
	uint8_t *pending;

	struct {
		char *key;
	} * strings;
	struct {
		uint64_t key; /* its name's id << 32 | its file's */
	} * functions, *mappings;
	struct {
		const char *key;
		uint64_t value;
	} * placeholders;
	uint32_t *frame_locations; /* by frame; 0 until written */
	uint32_t locations;
};

static void put_varint(uint8_t **message, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		arrput(*message, value | 0x80);
	arrput(*message, value);
}

static void put_number(uint8_t **message, int field, uint64_t value)
{
	put_varint(message, field << 3 | WIRE_VARINT);
	put_varint(message, value);
}

static void put_bytes(uint8_t **message, int field, const void *bytes, size_t size)
{
	put_varint(message, field << 3 | WIRE_BYTES);
	put_varint(message, size);
	if (size)
		memcpy(arraddnptr(*message, size), bytes, size);
}

/* Frees the part. */
static void put_part(uint8_t **message, int field, uint8_t *part)
{
	put_bytes(message, field, part, arrlenu(part));
	arrfree(part);
}

/* A ValueType, a Label or a Line: each is two numbers, as fields 1 and 2. */
static uint8_t *pair_of(uint64_t first, uint64_t second)
{
	uint8_t *pair = NULL;

	put_number(&pair, 1, first);
	put_number(&pair, 2, second);
	return pair;
}

static void compress_pending(struct pprof *pprof, int flush)
{
	uint8_t chunk[CHUNK_BYTES];

	pprof->gzip.next_in = pprof->pending;
	pprof->gzip.avail_in = arrlenu(pprof->pending);
	do {
		pprof->gzip.next_out = chunk;
		pprof->gzip.avail_out = sizeof(chunk);
		deflate(&pprof->gzip, flush);
		fwrite(chunk, 1, sizeof(chunk) - pprof->gzip.avail_out, pprof->out);
	} while (!pprof->gzip.avail_out);
	pprof->gzip.next_out = NULL;
	array_clear(pprof->pending);
}

/* pprof sends these to a terminal as they are. */
static uint64_t string_id(struct pprof *pprof, const char *text)
{
	ptrdiff_t index = shgeti(pprof->strings, text ?: "");
	char *safe;

	if (index >= 0)
		return index;
	shputs(pprof->strings, (typeof(*pprof->strings)){ (char *)(text ?: "") });
	safe = text_printable(text ?: "");
	put_bytes(&pprof->pending, PROFILE_STRING, safe, strlen(safe));
	free(safe);
	return shlen(pprof->strings) - 1;
}

static uint8_t *string_pair(struct pprof *pprof, const char *first, const char *second)
{
	uint64_t first_id = string_id(pprof, first);

	return pair_of(first_id, string_id(pprof, second));
}

static uint64_t function_id(struct pprof *pprof, const struct stack_line *line)
{
	uint64_t name = string_id(pprof, line->function), file = string_id(pprof, line->file);
	typeof(*pprof->functions) entry = { name << 32 | file };
	ptrdiff_t index = hmgeti(pprof->functions, entry.key);
	uint8_t *function = NULL;

	if (index >= 0)
		return index + 1;
	hmputs(pprof->functions, entry);
	put_number(&function, FUNCTION_ID, hmlen(pprof->functions));
	put_number(&function, FUNCTION_NAME, name);
	put_number(&function, FUNCTION_SYSTEM_NAME, name);
	put_number(&function, FUNCTION_FILE, file);
	put_part(&pprof->pending, PROFILE_FUNCTION, function);
	return hmlen(pprof->functions);
}

/* Said to have names, or pprof would look them up in whatever file has that path where it runs. */
static uint64_t mapping_id(struct pprof *pprof, const char *module)
{
	typeof(*pprof->mappings) entry = { string_id(pprof, module) };
	ptrdiff_t index = hmgeti(pprof->mappings, entry.key);
	uint8_t *mapping = NULL;

	if (index >= 0)
		return index + 1;
	hmputs(pprof->mappings, entry);
	put_number(&mapping, MAPPING_ID, hmlen(pprof->mappings));
	put_number(&mapping, MAPPING_LIMIT, INT64_MAX);
	put_number(&mapping, MAPPING_FILE, entry.key);
	put_number(&mapping, MAPPING_HAS_FUNCTIONS, true);
	put_part(&pprof->pending, PROFILE_MAPPING, mapping);
	return hmlen(pprof->mappings);
}

static uint32_t add_location(struct pprof *pprof, const struct stack_line *lines, size_t count)
{
	uint8_t *location = NULL;

	put_number(&location, LOCATION_ID, ++pprof->locations);
	put_number(&location, LOCATION_MAPPING, mapping_id(pprof, lines->module));
	put_number(&location, LOCATION_ADDRESS, lines->address);
	for (const struct stack_line *line = lines; line < lines + count; line++)
		if (line->function)
			put_part(&location, LOCATION_LINE,
				 pair_of(function_id(pprof, line), line->line));
	put_part(&pprof->pending, PROFILE_LOCATION, location);
	return pprof->locations;
}

static uint32_t frame_location(struct pprof *pprof, uint32_t frame)
{
	if (!pprof->frame_locations[frame]) {
		struct stack_line *lines = stacks_frame_lines(pprof->choice->model->stacks, frame);

		pprof->frame_locations[frame] = add_location(pprof, lines, arrlenu(lines));
		arrfree(lines);
	}
	return pprof->frame_locations[frame];
}

static uint32_t placeholder_location(struct pprof *pprof, const char *name)
{
	if (shgeti(pprof->placeholders, name) < 0) {
		uint32_t id = add_location(pprof, &(struct stack_line){ .function = name }, 1);

		shput(pprof->placeholders, name, id);
	}
	return shget(pprof->placeholders, name);
}

static void add_sample(struct pprof *pprof, const struct site *site, const uint8_t *labels)
{
	const char *missing = pool_choice_missing_frames(pprof->choice, site->key);
	const struct stacks *stacks = pprof->choice->model->stacks;
	uint8_t *sample = NULL, *locations = NULL, *values = NULL;

	for (uint32_t position = stacks_first(stacks, site->key); position;)
		put_varint(&locations, frame_location(pprof, stacks_next(stacks, &position)));
	if (missing)
		put_varint(&locations, placeholder_location(pprof, missing));
	put_varint(&values, MIN(site->tally.allocs, INT64_MAX));
	put_varint(&values, MIN(site->tally.allocated_bytes, INT64_MAX));
	put_varint(&values, MIN(site->tally.live_blocks, INT64_MAX));
	put_varint(&values, MIN(site->tally.live_bytes, INT64_MAX));

	put_part(&sample, SAMPLE_LOCATIONS, locations);
	put_part(&sample, SAMPLE_VALUES, values);
	memcpy(arraddnptr(sample, arrlenu(labels)), labels, arrlenu(labels));
	put_part(&pprof->pending, PROFILE_SAMPLE, sample);
	if (arrlenu(pprof->pending) >= CHUNK_BYTES)
		compress_pending(pprof, Z_NO_FLUSH);
}

static void add_pool(struct pprof *pprof, const struct pool *pool)
{
	const struct process *process = pool->family->process;
	uint8_t *labels = NULL;

	put_part(&labels, SAMPLE_LABEL, string_pair(pprof, "pool", pool->family->name));
	put_part(&labels, SAMPLE_LABEL,
		 string_pair(pprof, "pid", words_of("%u", process->pid).text));
	if (process->name && *process->name)
		put_part(&labels, SAMPLE_LABEL, string_pair(pprof, "process", process->name));
	if (pool->device >= 0)
		put_part(&labels, SAMPLE_LABEL,
			 string_pair(pprof, "device", words_of("%d", pool->device).text));
	array_for_each(site, pool->sites)
		if (site->tally.allocs || site->tally.live_blocks)
			add_sample(pprof, site, labels);
	arrfree(labels);
}

static void add_header(struct pprof *pprof)
{
	static const char *const types[][2] = {
		{ "alloc_objects", "count" },
		{ "alloc_space", "bytes" },
		{ "inuse_objects", "count" },
		{ "inuse_space", "bytes" },
	};
	const struct model *model = pprof->choice->model;
	char **caveats = pool_choice_caveats(pprof->choice);
	uint8_t **profile = &pprof->pending;

	string_id(pprof, ""); /* must come first */
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		put_part(profile, PROFILE_SAMPLE_TYPE,
			 string_pair(pprof, types[i][0], types[i][1]));
	put_number(profile, PROFILE_DEFAULT_SAMPLE_TYPE, string_id(pprof, "inuse_space"));
	put_part(profile, PROFILE_PERIOD_TYPE, string_pair(pprof, "space", "bytes"));
	put_number(profile, PROFILE_PERIOD, pool_choice_sample_period(pprof->choice));
	put_number(profile, PROFILE_TIME_NS, model->start_unix_ns + model->now_ns);
	array_for_each(caveat, caveats) {
		put_number(profile, PROFILE_COMMENT, string_id(pprof, *caveat));
		free(*caveat);
	}
	arrfree(caveats);
}

static void *allocate(void *context, unsigned int count, unsigned int size)
{
	(void)context;
	return xcalloc(count, size);
}

void pprof_print(const struct pool_choice *choice, FILE *out)
{
	struct pprof pprof = {
		.choice = choice,
		.out = out,
		.gzip.zalloc = allocate,
		.frame_locations =
			xcalloc(stacks_frame_count(choice->model->stacks) + 1, sizeof(uint32_t)),
	};

	deflateInit2(&pprof.gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MAX_MEM_LEVEL,
		     Z_DEFAULT_STRATEGY);
	sh_new_arena(pprof.strings);
	add_header(&pprof);
	array_for_each(pool, choice->pools)
		add_pool(&pprof, *pool);
	compress_pending(&pprof, Z_FINISH);

	deflateEnd(&pprof.gzip);
	arrfree(pprof.pending);
	shfree(pprof.strings);
	hmfree(pprof.functions);
	hmfree(pprof.mappings);
	shfree(pprof.placeholders);
	free(pprof.frame_locations);
}
