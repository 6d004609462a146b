// SPDX-License-Identifier: GPL-2.0-only
/*
 * ethosu's jobs here repeat one pointwise convolution. Each asks the fixture to add what it cost to
 * the start of its output buffer, so the figures are this program's alone.
 */
#include <endian.h>
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <drm/ethosu_accel.h>

#include "../ethosu_fixture.h"
#include "load.h"

#define WIDTH	     10
#define HEIGHT	     5
#define CHANNELS     160
#define MAP_BYTES    (WIDTH * HEIGHT * CHANNELS)
#define WEIGHT_BYTES (CHANNELS * CHANNELS)
#define SCALE_BYTES  (CHANNELS * 10)
#define CONV_NS	     (MAP_BYTES * CHANNELS / ETHOSU_MACS_PER_CYCLE * ETHOSU_NS_PER_CYCLE)
#define TOTALS_BYTES 64

enum {
	REGION_INPUT,
	REGION_OUTPUT
};

#define SET(name, value)      (ETHOSU_SET_##name | (value) << 16)
#define SET_WIDE(name, value) ETHOSU_SET_##name, (value)

static const uint32_t settings[] = {
	SET(IFM_REGION, REGION_INPUT),
	SET_WIDE(IFM_BASE0, 0),
	SET(IFM_WIDTH0_M1, WIDTH - 1),
	SET(IFM_HEIGHT0_M1, HEIGHT - 1),
	SET(IFM_DEPTH_M1, CHANNELS - 1),
	SET_WIDE(IFM_STRIDE_X, CHANNELS),
	SET_WIDE(IFM_STRIDE_Y, (WIDTH * CHANNELS)),
	SET(IFM_PRECISION, 0),
	SET(IFM_PAD_TOP, 0),
	SET(IFM_PAD_LEFT, 0),
	SET(IFM_PAD_RIGHT, 0),
	SET(IFM_PAD_BOTTOM, 0),

	SET(KERNEL_WIDTH_M1, 0),
	SET(KERNEL_HEIGHT_M1, 0),
	SET(KERNEL_STRIDE, 0),
	SET(WEIGHT_REGION, REGION_INPUT),
	SET_WIDE(WEIGHT_BASE, MAP_BYTES),
	SET_WIDE(WEIGHT_LENGTH, WEIGHT_BYTES),
	SET(SCALE_REGION, REGION_INPUT),
	SET_WIDE(SCALE_BASE, MAP_BYTES + WEIGHT_BYTES),
	SET_WIDE(SCALE_LENGTH, SCALE_BYTES),

	SET(OFM_REGION, REGION_OUTPUT),
	SET_WIDE(OFM_BASE0, TOTALS_BYTES),
	SET(OFM_WIDTH_M1, WIDTH - 1),
	SET(OFM_WIDTH0_M1, WIDTH - 1),
	SET(OFM_HEIGHT_M1, HEIGHT - 1),
	SET(OFM_HEIGHT0_M1, HEIGHT - 1),
	SET(OFM_DEPTH_M1, CHANNELS - 1),
	SET_WIDE(OFM_STRIDE_X, CHANNELS),
	SET_WIDE(OFM_STRIDE_Y, (WIDTH * CHANNELS)),
	SET(OFM_PRECISION, 0),
};

static uint32_t streams[NR_JOB_KINDS], input, outputs[MAX_DEPTH], perfmon;

static uint32_t create_buffer(const struct load *load, uint64_t size)
{
	struct drm_ethosu_bo_create create = { .size = size };

	CALL(load, DRM_IOCTL_ETHOSU_BO_CREATE, &create);
	return create.handle;
}

/* @last is the command between the convolutions and STOP. */
static uint32_t create_stream(const struct load *load, uint32_t last)
{
	uint64_t nr_convs = (load->length * NS_PER_US + CONV_NS - 1) / CONV_NS;
	size_t count = sizeof(settings) / sizeof(*settings);
	uint32_t *words = allocate(count + nr_convs + 2, sizeof(*words));
	struct drm_ethosu_cmdstream_bo_create create = { .data = (uintptr_t)words };

	memcpy(words, settings, sizeof(settings));
	while (nr_convs--)
		words[count++] = ETHOSU_OP_CONV;
	words[count++] = last;
	words[count++] = ETHOSU_OP_STOP;
	create.size = count * sizeof(*words);
	CALL(load, DRM_IOCTL_ETHOSU_CMDSTREAM_BO_CREATE, &create);
	free(words);
	return create.handle;
}

static void ethosu_prepare(const struct load *load)
{
	streams[JOB_NORMAL] = create_stream(load, ETHOSU_FIXTURE_REPORT | REGION_OUTPUT << 16);
	streams[JOB_FAULT] = create_stream(load, ETHOSU_FIXTURE_INVALID);
	streams[JOB_HANG] = create_stream(load, ETHOSU_FIXTURE_HANG);
	input = create_buffer(load, MAP_BYTES + WEIGHT_BYTES + SCALE_BYTES);
	for (unsigned int slot = 0; slot < load->depth; slot++)
		outputs[slot] = create_buffer(load, TOTALS_BYTES + MAP_BYTES);

	if (load->nr_perfmon_events) {
		struct drm_ethosu_perfmon_create create = { .ncounters = load->nr_perfmon_events };

		memcpy(create.counters, load->perfmon_events, sizeof(load->perfmon_events));
		CALL(load, DRM_IOCTL_ETHOSU_PERFMON_CREATE, &create);
		perfmon = create.id;
	}
}

static void ethosu_submit(const struct load *load, unsigned int slot, enum job_kind kind)
{
	struct drm_ethosu_job job = {
		.cmd_bo = streams[kind],
		.region_bo_handles = { [REGION_INPUT] = input, [REGION_OUTPUT] = outputs[slot] },
	};
	struct drm_ethosu_submit submit = {
		.jobs = (uintptr_t)&job,
		.job_count = 1,
		.perfmon_id = perfmon,
	};

	CALL(load, DRM_IOCTL_ETHOSU_SUBMIT, &submit);
}

static void ethosu_wait(const struct load *load, unsigned int slot)
{
	struct drm_ethosu_bo_wait wait = {
		.handle = outputs[slot],
		.timeout_ns = (int64_t)(now_ns() + WAIT_NS),
	};

	CALL(load, DRM_IOCTL_ETHOSU_BO_WAIT, &wait);
}

static void add_totals(const struct load *load, uint32_t buffer, uint64_t *totals)
{
	struct drm_ethosu_bo_mmap_offset map = { .handle = buffer };
	uint64_t *sums;

	CALL(load, DRM_IOCTL_ETHOSU_BO_MMAP_OFFSET, &map);
	sums = mmap(NULL, TOTALS_BYTES, PROT_READ, MAP_SHARED, load->fd, (off_t)map.offset);
	if (sums == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	for (int i = 0; i < ETHOSU_NR_TOTALS; i++)
		totals[i] += le64toh(sums[i]);
	munmap(sums, TOTALS_BYTES);
}

static void ethosu_report(const struct load *load)
{
	uint64_t totals[ETHOSU_NR_TOTALS] = {}, values[DRM_ETHOSU_MAX_PERF_COUNTERS] = {};
	struct drm_ethosu_perfmon_get_values get = {
		.id = perfmon,
		.values_ptr = (uintptr_t)values,
	};

	/* This comes first: the device forgets its counters when it suspends, soon after a job. */
	if (perfmon)
		CALL(load, DRM_IOCTL_ETHOSU_PERFMON_GET_VALUES, &get);
	for (unsigned int slot = 0; slot < load->depth; slot++)
		add_totals(load, outputs[slot], totals);

	printf("\"busy_ns\": %" PRIu64, totals[ETHOSU_TOTAL_BUSY_NS]);
	if (load->counters)
		printf(", \"busy_cycles\": %" PRIu64 ", \"dram_read_bytes\": %" PRIu64
		       ", \"dram_write_bytes\": %" PRIu64,
		       totals[ETHOSU_TOTAL_BUSY_CYCLES], totals[ETHOSU_TOTAL_DRAM_READ_BYTES],
		       totals[ETHOSU_TOTAL_DRAM_WRITE_BYTES]);
	for (unsigned int i = 0; i < load->nr_perfmon_events; i++)
		printf("%s%" PRIu64, i ? ", " : ", \"perfmon\": [", values[i]);
	if (perfmon)
		putchar(']');
}

const struct driver ethosu_driver = {
	.name = "ethosu",
	.nodes = "/dev/accel/accel*",
	.kinds = 1 << JOB_FAULT | 1 << JOB_HANG,
	.has_counters = true,
	.prepare = ethosu_prepare,
	.submit = ethosu_submit,
	.wait = ethosu_wait,
	.report = ethosu_report,
};
