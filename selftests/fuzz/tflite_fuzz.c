// SPDX-License-Identifier: GPL-2.0-only
/*
 * The TensorFlow Lite reader, with the compiler. Whatever the reader accepts
 * must compile, or pass a stated limit, and must then run without a fault.
 * Seeds: the models in selftests/tflite/.
 */
#include <stdio.h>

#include "graph.h"
#include "tflite.h"
#include "model_case.h"
#include "util.h"

/* A few bytes can describe minutes of work, which would find nothing. */
#define MAX_COMPILED_BYTES  (256 << 10)
#define MAX_SIMULATED_TASKS 300

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
	if (!condition) {
		fprintf(stderr, "%s\n", npu_last_error());
		abort();
	}
}

static uint64_t tensor_bytes(const struct npu_graph *graph)
{
	uint64_t bytes = 0;

	for (uint32_t i = 0; i < graph->nr_tensors; i++)
		bytes += graph->tensors[i].bytes;
	return bytes;
}

static void simulate(const struct npu_model *model)
{
	void *inputs = calloc(model_input_bytes(model) ?: 1, 1);
	void *outputs = malloc(model_output_bytes(model));

	/* A model may compute an index that is out of range. */
	require(inputs && outputs &&
		(!model_simulate(model, inputs, outputs, NULL) ||
		 strstr(npu_last_error(), "faults: slot")));
	free(inputs);
	free(outputs);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct npu_target target;
	NPU_OPTS(npu_compile_opts, opts, .target = &target, .keep_tensors = size % 3 == 0);
	struct npu_model *model = NULL;
	struct npu_graph *graph;

	if (!npu_tflite_detect(data, size)) {
		npu_model_open_mem(data, size, NULL, &model);
		npu_model_close(model);
		return 0;
	}
	if (npu_tflite_read(data, size, &opts, &graph))
		return 0;

	npu_target_default(&target);
	target.sram_kib = 16;
	if (tensor_bytes(graph) <= MAX_COMPILED_BYTES) {
		int err = npu_graph_compile(graph, &opts, &model);

		require(!err || err == -E2BIG || err == -EOPNOTSUPP);
		if (!err && npu_model_nr_tasks(model) <= MAX_SIMULATED_TASKS)
			simulate(model);
	}
	npu_model_close(model);
	npu_graph_destroy(graph);
	return 0;
}
