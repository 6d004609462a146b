// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "model.h"
#include "handmade.h"
#include "npu_timing.h"
#include "util.h"

#define RAW_HEADER_SIZE 32

static void *zeroed(size_t count, size_t size)
{
	void *data = calloc(count ? count : 1, size);

	if (!data)
		abort();
	return data;
}

static void *copy_of(const void *data, size_t size)
{
	return size ? memcpy(zeroed(size, 1), data, size) : NULL;
}

static uint32_t add_string(struct npu_model *model, const char *text)
{
	uint32_t offset = model->string_bytes;
	char *strings;

	model->string_bytes += strlen(text) + 1;
	strings = realloc(model->strings, model->string_bytes);
	if (!strings)
		abort();
	model->strings = strings;
	memcpy(model->strings + offset, text, strlen(text) + 1);
	return offset;
}

struct npu_model *handmade_model(const struct handmade *parts)
{
	struct npu_model *model = zeroed(1, sizeof(*model));
	const char *name = parts->name ? parts->name : "handmade";

	model->name = copy_of(name, strlen(name) + 1);
	npu_target_default(&model->target);
	model->sram_bytes = HANDMADE_SRAM_BYTES;
	model->scratch_bytes = HANDMADE_SCRATCH_BYTES;
	model->nr_map_entries = parts->nr_map_entries;
	model->map = copy_of(parts->map, parts->nr_map_entries * sizeof(*parts->map));

	model->nr_tasks = parts->nr_tasks;
	model->tasks = zeroed(parts->nr_tasks, sizeof(*model->tasks));
	for (uint32_t i = 0; i < parts->nr_tasks; i++) {
		if (parts->tasks)
			model->tasks[i] = parts->tasks[i];
		else
			npu_task_init_fill(&model->tasks[i], 0, 0, 1);
	}

	model->nr_layers = parts->nr_layers;
	model->layers = zeroed(parts->nr_layers, sizeof(*model->layers));
	for (uint32_t i = 0; i < parts->nr_layers; i++) {
		model->layers[i].id = parts->layers[i].id;
		model->layers[i].name = add_string(model, parts->layers[i].name);
		model->layers[i].op = add_string(model, "CUSTOM");
		model->layers[i].input_shapes = add_string(model, "1x1");
		model->layers[i].output_shapes = model->layers[i].input_shapes;
	}

	if (npu_model_seal(model)) {
		fprintf(stderr, "%s\n", npu_last_error());
		abort();
	}
	return model;
}

struct npu_model *handmade_slow_model(uint32_t ms)
{
	struct handmade parts = { .name = "slow" };
	struct npu_task fill, *tasks;
	struct npu_task_cost cost;
	struct npu_target target;
	struct npu_model *model;

	/* The same bytes are filled again and again. */
	npu_task_init_fill(&fill, 0, 1, HANDMADE_SRAM_BYTES);
	fill.elementwise.size[0] = 1024;
	npu_target_default(&target);
	if (npu_task_cost(&fill, &target, &cost))
		abort();

	parts.nr_tasks = (uint64_t)ms * target.clock_mhz * 1000 / cost.cycles + 1;
	parts.tasks = tasks = zeroed(parts.nr_tasks, sizeof(*tasks));
	for (uint32_t i = 0; i < parts.nr_tasks; i++)
		tasks[i] = fill;
	model = handmade_model(&parts);
	free(tasks);
	return model;
}

void *handmade_raw(const void *record, size_t record_size, size_t *size)
{
	static const char start[16] = "NPURAW\r\n\1\0\0\0\40\0\0";
	const uint64_t rest[] = { record_size, XXH64(record, record_size, 0) };
	char *raw = zeroed(RAW_HEADER_SIZE + record_size, 1);

	memcpy(raw, start, sizeof(start));
	memcpy(raw + sizeof(start), rest, sizeof(rest));
	memcpy(raw + RAW_HEADER_SIZE, record, record_size);
	*size = RAW_HEADER_SIZE + record_size;
	return raw;
}

void *handmade_raw_request(const struct npu_model *model, const struct npu_task_record *tasks,
			   uint32_t nr_tasks, const char *text, size_t *size)
{
	struct drm_npu_request_record *record;
	uint32_t tasks_size = nr_tasks * sizeof(*tasks), text_size = strlen(text) + 1;
	uint32_t record_size = sizeof(*record) + tasks_size + (text_size + 7) / 8 * 8;
	void *raw;

	record = zeroed(record_size, 1);
	*record = (struct drm_npu_request_record){
		.header = { record_size, DRM_NPU_RECORD_REQUEST, sizeof(*record) },
		.target = model->target,
		.model_hash = model->hash,
		.tasks = { sizeof(*record), nr_tasks, sizeof(*tasks) },
		.cgroup = { sizeof(*record) + tasks_size, text_size, 1 },
		.result.id = 7,
	};
	snprintf(record->who.comm, sizeof(record->who.comm), "%s", text);
	snprintf(record->model_name, sizeof(record->model_name), "%s", model->name);
	memcpy(mempcpy(record + 1, tasks, tasks_size), text, text_size);
	for (uint32_t i = 0; i < nr_tasks; i++)
		npu_task_record_add(&tasks[i], record->result.counters.v);

	raw = handmade_raw(record, record_size, size);
	free(record);
	return raw;
}
