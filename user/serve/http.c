#include "serve/http.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <event2/listener.h>
#include <netdb.h>

#include "base/containers.h"
#include "base/units.h"

#define IDLE_SECONDS	 30
#define MAX_HEADER_BYTES (16 * KIB)
/* While clients have this much left to read, only small pages are sent. */
#define MAX_UNSENT_BYTES (128 * MIB)
#define SMALL_PAGE_BYTES MIB
#define PLAIN_TEXT	 "text/plain; charset=utf-8"

struct http {
	struct evhttp *server;
	const struct http_route *routes;
	void *context;
	char *url;
	size_t unsent_bytes;
	size_t users; /* its owner, and each unsent page: libevent releases those after the server
		       */
};

struct http_query {
	struct evkeyvalq parameters;
};

const char *http_parameter(const struct http_query *query, const char *name)
{
	return evhttp_find_header(&query->parameters, name);
}

int http_parse_address(const char *text, struct http_address *address)
{
	const char *colon = strrchr(text, ':');
	size_t length = colon ? colon - text : 0;
	uint64_t port;

	if (!colon || units_parse_count(colon + 1, &port) || port > UINT16_MAX ||
	    length >= sizeof(address->host))
		return -EINVAL;
	if (length > 2 && text[0] == '[' && colon[-1] == ']') {
		text++;
		length -= 2;
	} else if (strcspn(text, ":[]") < length) {
		return -EINVAL;
	}
	*address = (struct http_address){ "0.0.0.0", port };
	if (length)
		snprintf(address->host, sizeof(address->host), "%.*s", (int)length, text);
	return 0;
}

static void add_header(struct evhttp_request *request, const char *name, const char *value)
{
	evhttp_add_header(evhttp_request_get_output_headers(request), name, value);
}

static void reply(struct evhttp_request *request, int status, const char *content_type)
{
	add_header(request, "Content-Type", content_type);
	add_header(request, "X-Content-Type-Options", "nosniff");
	add_header(request, "Cache-Control", "no-store");
	evhttp_send_reply(request, status, NULL, NULL);
}

static void refuse(const struct http *http, struct evhttp_request *request, int status,
		   const char *reason)
{
	struct evbuffer *body = evhttp_request_get_output_buffer(request);

	/* libevent would send the body of a reply to HEAD too. */
	if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD) {
		evbuffer_add_printf(body, "%s\n", reason);
		for (const struct http_route *route = http->routes;
		     status == HTTP_NOTFOUND && route->path; route++)
			evbuffer_add_printf(body, "  %s\n", route->path);
	}
	reply(request, status, PLAIN_TEXT);
}

static void drop_user(struct http *http)
{
	if (--http->users == 0)
		free(http);
}

static void release_page(const void *page, size_t size, void *context)
{
	struct http *http = context;

	http->unsent_bytes -= size;
	free((void *)page);
	drop_user(http);
}

static void send_page(struct http *http, struct evhttp_request *request,
		      const struct http_route *route)
{
	char *page = NULL;
	size_t size = 0;
	FILE *out = xchecked(open_memstream(&page, &size));
	struct http_query query;
	int status;

	evhttp_parse_query_str(evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request)) ?: "",
			       &query.parameters);
	status = route->print(http->context, &query, out);
	evhttp_clear_headers(&query.parameters);
	if (fclose(out) || (size > SMALL_PAGE_BYTES && http->unsent_bytes > MAX_UNSENT_BYTES)) {
		free(page);
		refuse(http, request, HTTP_UNAVAILABLE,
		       "other clients have yet to read their pages; try again later");
		return;
	}
	http->unsent_bytes += size;
	http->users++;
	if (evbuffer_add_reference(evhttp_request_get_output_buffer(request), page, size,
				   release_page, http))
		release_page(page, size, http);
	reply(request, status ?: HTTP_OK, status ? PLAIN_TEXT : route->content_type);
}

static void answer(struct evhttp_request *request, void *context)
{
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)) ?: "";
	struct http *http = context;
	const struct http_route *route = http->routes;

	while (route->path && strcmp(route->path, path) != 0)
		route++;
	if (evhttp_request_get_command(request) != EVHTTP_REQ_GET) {
		add_header(request, "Allow", "GET");
		refuse(http, request, HTTP_BADMETHOD, "only GET is allowed");
	} else if (!route->path) {
		refuse(http, request, HTTP_NOTFOUND, "there is no such page; these are:");
	} else {
		send_page(http, request, route);
	}
}

static char *url_of(struct evconnlistener *listener)
{
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
	struct sockaddr_storage bound;
	socklen_t size = sizeof(bound);

	getsockname(evconnlistener_get_fd(listener), (struct sockaddr *)&bound, &size);
	getnameinfo((struct sockaddr *)&bound, size, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	return xasprintf(strchr(host, ':') ? "http://[%s]:%s" : "http://%s:%s", host, port);
}

static int open_listener(struct event_base *base, const struct http_address *address,
			 struct evconnlistener **out)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found;
	char port[8];
	int err;

	snprintf(port, sizeof(port), "%u", address->port);
	err = getaddrinfo(address->host, port, &hints, &found);
	if (err)
		return log_error(-EINVAL, "cannot listen on '%s': %s; give --listen an address",
				 address->host, gai_strerror(err));
	*out = evconnlistener_new_bind(
		base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
		-1, found->ai_addr, found->ai_addrlen);
	if (!*out)
		err = log_error(-EADDRNOTAVAIL,
				"cannot listen on %s port %s: %s; choose another with --listen",
				address->host, port, strerror(errno));
	freeaddrinfo(found);
	return err;
}

int http_open(struct event_base *base, const struct http_address *address,
	      const struct http_route *routes, void *context, struct http **out)
{
	struct evconnlistener *listener;
	struct http *http;
	int err = open_listener(base, address, &listener);

	if (err)
		return err;
	http = xcalloc(1, sizeof(*http));
	*http = (struct http){ xchecked(evhttp_new(base)), routes, context, .url = url_of(listener),
			       .users = 1 };
	/* All of them, so that the others get a 405 from us and not a 501. */
	evhttp_set_allowed_methods(http->server, UINT16_MAX);
	evhttp_set_timeout(http->server, IDLE_SECONDS);
	evhttp_set_max_headers_size(http->server, MAX_HEADER_BYTES);
	evhttp_set_max_body_size(http->server, MAX_HEADER_BYTES);
	evhttp_set_gencb(http->server, answer, http);
	evhttp_bind_listener(http->server, listener);
	*out = http;
	return 0;
}

void http_close(struct http *http)
{
	if (!http)
		return;
	evhttp_free(http->server);
	free(http->url);
	drop_user(http);
}

const char *http_url(const struct http *http)
{
	return http->url;
}
