// SPDX-License-Identifier: MIT
/* The CPU time from a .tflite file to a compiled model. Usage: compile_bench MODEL... */
#include <err.h>
#include <string.h>

#include <npu/model.h>

#include "bench.h"

#define ROUNDS 7

int main(int argc, char **argv)
{
	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 1; i < argc; i++) {
			double start = bench_seconds(CLOCK_PROCESS_CPUTIME_ID);
			struct npu_model *model;
			const char *name;

			if (npu_model_open(argv[i], NULL, &model))
				errx(1, "%s", npu_last_error());
			name = npu_model_name(model);
			bench_sample(1e3 * (bench_seconds(CLOCK_PROCESS_CPUTIME_ID) - start), "ms",
				     strcmp(name, "mobilenet_v2") ? NULL : "<500", "%s", name);
			npu_model_close(model);
		}
	}
	return 0;
}
