// SPDX-License-Identifier: GPL-2.0-only
/*
 * Writes a capture whose every figure is known: forge_capture FILE [VARIANT [NAME]]
 *
 * The recording starts at 1 s. Process 100, "camera", makes 100 frames, 1 ms apart. In frame N,
 * from 0, times in us:
 *
 *	0 to 800	step N + 1 begins; range "frame", with a point "shutter"
 *	10 to 700	range "infer"
 *	20		it submits "detect" (3 layers, 780 cycles), which runs from 30 to 130 + N
 *
 * In frame 50, process 200, "audio", submits "listen" (2 layers, 420 cycles) at 23. That runs from
 * 180, is preempted by the next frame's request, and ends 50 us after it. 7 requests are lost.
 *
 * Variants: "slower" adds 78 cycles to the last layer of "detect"; "fused" fuses its first two;
 * "no-tasks" has no task records; "named" gives NAME to all that has a name.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "forge_log.h"

#define START_NS    1000000000ULL
#define FRAMES	    100
#define AUDIO_FRAME 50

static struct npu_capture_writer *writer;
static const char *given_name;
static bool no_tasks;

static const char *name(const char *usual)
{
	return given_name ?: usual;
}

static uint64_t at(int frame, int us)
{
	return START_NS + (1000ULL * frame + us) * 1000;
}

static struct drm_npu_identity process(uint32_t pid, const char *comm)
{
	struct drm_npu_identity who = { .pid = pid, .tid = pid, .cgroup_id = pid };

	snprintf(who.comm, sizeof(who.comm), "%s", name(comm));
	return who;
}

static void annotate(int kind, uint64_t time_ns, uint64_t id, uint64_t parent, const char *text)
{
	struct drm_npu_annotation_record record = {
		.kind = kind,
		.time_ns = time_ns,
		.id = id,
		.parent = parent,
		.who = process(100, "camera"),
	};

	forge_annotation(writer, record, text ? name(text) : NULL);
}

static void add_frame(const struct forge_model *model, int n)
{
	uint64_t frame = 2 * n + 1, infer = frame + 1;
	struct forge_request request = {
		.model = model,
		.who = process(100, "camera"),
		.cgroup = name("/camera"),
		.id = n + 1 + (n > AUDIO_FRAME),
		.range = infer,
		.step = n + 1,
		.submit_ns = at(n, 20),
		.runs = { { at(n, 30), at(n, 130 + n) } },
		.no_tasks = no_tasks,
	};

	annotate(DRM_NPU_ANNOTATION_STEP, at(n, 0), n + 1, 0, NULL);
	annotate(DRM_NPU_ANNOTATION_BEGIN, at(n, 0), frame, 0, "frame");
	annotate(DRM_NPU_ANNOTATION_POINT, at(n, 5), 0, frame, "shutter");
	annotate(DRM_NPU_ANNOTATION_BEGIN, at(n, 10), infer, frame, "infer");
	forge_request(writer, &request);
	annotate(DRM_NPU_ANNOTATION_END, at(n, 700), infer, frame, NULL);
	annotate(DRM_NPU_ANNOTATION_END, at(n, 800), frame, 0, NULL);
}

static void add_audio(void)
{
	struct forge_model model = { 2, 0x22, name("listen"), 2, given_name, given_name };
	struct forge_request request = {
		.model = &model,
		.who = process(200, "audio"),
		.cgroup = name("/audio"),
		.id = AUDIO_FRAME + 2,
		.submit_ns = at(AUDIO_FRAME, 23),
		.runs = { { at(AUDIO_FRAME, 180), at(AUDIO_FRAME + 1, 30) },
			  { at(AUDIO_FRAME + 1, 181), at(AUDIO_FRAME + 1, 231) } },
		.no_tasks = no_tasks,
	};

	forge_model(writer, &model);
	forge_request(writer, &request);
	forge_loss(writer, at(AUDIO_FRAME + 1, 900), 7);
}

static int write_capture(const char *path, const char *variant)
{
	NPU_OPTS(npu_capture_opts, opts, .start_ns = START_NS, .description = name("sample"));
	struct forge_model model = { 1, 0x11, name("detect"), 3, given_name, given_name };
	int err = npu_capture_create(path, &opts, &writer);

	if (err)
		return err;
	no_tasks = !strcmp(variant, "no-tasks");
	model.fused = !strcmp(variant, "fused");
	model.extra_cycles = !strcmp(variant, "slower") ? 78 : 0;
	model.hash += model.fused || model.extra_cycles;

	forge_model(writer, &model);
	for (int n = 0; n < FRAMES; n++) {
		add_frame(&model, n);
		if (n == AUDIO_FRAME + 1)
			add_audio();
		if (n % 25 == 24)
			npu_capture_flush(writer);
	}
	err = npu_capture_finish(writer, at(FRAMES, 0));
	npu_capture_writer_free(writer);
	return err;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;
	given_name = argc > 3 ? argv[3] : NULL;
	if (!write_capture(argv[1], argc > 2 ? argv[2] : ""))
		return EXIT_SUCCESS;
	fprintf(stderr, "forge_capture: %s\n", npu_last_error());
	return EXIT_FAILURE;
}
