// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <npu/runtime.h>

int main(int argc, char **argv)
{
	NPU_OPTS(npu_compile_opts, opts);
	struct npu_device *device = NULL;
	struct npu_program *program = NULL;
	struct npu_request *request = NULL;
	struct npu_model *model = NULL;
	static char input[1 << 20];
	size_t size = fread(input, 1, sizeof(input), stdin), best = 0;
	const int8_t *scores;

	if (!npu_device_open(NPU_DEVICE_ANY, NULL, &device))
		opts.target = npu_device_target(device);
	if (!device || npu_model_open(argc > 1 ? argv[1] : "model.tflite", &opts, &model) ||
	    npu_program_load(device, model, &program) || npu_request_create(program, &request) ||
	    npu_request_set_input(request, 0, input, size) || npu_request_run(request)) {
		fprintf(stderr, "classify: %s\n", npu_last_error());
		return 1;
	}
	scores = npu_request_output(request, 0);
	for (size_t i = 0; i < npu_model_output(model, 0)->device_bytes; i++)
		best = scores[i] > scores[best] ? i : best;
	printf("class %zu in %llu cycles\n", best,
	       npu_request_result(request)->counters.v[NPU_COUNTER_BUSY_CYCLES]);
	return 0;
}
