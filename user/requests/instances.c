/*
 * An address has no pid, so only the requests that they share tie an engine's workers to it. A
 * request that two engines served has its home in the one that the router addressed.
 */
#include <string.h>

#include "requests/join.h"

struct named_instance {
	const char *key; /* the interned address */
	struct instance *value;
};

struct ballot {
	const struct worker *leader;
	const char *address; /* NULL: the engine served a request whose home is elsewhere */
};

struct vote {
	struct ballot key;
	size_t value;
};

static struct instance *instance_named(struct request_set *set, struct named_instance **names,
				       const char *address)
{
	struct instance *instance = hmget(*names, address);

	if (!instance) {
		instance = xcalloc(1, sizeof(*instance));
		instance->address = address;
		hmput(*names, address, instance);
		arrput(set->instances, instance);
	}
	return instance;
}

static bool is_on_host(const char *address, const char *ip)
{
	return !strncmp(address, ip, strlen(ip)) && address[strlen(ip)] == ':';
}

/* The first engine on the addressed host to serve it, or else the first of all. */
static const struct worker *home_of(const struct request *request)
{
	const struct worker *first = NULL;

	array_for_each(served, request->steps) {
		if (request->address && is_on_host(request->address, served->worker->ip))
			return served->worker->leader;
		first = first ?: served->worker->leader;
	}
	return first;
}

static void cast_votes(struct vote **votes, const struct request *request)
{
	const struct worker *home = home_of(request), *last = NULL;

	array_for_each(served, request->steps) {
		const struct worker *leader = served->worker->leader;
		struct ballot ballot = { leader, leader == home ? request->address : NULL };
		size_t count;

		if (leader == last)
			continue;
		count = hmget(*votes, ballot) + 1;
		hmput(*votes, ballot, count);
		last = leader;
	}
}

static void place_workers(struct request_set *set, struct named_instance **names)
{
	struct vote *votes = NULL;
	struct {
		const struct worker *key;
		const struct vote *value;
	} *winners = NULL;

	array_for_each(request, set->requests) {
		if ((*request)->address && strcmp((*request)->address, UNKNOWN_GROUP) != 0)
			cast_votes(&votes, *request);
	}
	map_for_each(vote, votes) {
		const struct vote *winner = hmget(winners, vote->key.leader);

		if (!winner || vote->value > winner->value)
			hmput(winners, vote->key.leader, vote);
	}
	array_for_each(each, set->workers) {
		const struct worker *leader = (*each)->leader;
		const struct vote *winner = hmget(winners, leader);

		if ((*each)->steps || (*each)->estimated)
			(*each)->instance = instance_named(
				set, names,
				winner && winner->key.address ? winner->key.address : leader->name);
	}
	hmfree(winners);
	hmfree(votes);
}

static int compare_instances(const void *a, const void *b)
{
	return strverscmp((*(struct instance *const *)a)->address,
			  (*(struct instance *const *)b)->address);
}

void join_instances(struct request_set *set)
{
	const char *unknown = request_set_intern(set, UNKNOWN_GROUP);
	struct named_instance *names = NULL;

	place_workers(set, &names);
	array_for_each(each, set->requests) {
		struct request *request = *each;
		const struct worker *home = home_of(request);

		if (home && !request->address)
			request->instance = home->instance;
		else
			request->instance = instance_named(
				set, &names, request->address ?: request->scheduler ?: unknown);
		array_for_each(served, request->steps)
			served->instance = served->worker->leader == home
						   ? request->instance
						   : served->worker->instance;
	}
	hmfree(names);
	array_sort(set->instances, compare_instances);
	for (size_t index = 0; index < arrlenu(set->instances); index++)
		set->instances[index]->index = index;
}
