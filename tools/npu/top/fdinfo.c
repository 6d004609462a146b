// SPDX-License-Identifier: MIT
/* Finding accelerators' clients in /proc. */
#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <npu/runtime.h>

#include "cli.h"
#include "fdinfo.h"

#define ACCEL_MAJOR 261
#define NODE_PREFIX "/dev/accel/accel"

/* One descriptor's fdinfo. drm-memory-* is an older name, which some drivers print as well. */
struct parsed {
	struct fdinfo_client client;
	char driver[FDINFO_NAME_SIZE];
	bool has_allocated;
	uint64_t allocated;
	bool has_total;
	uint64_t total;
	uint64_t resident;
	uint64_t legacy;
};

static const char *after(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

/* Returns -1 unless all of @text is a number. */
static long parse_index(const char *text)
{
	char *end;
	long value = strtol(text, &end, 10);

	return isdigit((unsigned char)*text) && !*end && value <= INT_MAX ? value : -1;
}

static bool parse_amount(const char *text, uint64_t *amount)
{
	static const struct {
		const char *name;
		uint64_t factor;
	} units[] = {
		{ "", 1 },	    { "ns", 1 }, { "KiB", 1 << 10 }, { "MiB", 1 << 20 },
		{ "GiB", 1 << 30 }, { "Hz", 1 }, { "KHz", 1000 },    { "MHz", 1000000 },
	};
	char *unit;

	errno = 0;
	*amount = strtoull(text, &unit, 10);
	if (!isdigit((unsigned char)*text) || errno)
		return false;
	unit += strspn(unit, " \t");
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (!strcasecmp(unit, units[i].name))
			return !__builtin_mul_overflow(*amount, units[i].factor, amount);
	}
	return false;
}

/* An engine past the limit gets @spare. */
static struct fdinfo_engine *get_engine(struct fdinfo_client *client, const char *name,
					struct fdinfo_engine *spare)
{
	struct fdinfo_engine *engine;

	for (engine = client->engines; engine < client->engines + client->nr_engines; engine++) {
		if (!strncmp(engine->name, name, sizeof(engine->name) - 1))
			return engine;
	}
	if (client->nr_engines == FDINFO_MAX_ENGINES)
		return spare;
	client->nr_engines++;
	snprintf(engine->name, sizeof(engine->name), "%s", name);
	return engine;
}

/*
 * amdxdna's drm-total-memory counts a device buffer twice, once by itself and once in the heap that
 * it is cut from. These two keys, which begin with its DRM driver's name, add up to the truth.
 */
static bool is_amdxdna_allocation(const char *key)
{
	const char *rest = after(key, "amdxdna") ? strchr(key, '-') : NULL;

	return rest && (!strcmp(rest, "-internal-alloc") || !strcmp(rest, "-external-alloc"));
}

/* The longer of two prefixes that begin alike is tried first. */
static void parse_pair(struct parsed *parsed, const char *key, const char *value)
{
	struct fdinfo_client *client = &parsed->client;
	struct fdinfo_engine spare, *engine;
	const char *name;
	uint64_t amount;

	if (!strcmp(key, "drm-driver"))
		snprintf(parsed->driver, sizeof(parsed->driver), "%s", value);
	if (!parse_amount(value, &amount))
		return;

	if (!strcmp(key, "drm-client-id")) {
		client->key.minor = amount;
	} else if ((name = after(key, "drm-engine-capacity-"))) {
		get_engine(client, name, &spare)->capacity = amount;
	} else if ((name = after(key, "drm-engine-"))) {
		engine = get_engine(client, name, &spare);
		engine->has_ns = true;
		engine->ns = amount;
	} else if ((name = after(key, "drm-cycles-"))) {
		get_engine(client, name, &spare)->cycles = amount;
	} else if ((name = after(key, "drm-total-cycles-"))) {
		get_engine(client, name, &spare)->total_cycles = amount;
	} else if ((name = after(key, "drm-maxfreq-"))) {
		get_engine(client, name, &spare)->hz = amount;
	} else if (after(key, "drm-total-")) {
		client->has_memory = parsed->has_total = true;
		parsed->total += amount;
	} else if (after(key, "drm-resident-")) {
		client->has_memory = true;
		parsed->resident += amount;
	} else if (after(key, "drm-memory-")) {
		client->has_memory = true;
		parsed->legacy += amount;
	} else if (is_amdxdna_allocation(key)) {
		client->has_memory = parsed->has_allocated = true;
		parsed->allocated += amount;
	}
}

static FILE *open_process_file(const char *proc, uint32_t pid, const char *name)
{
	char *path = cli_asprintf("%s/%u/%s", proc, pid, name);
	FILE *file = fopen(path, "re");

	free(path);
	return file;
}

static void add_client(struct fdinfo_scan *scan, uint32_t pid, long fd, long node)
{
	struct parsed parsed = { .client.key = { node, FDINFO_NO_CLIENT_ID | pid, parsed.driver },
				 .driver = "unknown" };
	struct fdinfo_client *client;
	char name[32], line[256];
	FILE *file;
	bool added;

	snprintf(name, sizeof(name), "fdinfo/%ld", fd);
	file = open_process_file(scan->proc, pid, name);
	if (!file)
		return;
	while (fgets(line, sizeof(line), file)) {
		char *value = line, *key = strsep(&value, ":");

		if (!value)
			continue;
		value[strcspn(value, "\n")] = '\0';
		parse_pair(&parsed, key, value + strspn(value, " \t"));
	}
	fclose(file);

	client = cli_nonnull(index_get(&scan->clients, parsed.client.key, sizeof(*client), &added));
	if (!added && client->pid <= pid)
		return;
	parsed.client.key = client->key;
	*client = parsed.client;
	client->pid = pid;
	if (parsed.has_allocated)
		client->memory = parsed.allocated;
	else
		client->memory = parsed.has_total ? parsed.total :
						    MAX(parsed.resident, parsed.legacy);
}

void fdinfo_add_source(struct fdinfo_scan *scan, const struct drm_npu_source *source)
{
	uint32_t place = source->index - DRM_NPU_FIRST_OTHER_INDEX;

	if (place < FDINFO_OTHER_NODES)
		memcpy(scan->other_nodes[place], source->node, sizeof(source->node));
}

static long other_node_of(const struct fdinfo_scan *scan, const char *path)
{
	const char *node = after(path, "/dev/");

	for (int i = 0; node && *node && i < FDINFO_OTHER_NODES; i++) {
		if (!strcmp(node, scan->other_nodes[i]))
			return DRM_NPU_FIRST_OTHER_INDEX + i;
	}
	return -1;
}

/* A container may know a node by another number. Other files are spared the stat(), which can hang. */
static long node_of(const struct fdinfo_scan *scan, int folder, const char *name)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(folder, name, target, sizeof(target) - 1);
	const char *number;
	struct stat st;

	if (length < 0)
		return -1;
	target[length] = '\0';
	number = after(target, NODE_PREFIX);
	if (!number)
		return other_node_of(scan, target);
	if (!fstatat(folder, name, &st, 0) && S_ISCHR(st.st_mode) &&
	    major(st.st_rdev) == ACCEL_MAJOR)
		return minor(st.st_rdev);
	return parse_index(number);
}

static void scan_process(struct fdinfo_scan *scan, uint32_t pid)
{
	char *path = cli_asprintf("%s/%u/fd", scan->proc, pid);
	const struct dirent *entry;
	DIR *fds = opendir(path);
	int folder;

	scan->nr_hidden += !fds && errno == EACCES;
	free(path);
	if (!fds)
		return;
	folder = dirfd(fds);
	while (folder >= 0 && (entry = readdir(fds))) {
		long fd = parse_index(entry->d_name),
		     node = fd < 0 ? -1 : node_of(scan, folder, entry->d_name);

		if (node >= 0)
			add_client(scan, pid, fd, node);
	}
	closedir(fds);
}

/* The kernel lets a count go back for a while, and asks readers to stay with the larger. */
static uint64_t gain(uint64_t *now, uint64_t before)
{
	*now = MAX(*now, before);
	return *now - before;
}

/* How many of the engine's like were busy, on average; NaN if there is no telling. */
static double engine_load(struct fdinfo_engine *now, const struct fdinfo_engine *before,
			  uint64_t elapsed_ns)
{
	double ns = gain(&now->ns, before->ns), cycles = gain(&now->cycles, before->cycles);
	double total_cycles = gain(&now->total_cycles, before->total_cycles);

	if (now->has_ns)
		return ns / elapsed_ns;
	if (now->total_cycles)
		return before->total_cycles && total_cycles ? cycles / total_cycles : 0;
	return now->hz ? cycles * 1e9 / now->hz / elapsed_ns : NAN;
}

/* The mean over the engines adds up over clients, as the busiest one would not. */
static double share_since(struct fdinfo_client *now, struct fdinfo_client *before,
			  uint64_t elapsed_ns)
{
	double load = 0, capacity = 0;

	for (struct fdinfo_engine *engine = now->engines; engine < now->engines + now->nr_engines;
	     engine++) {
		double one =
			engine_load(engine,
				    get_engine(before, engine->name, &(struct fdinfo_engine){}),
				    elapsed_ns);

		if (isnan(one))
			continue;
		load += fmin(one, MAX(engine->capacity, 1));
		capacity += MAX(engine->capacity, 1);
	}
	return capacity ? load / capacity : NAN;
}

int fdinfo_update(struct fdinfo_scan *scan)
{
	struct fdinfo_scan before = *scan;
	DIR *proc = opendir(scan->proc);
	struct fdinfo_client *client;
	const struct dirent *entry;

	if (!proc)
		return -errno;
	scan->clients = (struct index){};
	scan->nr_hidden = 0;
	while ((entry = readdir(proc))) {
		long pid = parse_index(entry->d_name);

		if (pid > 0)
			scan_process(scan, pid);
	}
	closedir(proc);
	memset(scan->other_nodes, 0, sizeof(scan->other_nodes));
	scan->time_ns = npu_now_ns();

	/* A client that is new has done all of its work since the scan before. */
	index_for_each(client, &scan->clients)
		client->share = share_since(client,
					    cli_nonnull(index_get(&before.clients, client->key,
								  sizeof(*client), NULL)),
					    scan->time_ns - before.time_ns);
	fdinfo_free(&before);
	return 0;
}

void fdinfo_free(struct fdinfo_scan *scan)
{
	index_free(&scan->clients, NULL);
}

char *fdinfo_process_line(const struct fdinfo_scan *scan, uint32_t pid, const char *file,
			  const char *prefix)
{
	FILE *in = open_process_file(scan->proc, pid, file);
	char line[PATH_MAX], *found = NULL;

	while (in && !found && fgets(line, sizeof(line), in)) {
		const char *rest = after(line, prefix);

		if (rest)
			found = cli_nonnull(strndup(rest, strcspn(rest, "\n")));
	}
	if (in)
		fclose(in);
	return found;
}
