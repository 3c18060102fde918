/*
 * The pools that go into one profile. Layers nest and must not be added up, so they are those of
 * one allocator or domain, in any number of processes and on any number of devices.
 */
#pragma once

#include "model/state.h"

/* Arrays are growable ones, from base/containers.h. */
struct pool_choice {
	const struct model *model;
	const struct pool **pools; /* empty if there is no such pool */
	const char **other_names;  /* that could be chosen instead */
};

/* name NULL: the heap, or if that saw no allocation, the pool that holds most. pid 0: all. */
struct pool_choice pool_choice_make(const struct model *model, const char *name, uint32_t pid);
/* The same among the processes that have not ended. */
struct pool_choice pool_choice_of_running(const struct model *model, const char *name);
void pool_choice_clear(struct pool_choice *choice);

/* The largest among them; 1 where every block is known. */
uint32_t pool_choice_sample_period(const struct pool_choice *choice);
/* Sentences on what can make its figures mislead. Free each, and the array. */
char **pool_choice_caveats(const struct pool_choice *choice);
/* Logs the caveats, and what else could be chosen. Fails if nothing was. name is as it was asked.
 */
int pool_choice_announce(const struct pool_choice *choice, const char *name);
/* What a profile shows in place of a stack's unknown frames; NULL if it has none. */
const char *pool_choice_missing_frames(const struct pool_choice *choice, uint32_t stack);
