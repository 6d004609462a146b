// SPDX-License-Identifier: GPL-2.0-only
/* Made-up records of the profile log. */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "forge_log.h"

#define MAX_TASKS		    (FORGE_MAX_LAYERS * FORGE_TASKS_PER_LAYER)
#define HEADER(kind, whole, record) { sizeof(whole), DRM_NPU_RECORD_##kind, sizeof(record) }
#define SPAN(whole, member, count) \
	{ offsetof(typeof(whole), member), count, sizeof((whole).member[0]) }

static const struct npu_target target = { 32, 32, 1000, 1024, 16 };

struct whole_model {
	struct drm_npu_model_record record;
	struct drm_npu_layer layers[FORGE_MAX_LAYERS];
	struct drm_npu_map_entry map[2 * MAX_TASKS];
	char strings[FORGE_MAX_LAYERS * 256];
};

static uint32_t add_string(struct whole_model *whole, const char *text, int number)
{
	uint32_t offset = whole->record.strings.count;
	char *end = stpcpy(whole->strings + offset, text);

	if (number >= 0)
		end += snprintf(end, 12, "%d", number);
	whole->record.strings.count = end + 1 - whole->strings;
	return offset;
}

static void add_layer(struct whole_model *whole, const struct forge_model *model, int id)
{
	struct drm_npu_layer *layer = &whole->layers[id];

	layer->id = id;
	layer->status = model->fused && id == 1 ? DRM_NPU_LAYER_FUSED : DRM_NPU_LAYER_EXECUTED;
	layer->name = add_string(whole, model->layer_name ?: "layer", id);
	layer->op = add_string(whole, model->op ?: id % 2 ? "ADD" : "CONV_2D", -1);
	layer->input_shapes = layer->output_shapes = add_string(whole, "1x8x8x4", -1);
	for (int i = 0; i < FORGE_TASKS_PER_LAYER; i++) {
		uint32_t task = id * FORGE_TASKS_PER_LAYER + i, *count = &whole->record.map.count;

		whole->map[(*count)++] = (struct drm_npu_map_entry){ task, id, 1 };
		if (model->fused && id < 2)
			whole->map[(*count)++] = (struct drm_npu_map_entry){ task, 1 - id, 1 };
	}
}

int forge_model(struct npu_capture_writer *writer, const struct forge_model *model)
{
	struct whole_model whole = { .record = {
					     .header = HEADER(MODEL, whole, whole.record),
					     .id = model->id,
					     .hash = model->hash,
					     .nr_tasks = model->nr_layers * FORGE_TASKS_PER_LAYER,
					     .layers = SPAN(whole, layers, model->nr_layers),
					     .map = SPAN(whole, map, 0),
					     .strings = SPAN(whole, strings, 0),
				     } };

	snprintf(whole.record.name, sizeof(whole.record.name), "%s", model->name);
	for (int id = 0; id < model->nr_layers; id++)
		add_layer(&whole, model, id);
	whole.record.header.size = roundup(whole.record.strings.offset + whole.record.strings.count,
					   8);
	return npu_capture_write(writer, &whole.record.header);
}

static void make_tasks(const struct forge_model *model, struct npu_task_record *tasks, __u64 *sum)
{
	uint64_t start = 0;

	for (uint32_t layer = 0, index = 0; layer < model->nr_layers; layer++) {
		uint32_t mac = 100 * (layer + 1) +
			       (layer + 1 == model->nr_layers ? model->extra_cycles : 0);

		tasks[index] = (struct npu_task_record){
			.start = start,
			.cycles = 100,
			.busy_cycles = 40,
			.stall_cycles = 40,
			.engine = NPU_ENGINE_DMA,
			.dram_read_bytes = 1600,
		};
		tasks[index + 1] = (struct npu_task_record){
			.start = start + 40,
			.cycles = mac,
			.busy_cycles = mac,
			.engine = NPU_ENGINE_MAC,
			.macs = 512ULL * mac,
		};
		tasks[index + 2] = (struct npu_task_record){
			.start = start + 30 + mac,
			.cycles = 30,
			.busy_cycles = 20,
			.engine = NPU_ENGINE_VECTOR,
		};
		for (int i = 0; i < FORGE_TASKS_PER_LAYER; i++, index++) {
			tasks[index].index = index;
			npu_task_record_add(&tasks[index], sum);
		}
		start += mac + 60;
	}
}

static void set_times(struct drm_npu_request_record *record, const struct forge_request *request)
{
	struct drm_npu_result *result = &record->result;
	const struct drm_npu_run *runs = request->runs;
	__u64 *counters = result->counters.v;

	result->submit_ns = request->submit_ns;
	result->queued_ns = request->submit_ns + 2000;
	result->start_ns = runs[0].start_ns;
	result->end_ns = runs[record->runs.count - 1].end_ns;
	record->collect_ns = result->end_ns + 5000;
	counters[NPU_COUNTER_REQUESTS] = 1;
	counters[NPU_COUNTER_PREEMPTIONS] = record->runs.count - 1;
	counters[NPU_COUNTER_QUEUE_NS] = result->start_ns - result->queued_ns;
	counters[NPU_COUNTER_BUSY_NS] = runs[0].end_ns - runs[0].start_ns + runs[1].end_ns -
					runs[1].start_ns;
	counters[NPU_COUNTER_BUSY_NS] = request->busy_ns ?: counters[NPU_COUNTER_BUSY_NS];
	counters[NPU_COUNTER_PREEMPT_CYCLES] = request->preempt_cycles;
}

/* A follower knows no model or target, and sees neither the submit call nor the collection. */
static void make_job(struct drm_npu_request_record *record)
{
	struct drm_npu_result *result = &record->result;

	record->counter_mask = FORGE_JOB_COUNTERS;
	record->flags = DRM_NPU_RECORD_NO_TASKS;
	record->target = (struct npu_target){};
	record->collect_ns = 0;
	result->queued_ns = result->submit_ns;
	result->counters.v[NPU_COUNTER_QUEUE_NS] = result->start_ns - result->queued_ns;
}

const struct drm_npu_request_record *forge_request_record(const struct forge_request *request)
{
	static struct {
		struct drm_npu_request_record record;
		char cgroup[256];
		struct drm_npu_run runs[2];
		struct npu_task_record tasks[MAX_TASKS];
	} whole;
	static const struct forge_model none = { .name = "" };
	const struct forge_model *model = request->model ?: &none;
	const char *cgroup = request->cgroup ?: "/";
	uint32_t nr_tasks = request->no_tasks ? 0 : model->nr_layers * FORGE_TASKS_PER_LAYER;

	whole.record = (struct drm_npu_request_record){
		.header = HEADER(REQUEST, whole, whole.record),
		.device = request->device,
		.priority = DRM_NPU_PRIORITY_NORMAL,
		.target = target,
		.who = request->who,
		.model_id = model->id,
		.model_hash = model->hash,
		.range = request->range,
		.step = request->step,
		.cgroup = SPAN(whole, cgroup, strlen(cgroup) + 1),
		.runs = SPAN(whole, runs, request->runs[1].end_ns ? 2 : 1),
		.tasks = SPAN(whole, tasks, nr_tasks),
		.result.id = request->id,
		.counter_mask = NPU_ALL_COUNTER_MASK,
	};
	snprintf(whole.record.model_name, sizeof(whole.record.model_name), "%s", model->name);
	snprintf(whole.cgroup, sizeof(whole.cgroup), "%s", cgroup);
	memcpy(whole.runs, request->runs, sizeof(whole.runs));
	make_tasks(model, whole.tasks, whole.record.result.counters.v);
	set_times(&whole.record, request);
	if (!request->model)
		make_job(&whole.record);
	return &whole.record;
}

int forge_request(struct npu_capture_writer *writer, const struct forge_request *request)
{
	return npu_capture_write(writer, &forge_request_record(request)->header);
}

int forge_loss(struct npu_capture_writer *writer, uint64_t time_ns, uint64_t requests)
{
	struct drm_npu_lost_record record = { HEADER(LOST, record, record), time_ns, requests };

	return npu_capture_write(writer, &record.header);
}

int forge_source(struct npu_capture_writer *writer, uint32_t index, enum drm_npu_time_kind kind,
		 uint64_t time_ns, uint64_t requests, uint64_t busy_ns)
{
	bool ours = kind == DRM_NPU_TIME_DEVICE;
	struct drm_npu_source source = {
		.index = index,
		.time_kind = kind,
		.serial = index + 1,
		.counter_mask = ours ? NPU_ALL_COUNTER_MASK : FORGE_JOB_COUNTERS,
		.target = ours ? target : (struct npu_target){},
		.totals.time_ns = time_ns,
		.totals.counters
			.v = { [NPU_COUNTER_REQUESTS] = requests, [NPU_COUNTER_BUSY_NS] = busy_ns },
	};

	snprintf(source.name, sizeof(source.name), "forged.%u", index);
	snprintf(source.driver, sizeof(source.driver), "%s", ours ? "npu" : "followed");
	if (index < DRM_NPU_FIRST_OTHER_INDEX)
		snprintf(source.node, sizeof(source.node), "accel/accel%u", index);
	else
		snprintf(source.node, sizeof(source.node), "dri/renderD%u",
			 128 + index - DRM_NPU_FIRST_OTHER_INDEX);
	return npu_capture_write_source(writer, &source, sizeof(source));
}

int forge_annotation(struct npu_capture_writer *writer, struct drm_npu_annotation_record record,
		     const char *text)
{
	struct {
		struct drm_npu_annotation_record record;
		char text[DRM_NPU_MAX_ANNOTATION_TEXT];
	} whole = { record };

	whole.record.header = (struct drm_npu_record)HEADER(ANNOTATION, whole, record);
	whole.record.text = (struct drm_npu_span)SPAN(whole, text, text ? strlen(text) + 1 : 0);
	snprintf(whole.text, sizeof(whole.text), "%s", text ?: "");
	return npu_capture_write(writer, &whole.record.header);
}
