// SPDX-License-Identifier: GPL-2.0-only
/*
 * Raw profiles and the log's records. An input is tried as a file, and then, so that the checksum
 * hides nothing, as a request's record behind a right header and as a model's record.
 */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "handmade.h"

#define RAW_HEADER_SIZE 32
#define NR_PROBE_TASKS	8

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_profile(const struct npu_profile *profile)
{
	const struct drm_npu_request_record *record = npu_profile_record(profile);
	uint64_t cycles = 0;

	assert(strlen(npu_record_text(&record->header, &record->cgroup)) < record->header.size);
	for (uint32_t i = 0; i < npu_profile_nr_tasks(profile); i++)
		cycles += npu_profile_task(profile, i)->busy_cycles;
	assert(npu_profile_layer_cost(profile, 0)->counters.v[NPU_COUNTER_BUSY_CYCLES] == cycles);
}

static void try_file(const void *data, size_t size)
{
	struct npu_decoder *decoder;
	struct npu_profile *profile;

	if (npu_decoder_create(NULL, &decoder))
		abort();
	if (!npu_decoder_decode(decoder, data, size, &profile))
		read_profile(profile);
	npu_profile_free(profile);
	npu_decoder_destroy(decoder);
}

static void check_map(const struct npu_layer_map *map)
{
	uint32_t nr_rows = npu_layer_map_nr_rows(map);
	struct npu_layer_cost *costs = calloc(nr_rows, sizeof(*costs));
	uint64_t cycles = 0;

	assert(costs);
	for (uint32_t i = 0; i < NR_PROBE_TASKS; i++) {
		const struct npu_task_record task = { .index = i, .busy_cycles = UINT32_MAX };

		npu_layer_map_attribute(map, &task, 1, sizeof(task), costs);
	}
	for (uint32_t row = 0; row < nr_rows; row++) {
		assert(strlen(npu_layer_map_row(map, row)->name) < DRM_NPU_MAX_STRINGS_SIZE);
		cycles += costs[row].counters.v[NPU_COUNTER_BUSY_CYCLES];
	}
	assert(cycles == (uint64_t)NR_PROBE_TASKS * UINT32_MAX);
	free(costs);
}

/* The record's header is set right, since a search would hardly find it. */
static void try_record(const uint8_t *data, size_t size, uint16_t type, uint16_t fixed_size)
{
	struct drm_npu_record *record = calloc(size + fixed_size, 1);
	struct npu_layer_map *map;
	size_t raw_size;
	void *raw;

	assert(record);
	memcpy(record, data, size);
	size = size < fixed_size ? fixed_size : size / 8 * 8;
	*record = (struct drm_npu_record){ size, type, fixed_size };

	raw = handmade_raw(record, size, &raw_size);
	try_file(raw, raw_size);
	free(raw);
	if (type == DRM_NPU_RECORD_MODEL && !npu_record_check(record, size) &&
	    !npu_layer_map_from_record((const struct drm_npu_model_record *)record, &map)) {
		check_map(map);
		npu_layer_map_free(map);
	}
	free(record);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	try_file(data, size);
	if (size < RAW_HEADER_SIZE)
		return 0;
	data += RAW_HEADER_SIZE;
	size -= RAW_HEADER_SIZE;
	try_record(data, size, DRM_NPU_RECORD_REQUEST, sizeof(struct drm_npu_request_record));
	try_record(data, size, DRM_NPU_RECORD_MODEL, sizeof(struct drm_npu_model_record));
	return 0;
}
