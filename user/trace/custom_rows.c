#include "trace/custom_rows.h"

#include <errno.h>
#include <string.h>

#include "base/containers.h"
#include "base/units.h"

static __u8 *argument_named(struct call_shape *shape, const char *key)
{
	const struct {
		const char *key;
		__u8 *argument;
	} keys[] = {
		{ "address", &shape->released },
		{ "size", &shape->size },
		{ "count", &shape->count },
		{ "out", &shape->result },
	};

	for (size_t i = 0; i < (shape->action == ACTION_FREE ? 1 : ARRAY_SIZE(keys)); i++)
		if (!strcasecmp(key, keys[i].key))
			return keys[i].argument;
	return NULL;
}

static char *parse_settings(char *settings, struct probe_row *row, const char **pool)
{
	for (char *value; (value = strsep(&settings, ","));) {
		const char *key = strsep(&value, "=");
		uint64_t number;
		__u8 *argument;

		key += strspn(key, " ");
		argument = argument_named(&row->shape, key);
		if (!strcasecmp(key, "nothrow") && !value)
			row->traits &= ~ROW_MAY_THROW;
		else if (!strcasecmp(key, "pool") && value && *value)
			*pool = value;
		else if (!argument)
			return xasprintf(
				"'%s' is not one of %s", key,
				row->shape.action == ACTION_FREE
					? "address=N and pool=NAME"
					: "size=N, count=N, out=N, address=N, pool=NAME and nothrow");
		else if (!value || units_parse_count(value, &number) || !number ||
			 number > MAX_ARGUMENTS)
			return xasprintf("%s takes the number of an argument, from 1 to %d", key,
					 MAX_ARGUMENTS);
		else
			*argument = number;
	}
	if (row->shape.result)
		row->shape.flags |= CALL_RETURNS_STATUS;
	return NULL;
}

static char *add_row(struct probe_table *table, const char *pool, const struct probe_row *row)
{
	int err;

	if (probe_table_find(table, row->symbol) >= 0)
		return xasprintf("%s is traced already", row->symbol);
	err = probe_table_add(table, pool, row);
	if (err == -EEXIST)
		return xasprintf("the pool '%s' is built in; choose another name", pool);
	return err ? xasprintf("at most %d pools can be named", CHANNELS - CHANNEL_CUSTOM) : NULL;
}

char *custom_rows_add(struct probe_table *table, const char *text, bool allocates)
{
	const struct probe_row allocator = { .shape = { ACTION_ALLOCATE, .size = 1 },
					     .traits = ROW_MAY_THROW };
	const struct probe_row releaser = { .shape = { ACTION_FREE, CALL_MAY_FORWARD,
						       .released = 1 } };
	struct probe_row row = allocates ? allocator : releaser;
	char *copy = xstrdup(text), *settings = copy, *problem;
	const char *pool = "custom";

	row.symbol = strsep(&settings, ":");
	if (!*row.symbol || strstr(text, "::"))
		problem = xstrdup(
			"it must start with a function's symbol, as `nm` shows it without -C");
	else
		problem = parse_settings(settings, &row, &pool) ?: add_row(table, pool, &row);
	free(copy);
	return problem;
}
