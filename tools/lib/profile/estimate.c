// SPDX-License-Identifier: MIT
/* A profile without a device: the program goes through the device's own clock, and computes nothing. */
#include <stdio.h>
#include <string.h>

#include "model.h"
#include "npu_sequencer.h"
#include "profile.h"
#include "util.h"

struct estimate {
	struct drm_npu_request_record record;
	char cgroup[8];
	struct drm_npu_run run;
	struct npu_task_record tasks[];
};

static void run_clock(const struct npu_model *model, struct estimate *estimate)
{
	struct npu_task_record *done = estimate->tasks;
	struct npu_sequencer seq = {};
	struct npu_task_cost cost;

	for (uint32_t i = 0; i < model->nr_tasks; i++) {
		const struct npu_task *task = &model->tasks[i];

		npu_task_cost(task, &estimate->record.target, &cost);
		done += npu_sequencer_advance(&seq, npu_sequencer_start(&seq, task, cost.engine),
					      done);
		npu_sequencer_issue(&seq, task, &cost);
	}
	npu_sequencer_advance(&seq, npu_sequencer_end(&seq), done);
	memcpy(estimate->record.result.counters.v, seq.counters, sizeof(seq.counters));
}

static void describe(const struct npu_model *model, const struct npu_target *target,
		     struct estimate *estimate, size_t size)
{
	struct drm_npu_request_record *record = &estimate->record;
	__u64 *counters = record->result.counters.v;

	*record = (struct drm_npu_request_record){
		.header = { size, DRM_NPU_RECORD_REQUEST, sizeof(*record) },
		.priority = DRM_NPU_PRIORITY_NORMAL,
		.sram_bytes = model->sram_bytes,
		.isa_version = NPU_ISA_VERSION,
		.target = *target,
		.model_id = 1,
		.model_hash = model->hash,
		.cgroup = { offsetof(struct estimate, cgroup), 1, 1 },
		.runs = { offsetof(struct estimate, run), 1, sizeof(estimate->run) },
		.tasks = { sizeof(*estimate), model->nr_tasks, sizeof(*estimate->tasks) },
		.counter_mask = NPU_ALL_COUNTER_MASK,
	};
	snprintf(record->model_name, sizeof(record->model_name), "%s", model->name);
	for (uint32_t slot = 0; slot < model->nr_slots; slot++)
		record->footprint[npu_model_slot_role(model, slot)] += npu_model_slot_bytes(model,
											    slot);

	run_clock(model, estimate);
	counters[NPU_COUNTER_REQUESTS] = 1;
	counters[NPU_COUNTER_BUSY_NS] = npu_record_time_ns(record, NPU_TIME_MODELLED);
	record->result.end_ns = estimate->run.end_ns = counters[NPU_COUNTER_BUSY_NS];
}

int npu_profile_estimate(const struct npu_model *model, const struct npu_target *target,
			 struct npu_profile **profile)
{
	size_t size = sizeof(struct estimate) + model->nr_tasks * sizeof(struct npu_task_record);
	char text[NPU_TARGET_STRING_SIZE];
	struct estimate *estimate;
	const char *reason;
	int err;

	*profile = NULL;
	target = target ?: &model->target;
	if (npu_target_check(target))
		return -EINVAL;
	reason = npu_model_misfit(model, target);
	if (reason)
		return npu_fail(
			-ENOEXEC,
			"%s is compiled for %s, and the new target %s; give its .tflite file",
			model->name, npu_target_format(&model->target, text, sizeof(text)), reason);
	estimate = calloc(1, size);
	if (!estimate)
		return npu_fail_nomem();
	describe(model, target, estimate, size);

	err = npu_profile_create(estimate, 0, NULL, profile) ?: npu_profile_bind(*profile, model);
	if (err) {
		npu_profile_free(*profile);
		*profile = NULL;
	}
	return err;
}
