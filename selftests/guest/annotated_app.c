// SPDX-License-Identifier: GPL-2.0-only
/*
 * An application that annotates its frames: annotated_app MODEL [RANGE]
 *
 * It prints "ready", and "on" or "off" as recorders come and go. For each number N on stdin it runs
 * N frames and prints "done". A frame is a step with a range named RANGE ("frame"), which holds a
 * point "shutter" and a range "infer" with one request.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <npu/annotate.h>
#include <npu/runtime.h>

static uint32_t frame_type, infer_type, shutter_type;

static void check(int err)
{
	if (err) {
		fprintf(stderr, "annotated_app: %s\n", npu_last_error());
		exit(EXIT_FAILURE);
	}
}

static void announce(bool enabled, void *context)
{
	puts(enabled ? "on" : "off");
}

static void run_frame(struct npu_request *request, uint64_t number)
{
	uint64_t infer;

	npu_step(number);
	NPU_RANGE(frame_type, number);
	npu_point(shutter_type, number);
	infer = npu_range_begin(infer_type, number);
	check(npu_request_run(request));
	npu_range_end(infer);
}

int main(int argc, char **argv)
{
	struct npu_program *program;
	struct npu_request *request;
	struct npu_device *device;
	struct npu_model *model;
	uint64_t frames = 0;
	char line[32];

	if (argc < 2)
		return 2;
	setvbuf(stdout, NULL, _IOLBF, 0);
	frame_type = npu_event_type(argc > 2 ? argv[2] : "frame");
	infer_type = npu_event_type("infer");
	shutter_type = npu_event_type("shutter");
	check(npu_annotations_watch(announce, NULL));

	check(npu_device_open(0, NULL, &device));
	check(npu_model_open(argv[1], NULL, &model));
	check(npu_program_load(device, model, &program));
	check(npu_request_create(program, &request));
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		for (long count = strtol(line, NULL, 10); count > 0; count--)
			run_frame(request, ++frames);
		puts("done");
	}
	npu_request_destroy(request);
	npu_program_unload(program);
	npu_model_close(model);
	npu_device_close(device);
	return EXIT_SUCCESS;
}
