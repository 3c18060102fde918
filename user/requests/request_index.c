#include <string.h>

#include "requests/join.h"

/* LibreOffice keeps 15 digits, which is 10 us. */
#define SAME_TICK_US 10
/* Retries and the halves of a disaggregated request are near each other in time. */
#define NEIGHBOURS 8

/* The requests of one id: a run of set->requests, in order of arrival. */
struct namesakes {
	size_t first;
	size_t count;
};

struct request_index {
	struct request_set *set;
	struct {
		const char *key; /* an interned id or engine key, by its address */
		struct namesakes value;
	} * by_name;
};

static int64_t arrival_us(const struct request *request)
{
	return known_or(request->tick_us[TICK_ADDED], request->tick_us[TICK_SENT]);
}

static int compare_records(const void *left, const void *right)
{
	const struct request *a = *(struct request *const *)left,
			     *b = *(struct request *const *)right;

	return strcmp(a->id, b->id) ?: COMPARE(arrival_us(a), arrival_us(b)) ?:
	       memcmp(a->tick_us, b->tick_us, sizeof(a->tick_us)) ?:
	       strcmp(a->path, b->path) ?: COMPARE(a->line, b->line);
}

static bool differ(const char *a, const char *b)
{
	return a && b && a != b;
}

static bool has_engine_key(const struct request *request)
{
	return request->key != request->id;
}

static bool contradict(const struct request *a, const struct request *b)
{
	if (a->id != b->id || differ(a->address, b->address) || differ(a->app_id, b->app_id) ||
	    (has_engine_key(a) && has_engine_key(b) && a->key != b->key))
		return true;
	for (int tick = 0; tick < TICKS; tick++) {
		if (known(a->tick_us[tick]) && known(b->tick_us[tick]) &&
		    llabs(a->tick_us[tick] - b->tick_us[tick]) > SAME_TICK_US)
			return true;
	}
	return false;
}

static void absorb(struct request_set *set, struct request *into, const struct request *record)
{
	/* A joined table overlaps the router's table and the dumps without repeating either. */
	if (!into->line == !record->line &&
	    known(into->tick_us[TICK_ADDED]) == known(record->tick_us[TICK_ADDED]))
		request_set_remark(set, LEFT_OUT_REPEATED_REQUEST, 1, "%s in '%s'", record->key,
				   record->path);
	if (!known(into->tick_us[TICK_SENT]))
		into->local_time = record->local_time;
	if (!known(into->tick_us[TICK_ADDED]))
		into->local_ticks = record->local_ticks;
	for (int tick = 0; tick < TICKS; tick++)
		into->tick_us[tick] = known_or(into->tick_us[tick], record->tick_us[tick]);
	into->prompt_len = known_or(into->prompt_len, record->prompt_len);
	into->output_len = known_or(into->output_len, record->output_len);
	into->app_id = into->app_id ?: record->app_id;
	into->address = into->address ?: record->address;
	if (has_engine_key(record))
		into->key = record->key;
	if (!into->line) {
		into->path = record->path;
		into->line = record->line;
	}
}

struct request_index *request_index_build(struct request_set *set)
{
	struct request_index *index = xcalloc(1, sizeof(*index));
	size_t kept = 0;

	index->set = set;
	array_sort(set->requests, compare_records);
	array_for_each(record, set->requests) {
		struct request *last = kept ? set->requests[kept - 1] : NULL;

		if (last && !contradict(last, *record)) {
			absorb(set, last, *record);
			free(*record);
			continue;
		}
		if (last && last->id == (*record)->id)
			hmgetp(index->by_name, last->id)->value.count++;
		else
			hmput(index->by_name, (*record)->id, ((struct namesakes){ kept, 1 }));
		set->requests[kept++] = *record;
	}
	arrsetlen(set->requests, kept);
	return index;
}

void request_index_free(struct request_index *index)
{
	hmfree(index->by_name);
	free(index);
}

struct request *request_index_find(struct request_index *index, const char *id)
{
	struct namesakes namesakes = hmget(index->by_name, id);

	return namesakes.count ? index->set->requests[namesakes.first] : NULL;
}

/* The last to arrive by time_us, unless that has another key and a neighbour has this one. */
static struct request *choose(struct request **requests, size_t count, const char *key,
			      int64_t time_us)
{
	size_t low = 0, high = count;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		if (arrival_us(requests[middle]) <= time_us)
			low = middle;
		else
			high = middle;
	}
	for (size_t distance = 0; distance <= NEIGHBOURS; distance++) {
		if (distance <= low && requests[low - distance]->key == key)
			return requests[low - distance];
		if (!has_engine_key(requests[low]))
			break;
		if (low + distance < count && requests[low + distance]->key == key)
			return requests[low + distance];
	}
	return requests[low];
}

struct request *request_index_resolve(struct request_index *index, const char *key, int64_t time_us)
{
	struct namesakes namesakes = hmget(index->by_name, key);
	struct request_set *set = index->set;
	struct request *request;

	if (!namesakes.count) {
		const char *id = request_set_base_id(set, key);

		namesakes = hmget(index->by_name, id);
		if (!namesakes.count) {
			namesakes = (struct namesakes){ arrlenu(set->requests), 1 };
			request_set_add(set, id);
			hmput(index->by_name, id, namesakes);
		}
		hmput(index->by_name, key, namesakes);
	}
	request = choose(set->requests + namesakes.first, namesakes.count, key, time_us);
	if (!has_engine_key(request))
		request->key = key;
	return request;
}
