// SPDX-License-Identifier: MIT
/* From a scope to the devices and the reader that count it, if the caller may see it. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <npu/cgroup.h>

#include "collector.h"
#include "util.h"

#define MASK_BITS     64
#define LATENCY_MS    50
#define GRANT_PERFMON "needs CAP_PERFMON; run as root, or grant that capability"

static int find_devices(struct npu_source_key *key, uint64_t mask)
{
	if (!mask) {
		key->nr_devices = npu_device_list(key->indices, NPU_MAX_DEVICES);
		return key->nr_devices < 0 ? key->nr_devices : 0;
	}
	for (int i = 0; i < MASK_BITS; i++) {
		if (mask >> i & 1)
			key->indices[key->nr_devices++] = i;
	}
	return 0;
}

int npu_source_key_init(struct npu_source_key *key, const struct npu_collector_opts *opts)
{
	struct npu_log_opts *filter = &key->filter;
	int err = 0;

	*key = (struct npu_source_key){
		.filter = { .size = sizeof(*filter),
			    .flags = DRM_NPU_LOG_NONBLOCK,
			    .devices = opts->devices,
			    .latency_ms = LATENCY_MS },
		.uses_log = opts->scope != NPU_SCOPE_SYSTEM || opts->model ||
			    opts->type == NPU_COLLECT_REQUESTS,
	};
	if (opts->scope == NPU_SCOPE_FAMILY)
		filter->flags |= DRM_NPU_LOG_DESCENDANTS;
	if (opts->scope == NPU_SCOPE_CGROUP)
		err = npu_cgroup_id(opts->cgroup, &filter->cgroup_id);
	else if (opts->scope != NPU_SCOPE_SYSTEM)
		filter->pid = opts->pid ?: getpid();
	return err ?: find_devices(key, opts->devices);
}

bool npu_source_key_equal(const struct npu_source_key *a, const struct npu_source_key *b)
{
	return a->uses_log == b->uses_log && a->filter.flags == b->filter.flags &&
	       a->filter.pid == b->filter.pid && a->filter.cgroup_id == b->filter.cgroup_id &&
	       a->filter.devices == b->filter.devices && a->nr_devices == b->nr_devices &&
	       !memcmp(a->indices, b->indices, sizeof(a->indices));
}

static bool is_own_process(uint32_t pid)
{
	char path[32], line[256], *effective;
	bool own = false;
	FILE *status;

	if (pid == getpid())
		return true;
	snprintf(path, sizeof(path), "/proc/%u/status", pid);
	status = fopen(path, "re");
	if (!status)
		return false;
	while (fgets(line, sizeof(line), status)) {
		if (!strncmp(line, "Uid:\t", 5) && (effective = strchr(line + 5, '\t')))
			own = strtoul(effective, NULL, 10) == geteuid();
	}
	fclose(status);
	return own;
}

/* The driver leaves out what a reader may not see, which would pass for an idle device. */
static int check_view(struct npu_source *source)
{
	const struct npu_log_opts *filter = &source->key.filter;
	struct drm_npu_reader_status status;
	int err = npu_log_status(source->log, &status);

	if (err || status.flags & DRM_NPU_READER_SEES_ALL)
		return err;
	if (filter->cgroup_id)
		return npu_fail(-EACCES, "counting a cgroup " GRANT_PERFMON);
	if (!filter->pid)
		return npu_fail(-EACCES, "seeing the requests of all users " GRANT_PERFMON);
	if (!is_own_process(filter->pid))
		return npu_fail(-EACCES,
				"process %u is another user's, and counting it " GRANT_PERFMON,
				filter->pid);
	return 0;
}

int npu_source_open_log(struct npu_source *source)
{
	int err = -ENODEV;

	if (!source->key.uses_log)
		return 0;
	for (int i = 0; i < source->key.nr_devices && err == -ENODEV; i++)
		err = npu_log_open(source->devices[i], &source->key.filter, &source->log);
	err = err ?: check_view(source);
	if (err)
		npu_source_close_log(source);
	return err;
}

void npu_source_close_log(struct npu_source *source)
{
	npu_log_close(source->log);
	source->log = NULL;
}

int npu_source_create(const struct npu_source_key *key, struct npu_source **created)
{
	struct npu_source *source = calloc(1, sizeof(*source));
	int err = 0;

	if (!source)
		return npu_fail_nomem();
	source->key = *key;
	for (int i = 0; i < key->nr_devices && !err; i++)
		err = npu_device_open(key->indices[i], NULL, &source->devices[i]);
	err = err ?: npu_source_open_log(source);
	npu_source_close_log(source);
	if (err)
		npu_source_destroy(source);
	else
		*created = source;
	return err;
}

void npu_source_destroy(struct npu_source *source)
{
	npu_source_close_log(source);
	for (int i = 0; i < source->key.nr_devices; i++)
		npu_device_close(source->devices[i]);
	free(source);
}

/* Clients tell only their process, so this is an upper bound for any wider or narrower scope. */
static uint64_t count_in_flight(struct npu_device *device, const struct npu_log_opts *filter,
				uint64_t of_device)
{
	struct drm_npu_client *clients;
	uint64_t in_flight = 0;
	int count;

	if (!of_device || !filter->pid)
		return of_device;
	count = npu_device_clients(device, &clients, sizeof(*clients));
	if (count < 0)
		return of_device;
	for (int i = 0; i < count; i++) {
		if (clients[i].pid == filter->pid || filter->flags & DRM_NPU_LOG_DESCENDANTS)
			in_flight += clients[i].active_requests;
	}
	free(clients);
	return in_flight;
}

void npu_source_note_state(struct npu_source *source, bool unfinished, struct npu_sample *sample)
{
	for (int i = 0; i < source->key.nr_devices; i++) {
		struct npu_device *device = source->devices[i];
		struct drm_npu_info info;

		if (npu_device_info(device, &info, sizeof(info)))
			sample->flags |= NPU_SAMPLE_REMOVED;
		else if (unfinished)
			sample->unfinished_requests += count_in_flight(device, &source->key.filter,
								       info.nr_active);
	}
	if (sample->unfinished_requests)
		sample->flags |= NPU_SAMPLE_UNFINISHED;
}
