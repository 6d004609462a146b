// SPDX-License-Identifier: GPL-2.0-only
/*
 * Writes a capture of a situation that is hard to analyse: forge_scene FILE SCENE [VARIANT]
 *
 * Each scene is described at its function. Times are in us since the recording began, at 1 s, and
 * it lasts for 2 s. A model has 3 layers and costs 780 cycles, unless the scene says otherwise.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "forge_log.h"

#define START_NS  1000000000ULL
#define LENGTH_US 2000000

static struct npu_capture_writer *writer;
static const char *variant = "";
static const struct forge_model net = { 1, 0x11, "net", 3 };

static bool is(const char *name)
{
	return !strcmp(variant, name);
}

static uint64_t at(uint64_t us)
{
	return START_NS + 1000 * us;
}

/* It is submitted 10 us before it runs. Process 100 is "app", and any other is "rival". */
static struct forge_request make(const struct forge_model *model, uint32_t pid, uint64_t start,
				 uint64_t end)
{
	static uint64_t last_id;
	struct forge_request request = {
		.model = model,
		.who = { .pid = pid, .tid = pid },
		.id = ++last_id,
		.submit_ns = at(start - 10),
		.runs = { { at(start), at(end) } },
	};

	snprintf(request.who.comm, sizeof(request.who.comm), "%s", pid == 100 ? "app" : "rival");
	return request;
}

/* A copy to change, with room for a full list of runs at its end. It lasts until the next call. */
static struct drm_npu_request_record *copy_record(const struct forge_request *request)
{
	static uint64_t copy[4096];
	const struct drm_npu_request_record *record = forge_request_record(request);

	return memcpy(copy, record, record->header.size);
}

/*
 * "left" runs 10 times and "right" 30 times, and the two have the same program. Variants: "gone"
 * has no "right"; in "failed" each of its requests faults; "wide" ran on a 64x64 array; in "rebuilt"
 * the second model is another program that is also called "left".
 */
static void twins(void)
{
	struct forge_model models[] = { { 1, 0x11, "left", 3 }, { 2, 0x11, "right", 3 } };

	if (is("rebuilt"))
		models[1] = (struct forge_model){ 2, 0x22, "left", 3 };
	forge_model(writer, &models[0]);
	forge_model(writer, &models[1]);
	for (int i = 0; i < (is("gone") ? 10 : 40); i++) {
		struct forge_request request = make(&models[i >= 10], 100, 100 * i + 20,
						    100 * i + 70);
		struct drm_npu_request_record *record = copy_record(&request);

		if (i >= 10 && is("failed")) {
			record->result.status = DRM_NPU_STATUS_FAULT;
			record->result.counters.v[NPU_COUNTER_ERRORS] = 1;
		}
		if (is("wide"))
			record->target.mac_rows = record->target.mac_cols = 64;
		npu_capture_write(writer, &record->header);
	}
}

/*
 * A request of "app" runs 41 times for 40 us, from 100 N + 100. In each pause, two of "rival" run
 * from 41 to 69 and from 71 to 99 us after that. The variant "alone" does not record those.
 */
static void preempted(void)
{
	struct forge_request victim = make(&net, 100, 100, 4140);
	struct drm_npu_request_record *record;
	struct drm_npu_run *runs;

	forge_model(writer, &net);
	for (int i = 0; i < 80 && !is("alone"); i++) {
		uint64_t start = 100 * (i / 2) + (i % 2 ? 171 : 141);
		struct forge_request request = make(&net, 200, start, start + 28);

		forge_request(writer, &request);
	}
	victim.busy_ns = 41 * 40000ULL;
	record = copy_record(&victim);
	record->flags |= DRM_NPU_RECORD_RUNS_MERGED;
	record->result.counters.v[NPU_COUNTER_PREEMPTIONS] = 40;
	record->runs = (struct drm_npu_span){ record->header.size, DRM_NPU_MAX_RUNS,
					      sizeof(*runs) };
	record->header.size += DRM_NPU_MAX_RUNS * sizeof(*runs);
	runs = (void *)((char *)record + record->runs.offset);
	for (int i = 0; i < DRM_NPU_MAX_RUNS; i++)
		runs[i] = (struct drm_npu_run){ at(100 * i + 100), at(100 * i + 140) };
	runs[DRM_NPU_MAX_RUNS - 1].end_ns = record->result.end_ns;
	npu_capture_write(writer, &record->header);
}

/* One call at 10 submits four requests, which are queued at 12, 14, 16 and 18. */
static void batch(void)
{
	forge_model(writer, &net);
	for (int i = 0; i < 4; i++) {
		struct forge_request request = make(&net, 100, 50 * i + 20, 50 * i + 70);
		struct drm_npu_request_record *record = copy_record(&request);

		record->result.submit_ns = at(10);
		record->result.queued_ns = at(12 + 2 * i);
		npu_capture_write(writer, &record->header);
	}
}

/*
 * Every 10 ms from 0, "app" submits a request that waits until 5000 and runs for 400 us. The device's
 * totals, read every 100 ms, say that it never rests. Variants: in "idle" it runs nothing else; in
 * "late" likewise, but the totals are read during a request and gain it only at its end.
 */
static void others(void)
{
	uint64_t offset = is("late") ? 5200 : 0;

	forge_model(writer, &net);
	for (uint64_t n = 0; n <= 200; n++) {
		struct forge_request request = make(&net, 100, 10000 * n + 5000, 10000 * n + 5400);

		if (n % 10 == 0)
			forge_source(writer, 0, DRM_NPU_TIME_DEVICE,
				     at(10000 * n + (n % 20 ? offset : 0)), n,
				     1000 * n * (*variant ? 400 : 10000));
		request.submit_ns = at(10000 * n);
		if (n < 200)
			forge_request(writer, &request);
	}
}

static void annotate(int kind, uint64_t us, uint64_t id, const char *text)
{
	struct drm_npu_annotation_record record = {
		.kind = kind,
		.time_ns = at(us),
		.id = id,
		.who = { .pid = 100, .tid = 100, .comm = "app" },
	};

	forge_annotation(writer, record, text);
}

/*
 * In each of 20 ms, from 0 to 900 us, "app" is in the range "frame" and has accel1 run a job from
 * 100 to 400. Variants: in "slower" that ends at 430; "mixed" adds a request of "net" on accel0 from
 * 500 to 550; "mixed-slower" does both.
 */
static void followed(void)
{
	uint64_t length = strstr(variant, "slower") ? 330 : 300;
	bool mixed = strstr(variant, "mixed");

	forge_model(writer, &net);
	forge_source(writer, 0, DRM_NPU_TIME_DEVICE, at(0), 0, 0);
	forge_source(writer, 1, DRM_NPU_TIME_JOB, at(0), 0, 0);
	for (int n = 0; n < 20; n++) {
		struct forge_request ours = make(&net, 200, 1000 * n + 500, 1000 * n + 550);
		struct forge_request job = make(NULL, 100, 1000 * n + 100, 1000 * n + 100 + length);

		job.device = 1;
		/* The first request has cycles, so the need for time shows only later. */
		if (mixed)
			forge_request(writer, &ours);
		annotate(DRM_NPU_ANNOTATION_BEGIN, 1000 * n, n + 1, "frame");
		forge_request(writer, &job);
		annotate(DRM_NPU_ANNOTATION_END, 1000 * n + 900, n + 1, NULL);
	}
	forge_source(writer, 0, DRM_NPU_TIME_DEVICE, at(LENGTH_US), 20 * mixed,
		     20 * 50000ULL * mixed);
	forge_source(writer, 1, DRM_NPU_TIME_JOB, at(LENGTH_US), 20, 20 * length * 1000);
}

/*
 * In each of 10 ms, renderD128 has a job of "app" in flight from 100 to 900, and one of "rival" from
 * 100 to 500. They are charged 600 and 200 us.
 */
static void occupancy(void)
{
	forge_source(writer, DRM_NPU_FIRST_OTHER_INDEX, DRM_NPU_TIME_OCCUPANCY, at(0), 0, 0);
	for (int n = 0; n < 20; n++) {
		uint64_t start = 1000 * (n / 2) + 100;
		struct forge_request job = make(NULL, n % 2 ? 100 : 200, start,
						start + (n % 2 ? 800 : 400));

		job.device = DRM_NPU_FIRST_OTHER_INDEX;
		job.busy_ns = n % 2 ? 600000 : 200000;
		forge_request(writer, &job);
	}
	forge_source(writer, DRM_NPU_FIRST_OTHER_INDEX, DRM_NPU_TIME_OCCUPANCY, at(LENGTH_US), 20,
		     10 * 800000ULL);
}

/* As many processes as the variant says run a model of 64 layers and 211,840 cycles once. */
static void crowd(void)
{
	struct forge_model model = { 1, 0x11, "net", FORGE_MAX_LAYERS };
	uint32_t count = strtoul(variant, NULL, 10);

	forge_model(writer, &model);
	for (uint32_t i = 1; i <= count; i++) {
		struct forge_request request = make(&model, 1000 + i, 10 * i, 10 * i + 5);

		forge_request(writer, &request);
	}
}

static const struct scene {
	const char *name;
	void (*write)(void);
} scenes[] = {
	{ "twins", twins },	  { "preempted", preempted },
	{ "batch", batch },	  { "others", others },
	{ "followed", followed }, { "occupancy", occupancy },
	{ "crowd", crowd },	  {},
};

int main(int argc, char **argv)
{
	NPU_OPTS(npu_capture_opts, opts, .start_ns = START_NS, .description = "scene");
	const struct scene *scene = scenes;
	int err;

	while (argc > 2 && scene->name && strcmp(scene->name, argv[2]) != 0)
		scene++;
	if (argc <= 2 || !scene->name)
		return 2;
	if (argc > 3)
		variant = argv[3];
	opts.filtered = scene->write == others;
	err = npu_capture_create(argv[1], &opts, &writer);
	if (!err) {
		scene->write();
		err = npu_capture_finish(writer, at(LENGTH_US));
		npu_capture_writer_free(writer);
	}
	if (err)
		fprintf(stderr, "forge_scene: %s\n", npu_last_error());
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}
