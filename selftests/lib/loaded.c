// SPDX-License-Identifier: GPL-2.0-only
#include "loaded.h"
#include "reference.h"
#include "util.h"

static int load(struct loaded *loaded)
{
	return npu_program_load(loaded->device, loaded->model, &loaded->program) ?:
		       npu_request_create(loaded->program, &loaded->request);
}

int loaded_open(struct loaded *loaded, int device, const char *name,
		const struct npu_compile_opts *opts)
{
	NPU_OPTS(npu_compile_opts, ours);
	int err = npu_device_open(device, NULL, &loaded->device);
	char path[REFERENCE_PATH_SIZE];

	if (err)
		return err;
	if (opts)
		ours = *opts;
	ours.target = npu_device_target(loaded->device);
	reference_path(name, "model.tflite", path);
	return npu_model_open(path, &ours, &loaded->model) ?: load(loaded);
}

int loaded_adopt(struct loaded *loaded, int device, struct npu_model *model)
{
	loaded->model = model;
	return npu_device_open(device, NULL, &loaded->device) ?: load(loaded);
}

void loaded_close(struct loaded *loaded)
{
	npu_request_destroy(loaded->request);
	npu_program_unload(loaded->program);
	npu_model_close(loaded->model);
	npu_device_close(loaded->device);
	*loaded = (struct loaded){};
}

int loaded_run(void *context, const void *inputs, void *outputs)
{
	const struct loaded *loaded = context;
	const struct npu_tensor_info *info;
	int err = 0;

	for (uint32_t i = 0; !err && (info = npu_model_input(loaded->model, i)); i++) {
		err = npu_request_set_input(loaded->request, i, inputs, info->bytes);
		inputs = (const char *)inputs + info->bytes;
	}
	if (!err)
		err = npu_request_run(loaded->request);
	for (uint32_t i = 0; !err && (info = npu_model_output(loaded->model, i)); i++) {
		err = npu_request_get_output(loaded->request, i, outputs, info->bytes);
		outputs = (char *)outputs + info->bytes;
	}
	return err;
}

int profile_check_sums(const struct npu_profile *profile)
{
	const __u64 *request = npu_profile_record(profile)->result.counters.v;
	const struct npu_layer_cost *cost;
	__u64 tasks[NPU_NR_TASK_COUNTERS] = {};

	for (uint32_t i = 0; i < npu_profile_nr_tasks(profile); i++)
		npu_task_record_add(npu_profile_task(profile, i), tasks);
	for (int counter = 0; counter < NPU_NR_TASK_COUNTERS; counter++) {
		__u64 layers = 0;

		for (uint32_t row = 0; (cost = npu_profile_layer_cost(profile, row)); row++)
			layers += cost->counters.v[counter];
		if (tasks[counter] != request[counter] || layers != request[counter])
			return npu_fail(
				-EIO, "%s: the tasks have %llu, the layers %llu, the request %llu",
				npu_counter_name(counter), tasks[counter], layers,
				request[counter]);
	}
	return 0;
}
