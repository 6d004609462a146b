// SPDX-License-Identifier: GPL-2.0-only
/*
 * The capture reader and writer. Checksums would stop nearly every mutation, so an input that does
 * not start like a capture is wrapped: after an even first byte come the entries of a chunk, and
 * after an odd one, records of the log for the writer.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture_chunks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static volatile size_t sink;

static void require(bool condition)
{
	if (!condition)
		abort();
}

static void use_request(struct npu_capture *capture, const struct npu_capture_event *event)
{
	const struct drm_npu_request_record *request = event->request;
	const struct npu_layer_cost *costs = npu_capture_layer_costs(capture);
	uint64_t tasks = 0;

	require(!npu_record_check(&request->header, request->header.size));
	sink += strlen(npu_record_text(&request->header, &request->cgroup));
	for (uint32_t row = 0; row < npu_layer_map_nr_rows(event->layers); row++) {
		sink += strlen(npu_layer_map_row(event->layers, row)->label);
		tasks += costs[row].counters.v[NPU_COUNTER_TASKS];
	}
	require(!event->nr_tasks || tasks == event->nr_tasks);
}

/* Gives the number of requests. */
static uint64_t read_capture(const char *path)
{
	const struct npu_capture_event *event;
	struct npu_capture *capture;
	uint64_t requests = 0;

	if (npu_capture_open(path, &capture))
		return 0;
	while (npu_capture_next(capture, &event) > 0) {
		require(event->begin_ns <= event->end_ns);
		sink += event->who ? strlen(event->who->comm) : 0;
		sink += event->range ? strlen(event->range->path) : 0;
		sink += event->source ?
				strlen(event->source->driver) + strlen(event->source->node) :
				0;
		requests += !!event->request;
		if (event->request)
			use_request(capture, event);
	}
	require(requests == npu_capture_info(capture)->requests);
	npu_capture_close(capture);
	return requests;
}

static void wrap_entries(int fd, const char *path, const uint8_t *data, size_t size)
{
	NPU_OPTS(npu_capture_opts, opts, .overwrite = true);
	struct chunk_header chunk = { .flags = CHUNK_STARTS_SEGMENT | CHUNK_ENDS_FILE };
	struct chunk_sink file;

	require(!npu_sink_open(&file, fd, path, &opts) &&
		!npu_sink_write(&file, &chunk, data, size));
	npu_sink_close(&file);
	read_capture(path);
}

/* All requests come back, unless a model's tables are ones that the driver would have refused. */
static void round_trip(const char *path, const uint8_t *data, size_t size)
{
	NPU_OPTS(npu_capture_opts, opts, .overwrite = true);
	char *aligned = malloc(size + 1), *next = memcpy(aligned, data, size);
	struct npu_capture_writer *writer;
	uint64_t requests = 0;
	bool has_models = false;

	require(!npu_capture_create(path, &opts, &writer));
	while (!npu_record_check((const void *)next, aligned + size - next)) {
		const struct drm_npu_record *record = (const void *)next;

		require(!npu_capture_write(writer, record));
		requests += record->type == DRM_NPU_RECORD_REQUEST;
		has_models |= record->type == DRM_NPU_RECORD_MODEL;
		next += record->size;
	}
	require(!npu_capture_finish(writer, 0));
	npu_capture_writer_free(writer);
	free(aligned);
	require(read_capture(path) == requests || has_models);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = memfd_create("capture", 0);
	char path[32];

	require(fd >= 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (size < 4 || !memcmp(data, CAPTURE_MAGIC, 4)) {
		require(write(fd, data, size) == size);
		read_capture(path);
	} else if (data[0] % 2) {
		round_trip(path, data + 1, size - 1);
	} else {
		wrap_entries(fd, path, data + 1, size - 1);
	}
	close(fd);
	return 0;
}
