// SPDX-License-Identifier: MIT
/*
 * The application that overhead_bench.sh profiles. Usage: overhead_bench MODEL SECONDS [tasks]
 *
 * Runs one request at a time, and prints the nanoseconds that each took and those in which the
 * CPU was not idle. Under -icount the second is the instructions of every process and the kernel.
 * First the log is filled with records like those to come, which have task records if "tasks" says
 * so. Then a warm-up follows, so that a collector that works in batches is as far behind at the
 * start as at the end.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <npu/log.h>

#include "bench.h"
#include "loaded.h"
#include "raw.h"

/* Of the first CPU, which is the only one. */
static uint64_t idle_ns(void)
{
	static const char *const keys[] = { ".idle_sleeptime", ".iowait_sleeptime" };
	static char text[1 << 14];
	uint64_t sum = 0;

	raw_read_file(text, sizeof(text), "/proc/timer_list");
	for (size_t i = 0; i < sizeof(keys) / sizeof(*keys); i++) {
		const char *line = strstr(text, keys[i]);

		if (!line)
			errx(1, "/proc/timer_list lacks %s", keys[i]);
		sum += strtoull(strchr(line, ':') + 1, NULL, 10);
	}
	return sum;
}

static unsigned int run_for(struct npu_request *request, uint64_t ns)
{
	unsigned int count = 0;
	uint64_t end_ns = npu_now_ns() + ns;

	do {
		bench_check(npu_request_run(request));
		count++;
	} while (npu_request_result(request)->end_ns < end_ns);
	return count;
}

static bool log_is_full(struct npu_log *log)
{
	struct drm_npu_reader_status status;

	bench_check(npu_log_status(log, &status));
	return status.log_used > status.log_size - status.log_size / 128;
}

/* Without @request, it fills up with empty ones, which take as much room as any without tasks. */
static void fill_log(struct npu_request *request)
{
	NPU_OPTS(npu_log_opts, opts, .flags = DRM_NPU_LOG_STOPPED);
	int fd = raw_open(0);
	uint64_t empty = raw_model_empty(fd);
	struct npu_log *log;

	bench_check(npu_log_open(NULL, &opts, &log));
	while (!log_is_full(log)) {
		struct drm_npu_request args = raw_request(empty);
		struct drm_npu_result result;

		if (request)
			bench_check(npu_request_run(request));
		else if (raw_submit_many(fd, &args, 1) != 1 ||
			 raw_wait_many(fd, 0, UINT64_MAX, &result, 1) != 1)
			errx(1, "an empty request failed");
	}
	npu_log_close(log);
	close(fd);
}

int main(int argc, char **argv)
{
	uint64_t window_ns, start_ns, idle, elapsed;
	struct loaded loaded = {};
	struct npu_model *model;
	double count;

	if (argc < 3)
		errx(2, "usage: overhead_bench MODEL SECONDS [tasks]");
	window_ns = strtod(argv[2], NULL) * RAW_SECOND;
	bench_check(npu_model_open(argv[1], NULL, &model));
	bench_check(loaded_adopt(&loaded, NPU_DEVICE_ANY, model));
	fill_log(argc > 3 ? loaded.request : NULL);
	run_for(loaded.request, window_ns / 2);

	idle = idle_ns();
	start_ns = npu_now_ns();
	count = run_for(loaded.request, window_ns);
	elapsed = npu_now_ns() - start_ns;
	idle = idle_ns() - idle;

	printf("per request: %.1f %.1f\n", elapsed / count, (elapsed - idle) / count);
	loaded_close(&loaded);
	return 0;
}
