// SPDX-License-Identifier: MIT
/* /metrics over HTTP, from the exporter's own loop. */
#include <dlfcn.h>
#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "cli.h"
#include "exporter.h"
#include "index.h"

#define LOOPBACK	"127.0.0.1"
#define MAX_CONNECTIONS 64
#define IDLE_SECONDS	30
#define MAX_SCRAPERS	64

/* A scraper that is new does not get a series at zero once it is this old. */
#define NEW_SERIES_NS (300 * 1000000000ULL)

/*
 * The library is loaded only here. With the TLS libraries behind it, it would slow the start of every
 * other command, and keep them from running on a machine that lacks it.
 */
#define MHD_LIBRARY "libmicrohttpd.so.12"
/* clang-format off */
#define MHD_FUNCTIONS(X) \
	X(add_response_header) X(create_response_from_buffer) X(destroy_response) \
	X(get_connection_info) X(get_daemon_info) X(get_timeout) X(lookup_connection_value) \
	X(queue_response) X(run) X(start_daemon) X(stop_daemon)
/* clang-format on */
#define MHD_DECLARE(name) typeof(MHD_##name) *(name);
#define MHD_LOAD(name)	  &&(mhd.name = dlsym(library, "MHD_" #name))

static struct {
	MHD_FUNCTIONS(MHD_DECLARE)
} mhd;

static bool load_library(void)
{
	void *library = dlopen(MHD_LIBRARY, RTLD_NOW);

	if (library MHD_FUNCTIONS(MHD_LOAD))
		return true;
	cli_error("--listen needs libmicrohttpd, from the package libmicrohttpd12t64: %s",
		  dlerror());
	return false;
}

/* The key is its address and what it calls itself, so that a look with curl takes nobody's zero. */
struct scraper {
	struct key key;
	uint64_t known_ns;
};

/**
 * struct listener - The server.
 * @exporter: What it serves.
 * @daemon: Its connections.
 * @scrapers: Of &struct scraper.
 * @known_ns: When it was last scraped, or else started.
 */
struct listener {
	struct exporter *exporter;
	struct MHD_Daemon *daemon;
	struct index scrapers;
	uint64_t known_ns;
};

const char *listener_parse(const char *text, struct sockaddr_storage *address)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM };
	const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
	bool bracketed = colon && *text == '[' && colon[-1] == ']';
	struct addrinfo *found;
	char *host, *end;
	int err;

	if (strtoul(port, &end, 10) - 1 >= UINT16_MAX || *end)
		return "the port must be from 1 to 65535";
	if (colon == text)
		return "give an address before the colon, such as 0.0.0.0 for every interface";
	host = colon ? cli_asprintf("%.*s", (int)(colon - text) - 2 * bracketed, text + bracketed) :
		       cli_asprintf(LOOPBACK);
	err = getaddrinfo(host, port, &hints, &found);
	free(host);
	if (err)
		return gai_strerror(err);
	memcpy(address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return NULL;
}

static int latest_first(const void *a, const void *b)
{
	return COMPARE(((const struct scraper *)b)->known_ns,
		       ((const struct scraper *)a)->known_ns);
}

static struct scraper *find_scraper(struct listener *listener, struct MHD_Connection *connection)
{
	const union MHD_ConnectionInfo *info =
		mhd.get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
	const char *agent = mhd.lookup_connection_value(connection, MHD_HEADER_KIND,
							MHD_HTTP_HEADER_USER_AGENT);
	uint64_t now_ns = npu_now_ns();
	char host[NI_MAXHOST] = "", *name;
	struct scraper *scraper;
	bool added;

	if (listener->scrapers.count > MAX_SCRAPERS) {
		index_sort(&listener->scrapers, latest_first);
		index_truncate(&listener->scrapers, MAX_SCRAPERS, NULL);
	}
	getnameinfo(info->client_addr, sizeof(struct sockaddr_in6), host, sizeof(host), NULL, 0,
		    NI_NUMERICHOST);
	name = cli_asprintf("%s %.200s", host, agent ?: "");
	scraper = cli_nonnull(index_get(&listener->scrapers, (struct key){ .text = name },
					sizeof(*scraper), &added));
	free(name);
	if (added)
		scraper->known_ns = MAX(listener->known_ns, now_ns - MIN(now_ns, NEW_SERIES_NS));
	return scraper;
}

/* @text is taken over. */
static enum MHD_Result reply(struct MHD_Connection *connection, unsigned int status, char *text)
{
	struct MHD_Response *response = cli_nonnull(
		mhd.create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_FREE));
	enum MHD_Result result;

	mhd.add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
				"text/plain; version=0.0.4; charset=utf-8");
	mhd.add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	result = mhd.queue_response(connection, status, response);
	mhd.destroy_response(response);
	return result;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *url,
			      const char *method, const char *version, const char *upload,
			      size_t *upload_size, void **state)
{
	bool get = !strcmp(method, MHD_HTTP_METHOD_GET);
	struct listener *listener = context;
	struct exposition exposition = {};
	struct scraper *scraper;

	if (strcmp(url, "/metrics") != 0)
		return reply(connection, MHD_HTTP_NOT_FOUND, cli_asprintf("See /metrics.\n"));
	if (!get && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		return reply(connection, MHD_HTTP_METHOD_NOT_ALLOWED, cli_asprintf("Use GET.\n"));

	scraper = find_scraper(listener, connection);
	exposition.known_ns = scraper->known_ns;
	if (exposition_make(&exposition, listener->exporter))
		return reply(connection, MHD_HTTP_SERVICE_UNAVAILABLE,
			     cli_asprintf("%s\n", npu_last_error()));
	if (get)
		listener->known_ns = scraper->known_ns = exposition.time_ns;
	return reply(connection, MHD_HTTP_OK, exposition.text);
}

/* libmicrohttpd could do this, but would not say why it failed. */
static int open_socket(const char *text)
{
	struct sockaddr_storage address = {};
	const char *why = listener_parse(text, &address);
	int fd = why ? -1 :
		       socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) &&
	    !bind(fd, (struct sockaddr *)&address, sizeof(address)) && !listen(fd, SOMAXCONN))
		return fd;
	cli_error("cannot listen on %s: %s", text, why ?: strerror(errno));
	if (fd >= 0)
		close(fd);
	return -1;
}

struct listener *listener_open(const char *text, struct exporter *exporter)
{
	int fd = load_library() ? open_socket(text) : -1;
	struct listener *listener;

	if (fd < 0)
		return NULL;
	listener = cli_calloc(1, sizeof(*listener));
	listener->exporter = exporter;
	listener->known_ns = npu_now_ns();
	listener->daemon = mhd.start_daemon(
		MHD_USE_EPOLL, 0, NULL, NULL, answer, listener, MHD_OPTION_LISTEN_SOCKET, fd,
		MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, MHD_OPTION_PER_IP_CONNECTION_LIMIT,
		MAX_CONNECTIONS / 2, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
	if (listener->daemon)
		return listener;
	cli_error("cannot start the HTTP server: %s", strerror(errno));
	free(listener);
	return NULL;
}

void listener_close(struct listener *listener)
{
	if (!listener)
		return;
	mhd.stop_daemon(listener->daemon);
	index_free(&listener->scrapers, NULL);
	free(listener);
}

int listener_fd(const struct listener *listener)
{
	return listener ?
		       mhd.get_daemon_info(listener->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd :
		       -1;
}

int listener_timeout_ms(struct listener *listener, int most_ms)
{
	MHD_UNSIGNED_LONG_LONG ms;

	if (listener && mhd.get_timeout(listener->daemon, &ms) == MHD_YES && ms < most_ms)
		return (int)ms;
	return most_ms;
}

void listener_serve(struct listener *listener)
{
	if (listener)
		mhd.run(listener->daemon);
}
