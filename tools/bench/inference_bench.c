// SPDX-License-Identifier: MIT
/*
 * How long an inference takes in the guest, and how much of that is the device's arithmetic.
 *
 * Usage: inference_bench MODEL           prints the seconds that the arithmetic takes on this CPU
 *        inference_bench MODEL SECONDS   in the guest, with that figure from the host
 */
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench.h"
#include "loaded.h"
#include "model_case.h"
#include "raw.h"
#include "simulation.h"

#define ROUNDS	     9
#define TURN_SECONDS 0.5

static double now(void)
{
	return bench_seconds(CLOCK_MONOTONIC);
}

/* The fastest of the runs that fit in a turn, after one to warm up. */
static double arithmetic_seconds(const char *path)
{
	static struct simulation s;
	double least = INFINITY, end;

	simulation_open(&s, path, NULL);
	simulation_run(&s);
	end = now() + TURN_SECONDS;
	do {
		double start = now();

		simulation_run(&s);
		least = fmin(least, now() - start);
	} while (now() < end);
	simulation_close(&s);
	return least;
}

static void measure(const char *path, double arithmetic)
{
	double on_cpu = arithmetic_seconds(path);
	struct loaded loaded = {};
	struct npu_model *model;
	void *inputs, *outputs;
	const char *name;

	bench_check(npu_model_open(path, NULL, &model));
	bench_check(loaded_adopt(&loaded, NPU_DEVICE_ANY, model));
	name = npu_model_name(model);
	inputs = calloc(1, model_input_bytes(model));
	outputs = calloc(1, model_output_bytes(model));
	if (!inputs || !outputs)
		err(1, "calloc");
	bench_check(loaded_run(&loaded, inputs, outputs));

	for (int round = 0; round < ROUNDS; round++) {
		double start = now(), busy = 0, each;
		int count = 0;

		for (; now() < start + TURN_SECONDS; count++) {
			bench_check(loaded_run(&loaded, inputs, outputs));
			busy += 1e-9 * RAW_COUNTER(*npu_request_result(loaded.request), BUSY_NS);
		}
		each = (now() - start) / count;
		bench_sample(1e3 * each, "ms", NULL, "%s: end to end", name);
		bench_sample(100 * busy / count / each, "%", NULL, "%s: on the device", name);
		bench_sample(100 * arithmetic / each, "%", NULL, "%s: in its arithmetic", name);
		bench_sample(on_cpu / each, "x", NULL, "%s: the guest's CPU / end to end", name);
	}
	free(inputs);
	free(outputs);
	loaded_close(&loaded);
}

int main(int argc, char **argv)
{
	if (argc == 2)
		printf("%.9f\n", arithmetic_seconds(argv[1]));
	else if (argc == 3)
		measure(argv[1], strtod(argv[2], NULL));
	else
		errx(2, "usage: inference_bench MODEL [SECONDS]");
	return 0;
}
