// SPDX-License-Identifier: MIT
/* One request's profile, and looking it up in the log. */
#include <inttypes.h>
#include <string.h>

#include "causes.h"
#include "model.h"
#include "node.h"
#include "npu_timing.h"
#include "profile.h"
#include "record_check.h"
#include "util.h"

#define FIRST_LOOKUP_SIZE (64U << 10)

/* Takes @layers over, and on failure leaves the profile as it was. */
static int attribute(struct npu_profile *profile, struct npu_layer_map *layers)
{
	const struct drm_npu_span *tasks = &profile->record->tasks;
	uint32_t nr_rows = npu_layer_map_nr_rows(layers);
	struct npu_layer_cost *costs = calloc(nr_rows, sizeof(*costs));
	struct npu_causes *causes = calloc(nr_rows + 1, sizeof(*causes));

	if (!costs || !causes) {
		npu_layer_map_free(layers);
		free(costs);
		free(causes);
		return npu_fail_nomem();
	}
	npu_layer_map_attribute(layers, npu_profile_task(profile, 0), tasks->count, tasks->stride,
				costs);
	npu_split_request(layers, profile->record, shaped_task(profile, 0), tasks->count,
			  profile->tasks ? sizeof(*profile->tasks) : tasks->stride, causes);
	npu_layer_map_free(profile->layers);
	free(profile->costs);
	free(profile->causes);
	profile->causes = causes;
	profile->layers = layers;
	profile->costs = costs;
	return 0;
}

int npu_profile_create(void *records, size_t offset, const struct drm_npu_model_record *model,
		       struct npu_profile **created)
{
	struct npu_profile *profile = calloc(1, sizeof(*profile));
	struct npu_layer_map *layers;
	int err;

	if (!profile) {
		free(records);
		return npu_fail_nomem();
	}
	profile->records = records;
	profile->raw_version = npu_decoder_version();
	profile->stored = (const void *)((const char *)records + offset);

	err = npu_record_widen(profile->stored, &profile->wide);
	profile->record = (const void *)(profile->wide ?: profile->stored);
	if (!err)
		err = npu_layer_map_from_record(model, &layers);
	if (!err)
		err = attribute(profile, layers);
	if (err)
		npu_profile_free(profile);
	else
		*created = profile;
	return err;
}

void npu_profile_free(struct npu_profile *profile)
{
	if (!profile)
		return;
	npu_layer_map_free(profile->layers);
	free(profile->costs);
	free(profile->causes);
	free(profile->tasks);
	free(profile->wide);
	free(profile->records);
	free(profile);
}

static int fail_lookup(uint64_t id, int err)
{
	const char *reason;

	if (err == -EINPROGRESS)
		reason = "is still running or queued; ask again when it has ended";
	else if (err == -ESTALE)
		reason =
			"has aged out of the profile log; raise /sys/module/npu/parameters/log_size_kib, or use \"npu record\"";
	else if (err == -ENOENT)
		reason = "never existed; \"npu requests\" lists the recent ones";
	else if (err == -EACCES)
		reason =
			"is not yours: it is another user's or from another PID namespace; reading it needs CAP_PERFMON";
	else
		return npu_fail(err, "cannot look the request up: %s", strerror(-err));
	return npu_fail(err, "request %" PRIu64 " %s", id, reason);
}

/* The caller frees @records, also on failure. */
static int fetch(const struct npu_device *device, uint64_t id, void **records)
{
	struct drm_npu_log_lookup args = {
		.id = id,
		.size = FIRST_LOOKUP_SIZE,
		.flags = DRM_NPU_LOG_TASKS | DRM_NPU_LOG_MODELS,
	};
	int err, no_file;

	do {
		free(*records);
		*records = calloc(1, args.size);
		if (!*records)
			return npu_fail_nomem();
		args.buffer = (uintptr_t)*records;
		no_file = npu_profiler_call(device, DRM_IOCTL_NPU_LOG_LOOKUP, &args, &err);
		if (no_file)
			return no_file;
	} while (err == -EMSGSIZE);
	return err ? fail_lookup(id, err) : 0;
}

int npu_profile_lookup(struct npu_device *device, uint64_t id, struct npu_profile **profile)
{
	const struct drm_npu_record *first;
	void *records = NULL;
	int err = fetch(device, id, &records);

	*profile = NULL;
	if (err) {
		free(records);
		return err;
	}

	first = records;
	if (first->type == DRM_NPU_RECORD_MODEL)
		return npu_profile_create(records, first->size, records, profile);
	return npu_profile_create(records, 0, NULL, profile);
}

const struct drm_npu_request_record *npu_profile_record(const struct npu_profile *profile)
{
	return profile->record;
}

int npu_profile_check_tasks(const struct npu_profile *profile)
{
	const struct drm_npu_request_record *record = profile->record;

	if (!npu_has_counter(record->counter_mask, NPU_COUNTER_TASKS))
		return npu_fail(
			-ENODATA,
			"request %llu ran on a device whose driver gives no layers or tasks",
			record->result.id);
	if (!(record->flags & DRM_NPU_RECORD_NO_TASKS))
		return 0;
	if (record->flags & DRM_NPU_RECORD_BAD_TASKS)
		return npu_fail(
			-ENODATA,
			"the device's task records of request %llu do not add up; run it again",
			record->result.id);
	return npu_fail(
		-ENODATA, "request %llu was recorded without tasks%s", record->result.id,
		record->flags & DRM_NPU_RECORD_TOO_LARGE ?
			", which were too many for the log; raise /sys/module/npu/parameters/log_size_kib and run it again" :
			"; write \"task\" to /sys/module/npu/parameters/profile_level and run it again");
}

uint32_t npu_profile_nr_tasks(const struct npu_profile *profile)
{
	return profile->record->tasks.count;
}

const struct npu_task_record *npu_profile_task(const struct npu_profile *profile, uint32_t order)
{
	const struct drm_npu_request_record *record = profile->record;

	if (order >= record->tasks.count)
		return NULL;
	return npu_record_element(&record->header, &record->tasks, order);
}

const struct npu_layer_map *npu_profile_layers(const struct npu_profile *profile)
{
	return profile->layers;
}

const struct npu_layer_cost *npu_profile_layer_cost(const struct npu_profile *profile, uint32_t row)
{
	return row < npu_layer_map_nr_rows(profile->layers) ? &profile->costs[row] : NULL;
}

enum npu_layer_status npu_profile_layer_status(const struct npu_profile *profile, uint32_t row)
{
	const struct npu_layer *layer = npu_layer_map_row(profile->layers, row);

	if (!layer)
		return NPU_LAYER_NOT_RUN;
	if (profile->record->result.status != DRM_NPU_STATUS_OK && layer->id != NPU_LAYER_UNKNOWN &&
	    layer->nr_shares && !profile->costs[row].nr_shares)
		return NPU_LAYER_NOT_RUN;
	return layer->status;
}

const struct npu_causes *npu_profile_causes(const struct npu_profile *profile)
{
	if (!npu_has_counter(profile->record->counter_mask, NPU_COUNTER_TASKS))
		return NULL;
	return &profile->causes[npu_layer_map_nr_rows(profile->layers)];
}

const struct npu_causes *npu_profile_layer_causes(const struct npu_profile *profile, uint32_t row)
{
	return row < npu_layer_map_nr_rows(profile->layers) ? &profile->causes[row] : NULL;
}

/* A device of version 1.0 did not record the tasks' shapes, but its program has them. */
static int find_shapes(struct npu_profile *profile, const struct npu_model *model)
{
	uint32_t count = npu_profile_nr_tasks(profile);
	struct npu_task_cost cost;

	if (profile->tasks || !count || npu_profile_task(profile, 0)->width)
		return 0;
	profile->tasks = calloc(count, sizeof(*profile->tasks));
	if (!profile->tasks)
		return npu_fail_nomem();
	for (uint32_t i = 0; i < count; i++) {
		struct npu_task_record *task = &profile->tasks[i];

		*task = *npu_profile_task(profile, i);
		if (task->index < model->nr_tasks &&
		    !npu_task_cost(&model->tasks[task->index], &model->target, &cost)) {
			task->width = cost.width;
			task->depth = cost.depth;
		}
	}
	return 0;
}

int npu_profile_bind(struct npu_profile *profile, const struct npu_model *model)
{
	const struct drm_npu_request_record *record = profile->record;
	struct npu_layer_map *layers;
	int err;

	if (!record->model_hash && !npu_has_counter(record->counter_mask, NPU_COUNTER_TASKS))
		return npu_fail(-EXDEV,
				"request %llu ran on a device whose driver tells of no model",
				record->result.id);
	if (model->hash != record->model_hash)
		return npu_fail(
			-EXDEV,
			"wrong model: request %llu ran %s with program hash %016llx, and %s has %016" PRIx64
			"; give the model that ran, compiled with the same target and options",
			record->result.id, record->model_name, record->model_hash, model->name,
			model->hash);
	err = find_shapes(profile, model) ?: npu_layer_map_from_model(model, &layers);
	return err ? err : attribute(profile, layers);
}
