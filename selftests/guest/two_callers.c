// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: two_callers MODEL ROUNDS [async] [gated]
 *
 * An application in which heavy_caller() costs three times as much as light_caller(). With "async"
 * they only submit, and collector() waits. With "gated" it says "ready", and starts on a line of
 * input. At the end it prints its total, as "npu run --format json" does.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <npu/runtime.h>

#define NR_REQUESTS 4

/* Each keeps its frame and its name, however alike they are. */
#if __has_attribute(noipa)
#define OWN_FRAME __attribute__((noipa))
#else
#define OWN_FRAME __attribute__((noinline))
#endif

static struct npu_request *requests[NR_REQUESTS];
static int (*launch)(struct npu_request *request) = npu_request_run;
static struct npu_counters total;

static void check(int err)
{
	if (err) {
		fprintf(stderr, "two_callers: %s\n", npu_last_error());
		exit(1);
	}
}

OWN_FRAME static void heavy_caller(void)
{
	for (int i = 1; i < NR_REQUESTS; i++)
		check(launch(requests[i]));
}

OWN_FRAME static void light_caller(void)
{
	check(launch(requests[0]));
}

OWN_FRAME static void collector(void)
{
	for (int i = 0; i < NR_REQUESTS; i++) {
		check(npu_request_wait(requests[i], NPU_FOREVER));
		for (int counter = 0; counter < NPU_NR_COUNTERS; counter++)
			total.v[counter] += npu_request_result(requests[i])->counters.v[counter];
	}
}

int main(int argc, char **argv)
{
	struct npu_program *program;
	struct npu_device *device;
	struct npu_model *model;

	if (argc < 3)
		return 2;

	check(npu_device_open(0, NULL, &device));
	check(npu_model_open(argv[1], NULL, &model));
	check(npu_program_load(device, model, &program));
	for (int i = 0; i < NR_REQUESTS; i++)
		check(npu_request_create(program, &requests[i]));

	for (int i = 3; i < argc; i++) {
		if (!strcmp(argv[i], "async"))
			launch = npu_request_submit;
		else if (puts("ready") < 0 || fflush(stdout) || getchar() == EOF)
			return 1;
	}

	for (long round = strtol(argv[2], NULL, 10); round > 0; round--) {
		heavy_caller();
		light_caller();
		collector();
	}

	for (int i = 0; i < NPU_NR_COUNTERS; i++)
		printf("%s\"%s\": %llu", i ? ", " : "{\"total\": {", npu_counter_name(i),
		       total.v[i]);
	puts("}}");
	return 0;
}
