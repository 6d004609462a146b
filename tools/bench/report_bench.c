// SPDX-License-Identifier: MIT
/*
 * npu report over large captures: its time and peak memory, and how both grow.
 *
 * In a "repeated" capture the runs of a model have the same task records, as on a real device, and
 * the file holds them once. In a "distinct" one no two requests have the same.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"
#include "forge_log.h"

#define NPU	  "build/bin/npu"
#define TASKS	  10000000
#define LAYERS	  20
#define PROCESSES 8
#define REPEATS	  3

struct cost {
	double seconds;
	double megabytes;
};

static void die(const char *why)
{
	fprintf(stderr, "report_bench: %s\n", why);
	exit(EXIT_FAILURE);
}

static void add_frame(struct npu_capture_writer *writer, const struct forge_model *model,
		      uint64_t id)
{
	uint64_t start = id * 200000, jitter = id * 2654435761U % 50000;
	struct forge_request request = {
		.model = model,
		.who = { .pid = 1 + id % PROCESSES, .tid = 1 + id % PROCESSES, .comm = "app" },
		.id = id,
		.range = id,
		.submit_ns = start,
		.runs = { { start + 5000 + jitter / 7, start + 100000 + jitter } },
	};
	struct drm_npu_annotation_record range = {
		.kind = DRM_NPU_ANNOTATION_BEGIN,
		.time_ns = start,
		.id = id,
		.who = request.who,
	};

	forge_annotation(writer, range, "frame");
	forge_request(writer, &request);
	range.kind = DRM_NPU_ANNOTATION_END;
	range.time_ns = request.runs[0].end_ns + 9000;
	forge_annotation(writer, range, NULL);
}

static void write_capture(const char *path, uint64_t tasks, bool distinct)
{
	NPU_OPTS(npu_capture_opts, opts, .overwrite = true, .start_ns = 1);
	struct forge_model model = { 1, 1, "net", LAYERS };
	struct npu_capture_writer *writer;

	if (npu_capture_create(path, &opts, &writer))
		die(npu_last_error());
	forge_model(writer, &model);
	for (uint64_t id = 1; (id - 1) * LAYERS * FORGE_TASKS_PER_LAYER < tasks; id++) {
		model.extra_cycles = distinct ? id : 0;
		add_frame(writer, &model, id);
	}
	if (npu_capture_finish(writer, 0))
		die(npu_last_error());
	npu_capture_writer_free(writer);
}

static void wait_for(pid_t child, struct rusage *usage)
{
	int status;

	if (child < 0 || wait4(child, &status, 0, usage) < 0 || status)
		die("a child failed");
}

/* In a child, since a program's peak memory starts from that of the process that runs it. */
static void make_capture(const char *path, uint64_t tasks, bool distinct)
{
	pid_t child = fork();

	if (!child) {
		write_capture(path, tasks, distinct);
		_exit(EXIT_SUCCESS);
	}
	wait_for(child, NULL);
}

static struct cost report(const char *path, const char *option)
{
	double start = bench_seconds(CLOCK_MONOTONIC);
	pid_t child = fork();
	struct rusage usage;

	if (!child) {
		if (freopen("/dev/null", "w", stdout))
			execl(NPU, NPU, "report", path, option, "--format=json", NULL);
		_exit(127);
	}
	wait_for(child, &usage);
	return (struct cost){ bench_seconds(CLOCK_MONOTONIC) - start,
			      (double)usage.ru_maxrss * 1024 / 1e6 };
}

static void measure(const char *path, const char *kind, const char *option)
{
	struct cost cost = report(path, option);

	bench_sample(cost.seconds, "s", "<5", "report %s, 10M %s tasks: time", option, kind);
	bench_sample(cost.megabytes, "MB", "<200", "report %s, 10M %s tasks: memory", option, kind);
}

static void measure_growth(const char *small, const char *large, const char *what)
{
	struct cost before = report(small, "--by=layer"), after = report(large, "--by=layer");

	bench_sample(after.seconds / before.seconds, "x", "<=12", "report --by=layer, %s: time",
		     what);
	bench_sample(after.megabytes / before.megabytes, "x", "<=1.1",
		     "report --by=layer, %s: memory", what);
}

int main(void)
{
	const char *paths[] = { "build/bench-0.cap", "build/bench-1.cap", "build/bench-2.cap",
				"build/bench-3.cap" };

	/* Or a child would print the samples that it finds in the buffer again. */
	setvbuf(stdout, NULL, _IOLBF, 0);
	make_capture(paths[0], TASKS, false);
	make_capture(paths[1], 10 * TASKS, false);
	make_capture(paths[2], TASKS / 10, true);
	make_capture(paths[3], TASKS, true);
	for (int i = 0; i < REPEATS; i++) {
		measure(paths[0], "repeated", "--by=layer");
		measure(paths[0], "repeated", "--by=request");
		measure(paths[3], "distinct", "--by=layer");
		measure_growth(paths[0], paths[1], "100M over 10M repeated");
		measure_growth(paths[2], paths[3], "10M over 1M distinct");
	}
	for (size_t i = 0; i < sizeof(paths) / sizeof(paths[0]); i++)
		unlink(paths[i]);
	return EXIT_SUCCESS;
}
