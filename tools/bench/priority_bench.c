// SPDX-License-Identifier: MIT
/*
 * How long a high-priority request waits for a device that a low-priority stream keeps full.
 * Usage, in a guest with --icount: priority_bench URGENT_MODEL STREAM_MODEL...
 *
 * The wait is the request's queue_ns, so the driver's way to the doorbell is part of it. The bound
 * is the stream's longest task, for the tasks in flight, and one save of its state.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include <npu/runtime.h>

#include "bench.h"
#include "model.h"
#include "npu_timing.h"
#include "raw.h"

#define NR_SAMPLES 200
#define DEPTH	   16

struct client {
	struct npu_device *device;
	struct npu_model *model;
	struct npu_program *program;
	struct npu_request *requests[DEPTH];
};

static void check(int ret)
{
	if (ret < 0)
		errx(1, "%s", npu_last_error());
}

static void client_open(struct client *client, const char *path, enum npu_priority priority)
{
	check(npu_device_open(0, NULL, &client->device));
	check(npu_model_open(path, NULL, &client->model));
	check(npu_program_load(client->device, client->model, &client->program));
	for (int i = 0; i < DEPTH; i++) {
		check(npu_request_create(client->program, &client->requests[i]));
		check(npu_request_set_priority(client->requests[i], priority));
	}
}

static void client_close(struct client *client)
{
	for (int i = 0; i < DEPTH; i++)
		npu_request_destroy(client->requests[i]);
	npu_program_unload(client->program);
	npu_model_close(client->model);
	npu_device_close(client->device);
}

static const struct drm_npu_result *run_one(struct client *client)
{
	check(npu_request_run(client->requests[0]));
	return npu_request_result(client->requests[0]);
}

static double bound_us(const struct npu_model *model)
{
	struct npu_task_cost cost;
	uint64_t cycles = 0;

	for (uint32_t i = 0; i < model->nr_tasks; i++) {
		npu_task_cost(&model->tasks[i], &model->target, &cost);
		cycles = MAX(cycles, cost.cycles);
	}
	cycles += npu_dma_cycles(&model->target, NPU_HW_CONTEXT_SIZE + model->sram_bytes, 1);
	return (double)cycles / model->target.clock_mhz;
}

/* The stream is filled anew each time: one emulated CPU cannot keep up with a small model. */
static double wait_us(struct client *urgent, struct client *stream, uint64_t delay_ns)
{
	const struct drm_npu_result *result;

	check(npu_request_submit_batch(stream->requests, DEPTH));
	raw_sleep(delay_ns);
	result = run_one(urgent);
	for (int i = 0; i < DEPTH; i++)
		check(npu_request_wait(stream->requests[i], NPU_FOREVER));
	if (npu_request_result(stream->requests[DEPTH - 1])->end_ns < result->end_ns)
		errx(1, "the stream ran dry");
	return (double)RAW_COUNTER(*result, QUEUE_NS) / RAW_US;
}

static void measure(struct client *urgent, const char *path)
{
	unsigned short seed[3] = { 1, 2, 3 };
	double waits[NR_SAMPLES], worst = 0, bound;
	struct client stream;
	uint64_t period_ns;
	char name[256];

	client_open(&stream, path, NPU_PRIORITY_LOW);
	snprintf(name, sizeof(name), "%s behind %s", npu_model_name(urgent->model),
		 npu_model_name(stream.model));
	bound = bound_us(stream.model);
	period_ns = RAW_COUNTER(*run_one(&stream), BUSY_NS);

	/* Arrive anywhere in one of the stream's requests. */
	for (int i = 0; i < NR_SAMPLES; i++)
		waits[i] = wait_us(urgent, &stream, period_ns + nrand48(seed) % period_ns);

	/* Only now, since output keeps the CPU busy for a while. */
	for (int i = 0; i < NR_SAMPLES; i++) {
		bench_sample(waits[i], "us", NULL, "%s: wait", name);
		worst = MAX(worst, waits[i]);
	}
	bench_sample(worst, "us", NULL, "%s: worst wait", name);
	bench_sample(bound, "us", NULL, "%s: longest task + save", name);
	bench_sample(worst / bound, "x", "<=1", "%s: worst wait / (longest task + save)", name);
	client_close(&stream);
}

int main(int argc, char **argv)
{
	struct client urgent;

	if (argc < 3)
		errx(2, "usage: priority_bench URGENT_MODEL STREAM_MODEL...");

	client_open(&urgent, argv[1], NPU_PRIORITY_HIGH);
	run_one(&urgent);
	for (int i = 0; i < NR_SAMPLES; i++)
		bench_sample((double)RAW_COUNTER(*run_one(&urgent), QUEUE_NS) / RAW_US, "us", NULL,
			     "%s on an idle device: wait", npu_model_name(urgent.model));
	for (int i = 2; i < argc; i++)
		measure(&urgent, argv[i]);
	client_close(&urgent);
	return 0;
}
