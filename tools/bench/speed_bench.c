// SPDX-License-Identifier: MIT
/*
 * The device's time on the host against TensorFlow Lite's.
 * Usage: speed_bench PYTHON MODEL... [-- MODEL...]
 *
 * PYTHON has TensorFlow, or is empty. The models before "--" also get a mean of their own.
 *
 * The device is the whole simulator on one thread, with counters and task
 * records. Every contender runs on the same processor, in turns, and is timed by
 * its thread's CPU clock, so that other load on the machine falls on all alike.
 */
#include <err.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"
#include "simulation.h"
#include "util.h"

#define PEER_SCRIPT "tools/bench/tflite_peer.py"

#define ROUNDS	     15
#define TURN_SECONDS 0.005

/* The device with the best kernels of this host, and with AVX2 if those are better still. */
enum contender {
	DEVICE,
	DEVICE_AVX2,
	OPTIMISED,
	XNNPACK,
	NR_CONTENDERS
};

static const char *const names[] = { "device", "device on AVX2", "optimised", "XNNPACK" };

static const struct {
	enum contender ours;
	enum contender theirs;
	const char *each_target;
	const char *mean_target;
} ratios[] = {
	{ DEVICE, OPTIMISED, NULL, "<=1" },
	{ DEVICE, XNNPACK, "<=1.5", "<=0.8" },
	{ DEVICE_AVX2, OPTIMISED, NULL, "<=1" },
};

struct bench {
	bool present[NR_CONTENDERS];
	int peer;
	FILE *answers;
	double log_sums[ARRAY_SIZE(ratios)][ROUNDS];
	int nr_models;
	struct simulation device;
};

static void stay_on_this_processor(void)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(sched_getcpu(), &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		err(1, "sched_setaffinity");
}

static void start_peer(struct bench *b, const char *python)
{
	int ends[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		err(1, "socketpair");
	pid = fork();
	if (pid < 0)
		err(1, "fork");
	if (!pid) {
		dup2(ends[1], STDIN_FILENO);
		dup2(ends[1], STDOUT_FILENO);
		execl(python, python, "-B", PEER_SCRIPT, NULL);
		err(1, "%s", python);
	}
	close(ends[1]);
	b->peer = ends[0];
	b->answers = fdopen(b->peer, "r");
	if (!b->answers)
		err(1, "fdopen");
}

static double peer_answer(struct bench *b)
{
	char line[64];

	if (!fgets(line, sizeof(line), b->answers))
		errx(1, PEER_SCRIPT " failed");
	return strtod(line, NULL);
}

/* The seconds for one inference, over @count of them that follow one to warm the caches. */
static double take_turn(struct bench *b, enum contender who, int count)
{
	double start;

	if (who >= OPTIMISED) {
		dprintf(b->peer, "run %s %d\n", names[who], count);
		return peer_answer(b);
	}
	npu_sim_use(b->device.sim, who == DEVICE ? npu_kernels_best() : NPU_KERNELS_AVX2);
	simulation_run(&b->device);
	start = bench_seconds(CLOCK_THREAD_CPUTIME_ID);
	for (int i = 0; i < count; i++)
		simulation_run(&b->device);
	return (bench_seconds(CLOCK_THREAD_CPUTIME_ID) - start) / count;
}

static bool has_ratio(const struct bench *b, size_t i)
{
	return b->present[ratios[i].ours] && b->present[ratios[i].theirs];
}

static void report_ratio(size_t i, const char *subject, double value, const char *target)
{
	bench_sample(value, "x", target, "%s: %s / %s", subject, names[ratios[i].ours],
		     names[ratios[i].theirs]);
}

static void measure_model(struct bench *b)
{
	const char *name = npu_model_name(b->device.model);
	int count = (int)ceil(TURN_SECONDS / fmax(take_turn(b, DEVICE, 1), 1e-6));

	for (int round = 0; round < ROUNDS; round++) {
		double seconds[NR_CONTENDERS];

		for (int who = 0; who < NR_CONTENDERS; who++)
			seconds[who] = b->present[who] ? take_turn(b, who, count) : NAN;
		bench_sample(1e3 * seconds[DEVICE], "ms", NULL, "%s: device", name);
		for (size_t i = 0; i < ARRAY_SIZE(ratios); i++) {
			double ratio = seconds[ratios[i].ours] / seconds[ratios[i].theirs];

			b->log_sums[i][round] += log(ratio);
			if (has_ratio(b, i))
				report_ratio(i, name, ratio, ratios[i].each_target);
		}
	}
	b->nr_models++;
}

static void report_means(const struct bench *b)
{
	char subject[64];

	snprintf(subject, sizeof(subject), "geometric mean of %d", b->nr_models);
	for (size_t i = 0; i < ARRAY_SIZE(ratios); i++)
		for (int round = 0; has_ratio(b, i) && round < ROUNDS; round++)
			report_ratio(i, subject, exp(b->log_sums[i][round] / b->nr_models),
				     ratios[i].mean_target);
}

int main(int argc, char **argv)
{
	static struct bench b;

	stay_on_this_processor();
	b.present[DEVICE] = true;
	b.present[DEVICE_AVX2] = npu_kernels_best() > NPU_KERNELS_AVX2;
	b.present[OPTIMISED] = b.present[XNNPACK] = argc > 1 && *argv[1];
	if (b.present[OPTIMISED])
		start_peer(&b, argv[1]);
	else
		bench_skip("device / TensorFlow Lite", "make test-tflite installs TensorFlow");
	printf("the device uses its %s kernels\n", npu_kernels_name(npu_kernels_best()));

	for (int i = 2; i < argc; i++) {
		if (!strcmp(argv[i], "--")) {
			report_means(&b);
			continue;
		}
		simulation_open(&b.device, argv[i], NULL);
		if (b.answers) {
			dprintf(b.peer, "open %s\n", argv[i]);
			peer_answer(&b);
		}
		measure_model(&b);
		simulation_close(&b.device);
	}
	report_means(&b);
	if (b.answers) {
		fclose(b.answers);
		wait(NULL);
	}
	return 0;
}
