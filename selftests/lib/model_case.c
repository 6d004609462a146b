// SPDX-License-Identifier: GPL-2.0-only
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <npu/profile.h>

#include "model.h"
#include "model_case.h"
#include "sim.h"
#include "util.h"

/* Buffers start dirty, so that a byte which the program fails to write shows. */
#define POISON 0xa5

static size_t total_bytes(const struct npu_model_io *ios, uint32_t count)
{
	size_t bytes = 0;

	for (uint32_t i = 0; i < count; i++)
		bytes += ios[i].info.bytes;
	return bytes;
}

size_t model_input_bytes(const struct npu_model *model)
{
	return total_bytes(model->inputs, model->nr_inputs);
}

size_t model_output_bytes(const struct npu_model *model)
{
	return total_bytes(model->outputs, model->nr_outputs);
}

static int fill_slots(const struct npu_model *model, struct npu_sim_slot *slots, const char *inputs,
		      const void *state)
{
	for (uint32_t i = 0; i < model->nr_slots; i++) {
		slots[i].size = npu_model_slot_bytes(model, i);
		slots[i].writable = i != NPU_SLOT_WEIGHTS;
		slots[i].data = malloc(slots[i].size ?: 1);
		if (!slots[i].data)
			return npu_fail_nomem();
		memset(slots[i].data, POISON, slots[i].size);
		if (i == NPU_SLOT_WEIGHTS && model->weight_bytes)
			memcpy(slots[i].data, model->weights, model->weight_bytes);
		if (model->nr_states && i == model->states->slot)
			memcpy(slots[i].data, state ?: model->first_state, model->state_bytes);
	}

	for (uint32_t i = 0; i < model->nr_inputs; i++) {
		const struct npu_model_io *io = &model->inputs[i];

		slots[io->slot].writable = false;
		npu_model_io_to_device(io, (char *)slots[io->slot].data + io->offset, inputs);
		inputs += io->info.bytes;
	}
	return 0;
}

/* Every run of a model holds its estimate to the device, record for record. */
static int check_estimate(const struct npu_model *model, const struct npu_task_record *records)
{
	struct npu_profile *profile;
	int err = npu_profile_estimate(model, NULL, &profile);

	for (uint32_t i = 0; !err && i < model->nr_tasks; i++) {
		if (memcmp(&records[i], npu_profile_task(profile, i), sizeof(*records)) != 0)
			err = npu_fail(-EDOM, "the estimate of task %u is not the device's",
				       records[i].index);
	}
	npu_profile_free(profile);
	return err;
}

static int run_program(const struct npu_model *model, const struct npu_sim_slot *slots,
		       struct npu_task_record *records, uint64_t *counters)
{
	const struct npu_sim_program program = {
		.tasks = model->tasks,
		.nr_tasks = model->nr_tasks,
		.sram_bytes = model->sram_bytes,
		.slots = slots,
		.nr_slots = model->nr_slots,
		.records = records,
	};
	struct npu_sim *sim = npu_sim_create(&model->target, false);
	struct npu_sim_result result;
	enum npu_fault fault;

	if (!sim)
		return npu_fail_nomem();
	fault = npu_sim_run(sim, &program, &result);
	npu_sim_destroy(sim);

	if (fault)
		return npu_fail(-EIO, "task %u faults: %s", result.fault_task,
				npu_fault_name(fault));
	if (counters)
		memcpy(counters, result.counters, sizeof(result.counters));
	return 0;
}

/* @state, unless it is NULL, goes in and comes out changed. */
static int simulate_step(const struct npu_model *model, const void *inputs, void *outputs,
			 uint64_t *counters, void *state)
{
	struct npu_sim_slot slots[NPU_MAX_SLOTS] = {};
	struct npu_task_record *records = calloc(model->nr_tasks + 1, sizeof(*records));
	int err = records ? fill_slots(model, slots, inputs, state) : npu_fail_nomem();

	err = err ?: run_program(model, slots, records, counters);
	err = err ?: check_estimate(model, records);
	free(records);
	if (!err && state && model->nr_states)
		memcpy(state, slots[model->states->slot].data, model->state_bytes);
	for (uint32_t i = 0; !err && i < model->nr_outputs; i++) {
		const struct npu_model_io *io = &model->outputs[i];

		npu_model_io_from_device(io, outputs, (char *)slots[io->slot].data + io->offset);
		outputs = (char *)outputs + io->info.bytes;
	}
	for (uint32_t i = 0; i < model->nr_slots; i++)
		free(slots[i].data);
	return err;
}

int model_simulate(const struct npu_model *model, const void *inputs, void *outputs,
		   uint64_t *counters)
{
	return simulate_step(model, inputs, outputs, counters, NULL);
}

static int read_exactly(const char *path, char *to, size_t bytes)
{
	size_t size;
	void *data;
	int err = npu_file_read(path, "tensor", NPU_MAX_TENSOR_BYTES, &data, &size);

	if (err)
		return err;
	if (size == bytes)
		memcpy(to, data, size);
	free(data);
	return size == bytes ? 0 : npu_fail(-EIO, "%s has %zu bytes, not %zu", path, size, bytes);
}

static int read_tensors(const char *folder, const char *kind, int run,
			const struct npu_model_io *ios, uint32_t count, char *to)
{
	char path[PATH_MAX];
	int err = 0;

	snprintf(path, sizeof(path), "%s/%s%d.bin", folder, kind, run);
	if (!access(path, F_OK))
		return read_exactly(path, to, total_bytes(ios, count));

	for (uint32_t i = 0; !err && i < count; to += ios[i++].info.bytes) {
		snprintf(path, sizeof(path), "%s/%s%d.%u.bin", folder, kind, run, i);
		err = read_exactly(path, to, ios[i].info.bytes);
	}
	return err;
}

static int compare_outputs(const struct npu_model *model, const uint8_t *got, const uint8_t *want)
{
	for (uint32_t i = 0; i < model->nr_outputs; i++) {
		const struct npu_tensor_info *info = &model->outputs[i].info;
		size_t wrong = 0, first = 0;

		for (size_t at = info->bytes; at--;) {
			wrong += got[at] != want[at];
			first = got[at] != want[at] ? at : first;
		}
		if (wrong)
			return npu_fail(
				-EIO,
				"output %u (%s): %zu of %zu bytes differ; byte %zu is %#x, not %#x",
				i, info->name, wrong, info->bytes, first, got[first], want[first]);
		got += info->bytes;
		want += info->bytes;
	}
	return 0;
}

static int compare_run(const struct npu_model *model, const char *folder, int run,
		       model_run_fn execute, void *context)
{
	char *inputs = malloc(model_input_bytes(model) ?: 1);
	void *want = calloc(model_output_bytes(model) ?: 1, 1);
	void *got = calloc(model_output_bytes(model) ?: 1, 1);
	int err = inputs && want && got ? 0 : npu_fail_nomem();

	if (!err)
		err = read_tensors(folder, "input", run, model->inputs, model->nr_inputs, inputs);
	if (!err)
		err = read_tensors(folder, "output", run, model->outputs, model->nr_outputs, want);
	if (!err)
		err = execute(context, inputs, got) ?: compare_outputs(model, got, want);
	free(inputs);
	free(want);
	free(got);
	return err;
}

static bool has_run(const char *folder, int run)
{
	char whole[PATH_MAX], part[PATH_MAX];

	snprintf(whole, sizeof(whole), "%s/output%d.bin", folder, run);
	snprintf(part, sizeof(part), "%s/output%d.0.bin", folder, run);
	return !access(whole, F_OK) || !access(part, F_OK);
}

int model_case_compare_with(const struct npu_model *model, const char *folder, model_run_fn run,
			    void *context)
{
	int number = 0, err;

	do
		err = compare_run(model, folder, number++, run, context);
	while (!err && has_run(folder, number));
	return err;
}

struct steps {
	const struct npu_model *model;
	uint8_t *state;
};

static int simulate(void *context, const void *inputs, void *outputs)
{
	const struct steps *steps = context;

	return simulate_step(steps->model, inputs, outputs, NULL, steps->state);
}

int model_case_compare(const struct npu_model *model, const char *folder)
{
	struct steps steps = { model, malloc(model->state_bytes + 1) };
	int err;

	if (!steps.state)
		return npu_fail_nomem();
	if (model->nr_states)
		memcpy(steps.state, model->first_state, model->state_bytes);
	err = model_case_compare_with(model, folder, simulate, &steps);
	free(steps.state);
	return err;
}

int model_case_check(const char *folder, const char *target)
{
	struct npu_model *model = NULL;
	struct npu_target properties;
	NPU_OPTS(npu_compile_opts, opts, .target = &properties);
	char path[PATH_MAX];
	int err;

	snprintf(path, sizeof(path), "%s/model.tflite", folder);
	npu_target_default(&properties);
	err = target ? npu_target_parse(&properties, target) : 0;
	if (!err)
		err = npu_model_open(path, &opts, &model);
	if (!err)
		err = model_case_compare(model, folder);
	npu_model_close(model);
	return err;
}
