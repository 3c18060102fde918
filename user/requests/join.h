/* Makes one account of each request from what the separate files say. */
#pragma once

#include "requests/request_set.h"

/* Runs the stages below, then judges each request. zone is only for messages. */
int join_requests(struct request_set *set, const char *zone);

/* Requests by base id, while they are joined. */
struct request_index;

/* Merges the rows and scheduler records that describe one request, and indexes the result. */
struct request_index *request_index_build(struct request_set *set);
void request_index_free(struct request_index *index);
/* The request that an engine key meant at a time; one is added if the id is new. */
struct request *request_index_resolve(struct request_index *index, const char *key,
				      int64_t time_us);
/* The first request of a base id, or NULL. */
struct request *request_index_find(struct request_index *index, const char *id);

/* Puts each worker's steps in order, and finds the workers that are ranks of one engine. */
void join_ranks(struct request_set *set);
/* Checks the workbooks against the worker files, and estimates the steps that only they have. */
void join_listings(struct request_set *set, struct request_index *index);
/* Ties workers to the router's addresses, and gives every request and step an instance. */
void join_instances(struct request_set *set);
