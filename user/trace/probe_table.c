#include "trace/probe_table.h"

#include <errno.h>
#include <string.h>

#include "base/containers.h"
#include "trace/probe_rows.h"

struct probe_table {
	struct probe_row *rows;
	struct {
		char *key;
		int value;
	} * by_symbol;
	int *by_prefix; /* the few rows with ROW_ANY_ARGUMENTS */
	struct channel_info channels[CHANNELS];
};

static const struct channel_info builtin_channels[CHANNELS] = {
	[CHANNEL_MARKS] = { .level = LEVEL_MSTX },
	[CHANNEL_REGIONS] = { .level = LEVEL_MSTX },
	[CHANNEL_HEAP] = { "heap", LAYER_HEAP, LEVEL_HEAP },
	[CHANNEL_MMAP] = { .pool = "mmap", .layer = LAYER_MAPPING },
	[CHANNEL_PAGES] = { .pool = "pages", .layer = LAYER_RESIDENT },
	[CHANNEL_HAL] = { "hal", LAYER_DRIVER, LEVEL_DRIVER },
	[CHANNEL_ACL] = { "acl", LAYER_RUNTIME, LEVEL_RUNTIME },
	[CHANNEL_CUDA] = { "cuda", LAYER_DRIVER, LEVEL_DRIVER },
	[CHANNEL_TORCH] = { "torch", LAYER_FRAMEWORK, LEVEL_FRAMEWORK },
};

/* Under which jemalloc, mimalloc and tcmalloc are linked into C and Rust programs. */
static const char *const heap_prefixes[] = { "je_", "_rjem_", "mi_", "tc_" };

static const char *const hallmarks[] = {
	"__libc_malloc",      /* glibc */
	"__libc_malloc_impl", /* musl, static */
	"__dls3",	      /* musl */
	"mallocx",
	"je_mallocx",
	"_rjem_mallocx",
	"mi_malloc",
	"tc_malloc",
};

static void index_row(struct probe_table *table, const char *prefix, int index)
{
	char *symbol = xasprintf("%s%s", prefix, table->rows[index].symbol);

	shput(table->by_symbol, symbol, index);
	free(symbol);
}

static void add_row(struct probe_table *table, const struct probe_row *row)
{
	int index = arrlen(table->rows);

	arrput(table->rows, *row);
	table->rows[index].symbol = xstrdup(row->symbol);
	index_row(table, "", index);
	if (row->traits & ROW_ANY_ARGUMENTS)
		arrput(table->by_prefix, index);
	for (size_t i = 0; row->channel == CHANNEL_HEAP && i < ARRAY_SIZE(heap_prefixes); i++)
		index_row(table, heap_prefixes[i], index);
}

struct probe_table *probe_table_new(void)
{
	struct probe_table *table = xcalloc(1, sizeof(*table));

	memcpy(table->channels, builtin_channels, sizeof(builtin_channels));
	sh_new_arena(table->by_symbol);
	shdefault(table->by_symbol, -1);
	for (const struct probe_row *row = builtin_probe_rows; row->symbol; row++)
		add_row(table, row);
	return table;
}

void probe_table_free(struct probe_table *table)
{
	if (!table)
		return;
	array_for_each(row, table->rows)
		free((char *)row->symbol);
	for (int channel = CHANNEL_CUSTOM; channel < CHANNELS; channel++)
		free((char *)table->channels[channel].pool);
	arrfree(table->rows);
	arrfree(table->by_prefix);
	shfree(table->by_symbol);
	free(table);
}

int probe_table_add(struct probe_table *table, const char *pool, const struct probe_row *row)
{
	struct probe_row own = *row;

	for (own.channel = CHANNEL_HEAP; own.channel < CHANNELS; own.channel++) {
		struct channel_info *channel = &table->channels[own.channel];

		if (!channel->pool)
			*channel = (struct channel_info){ xstrdup(pool), LAYER_FRAMEWORK,
							  LEVEL_CUSTOM };
		if (strcmp(channel->pool, pool) != 0)
			continue;
		if (own.channel < CHANNEL_CUSTOM)
			return -EEXIST;
		add_row(table, &own);
		return 0;
	}
	return -ENOSPC;
}

int probe_table_find(struct probe_table *table, const char *symbol)
{
	int found;

	array_for_each(index, table->by_prefix) {
		const char *prefix = table->rows[*index].symbol;

		/* The compiler's cold parts and clones, as "name.cold", are no entries. */
		if (!strncmp(symbol, prefix, strlen(prefix)) && !strchr(symbol, '.'))
			return *index;
	}
	found = shget(table->by_symbol, symbol);
	if (found >= 0)
		table->rows[found].was_found = true;
	return found;
}

const char *probe_table_next_unfound(const struct probe_table *table, size_t *row)
{
	for (; *row < arrlenu(table->rows); ++*row)
		if (table->rows[*row].channel >= CHANNEL_CUSTOM && !table->rows[*row].was_found)
			return table->rows[(*row)++].symbol;
	return NULL;
}

bool probe_table_is_hallmark(const char *symbol)
{
	for (size_t i = 0; i < ARRAY_SIZE(hallmarks); i++)
		if (*symbol == *hallmarks[i] && !strcmp(symbol, hallmarks[i]))
			return true;
	return false;
}

const struct probe_row *probe_table_row(const struct probe_table *table, size_t index)
{
	return &table->rows[index];
}

const struct channel_info *probe_table_channel(const struct probe_table *table,
					       enum channel channel)
{
	return &table->channels[channel];
}
