// SPDX-License-Identifier: GPL-2.0-only
/* The models that the clients run, and what each run must give. */
#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "model_case.h"
#include "stress.h"
#include "util.h"

#define POISON 0xa5

static struct workload *workloads;
static unsigned int nr_workloads;
static void *scratch; /* has room for any workload's outputs */

static void *read_tensors(const char *folder, const char *kind, unsigned int run, size_t expected)
{
	char path[PATH_MAX];
	size_t size;
	void *data;

	snprintf(path, sizeof(path), "%s/%s%u.bin", folder, kind, run);
	if (run && access(path, F_OK))
		return NULL;
	stress_must(npu_file_read(path, kind, NPU_MAX_TENSOR_BYTES, &data, &size));
	if (size != expected)
		errx(1, "%s has %zu bytes, and the model's tensors %zu", path, size, expected);
	return data;
}

/* Returns false for a model with state, whose references are steps that must come in order. */
static bool load(struct workload *workload, const char *folder, struct npu_device *device)
{
	NPU_OPTS(npu_compile_opts, opts, .target = npu_device_target(device));
	struct npu_program *program;
	struct npu_request *request;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/model.tflite", folder);
	stress_must(npu_model_open(path, &opts, &workload->model));
	if (npu_model_nr_states(workload->model)) {
		npu_model_close(workload->model);
		return false;
	}
	for (unsigned int run = 0; run < WORKLOAD_MAX_RUNS; run++) {
		size_t bytes = model_input_bytes(workload->model);

		workload->inputs[run] = read_tensors(folder, "input", run, bytes);
		if (!workload->inputs[run])
			break;
		bytes = model_output_bytes(workload->model);
		workload->outputs[run] = read_tensors(folder, "output", run, bytes);
		workload->nr_runs += !!workload->outputs[run];
	}

	stress_must(npu_program_load(device, workload->model, &program));
	stress_must(npu_request_create(program, &request));
	stress_must(npu_request_run(request));
	workload->cost = npu_request_result(request)->counters;
	npu_request_destroy(request);
	npu_program_unload(program);
	return true;
}

void workloads_load(char **folders, unsigned int count)
{
	struct npu_device *device;
	size_t largest = 1;

	stress_must(npu_device_open(NPU_DEVICE_ANY, NULL, &device));
	workloads = calloc(count, sizeof(*workloads));
	if (!workloads)
		err(1, "calloc");
	for (unsigned int i = 0; i < count; i++) {
		struct workload *workload = &workloads[nr_workloads];

		if (!load(workload, folders[i], device))
			continue;
		nr_workloads++;
		if (largest < model_output_bytes(workload->model))
			largest = model_output_bytes(workload->model);
	}
	npu_device_close(device);

	scratch = malloc(largest);
	if (!scratch)
		err(1, "malloc");
}

const struct workload *workload_pick(void)
{
	return &workloads[pick(nr_workloads)];
}

void workload_prepare(const struct workload *workload, unsigned int run,
		      struct npu_request *request)
{
	const char *input = workload->inputs[run];
	const struct npu_tensor_info *info;

	for (uint32_t i = 0; (info = npu_model_input(workload->model, i)); i++) {
		stress_must(npu_request_set_input(request, i, input, info->bytes));
		input += info->bytes;
	}
	/* The last run's outputs must not pass for this one's. */
	for (uint32_t i = 0; (info = npu_model_output(workload->model, i)); i++)
		memset((void *)npu_request_output(request, i), POISON, info->device_bytes);
}

static bool has_reference_outputs(const struct workload *workload, unsigned int run,
				  struct npu_request *request)
{
	const char *expected = workload->outputs[run];
	const struct npu_tensor_info *info;

	for (uint32_t i = 0; (info = npu_model_output(workload->model, i)); i++) {
		stress_must(npu_request_get_output(request, i, scratch, info->bytes));
		if (memcmp(scratch, expected, info->bytes) != 0)
			return false;
		expected += info->bytes;
	}
	return true;
}

void workload_check(const struct workload *workload, unsigned int run, struct npu_request *request)
{
	const struct drm_npu_result *result = npu_request_result(request);
	const char *name = npu_model_name(workload->model);

	if (!has_reference_outputs(workload, run, request))
		stress_fail("request %llu of %s has wrong outputs", result->id, name);
	board->outputs_checked++;
	for (int i = 0; i < NPU_NR_TASK_COUNTERS; i++)
		stress_expect(workload->cost.v[i], result->counters.v[i], name,
			      npu_counter_name(i));
}
