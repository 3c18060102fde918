/* A read-only HTTP server of a few pages. No client can make it wait. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#define HTTP_NOT_FOUND	 404
#define HTTP_UNAVAILABLE 503

struct event_base;
struct http_query;

struct http_address {
	char host[256]; /* a name or a number */
	uint16_t port;	/* 0: any that is free */
};

/* "HOST:PORT", "[IPV6]:PORT", or ":PORT" for every IPv4 address. Returns 0 or -EINVAL. */
int http_parse_address(const char *text, struct http_address *address);

struct http_route {
	const char *path; /* NULL ends the table */
	const char *content_type;
	/* Returns 0; or prints the reason, and returns one of the statuses above. */
	int (*print)(void *context, const struct http_query *query, FILE *out);
};

/* The value of ?NAME=, or NULL. */
const char *http_parameter(const struct http_query *query, const char *name);

struct http;

/* Logs its errors. */
int http_open(struct event_base *base, const struct http_address *address,
	      const struct http_route *routes, void *context, struct http **out);
void http_close(struct http *http); /* NULL is fine */
/* "http://127.0.0.1:9477", with the port that it got. */
const char *http_url(const struct http *http);
