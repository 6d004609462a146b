/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Records of the profile log, made up without a driver and written to a capture.
 *
 * Layer N of a forged model has three tasks, and M = 100 * (N + 1) cycles on the MAC array:
 *
 *	DMA	cycles 0 to 100, 1600 bytes read; owns 40 cycles
 *	MAC	cycles 40 to 40 + M, 512 MACs a cycle
 *	vector	cycles 30 + M to 60 + M; owns 20 cycles
 *
 * So it costs M + 60 cycles, and its MAC task overlaps 60 of DMA and 10 of the vector engine.
 */
#ifndef FORGE_LOG_H
#define FORGE_LOG_H

#include <npu/capture.h>

#define FORGE_TASKS_PER_LAYER 3
#define FORGE_MAX_LAYERS      64

#define FORGE_JOB_COUNTERS                                                              \
	(NPU_COUNTER_BIT(NPU_COUNTER_REQUESTS) | NPU_COUNTER_BIT(NPU_COUNTER_BUSY_NS) | \
	 NPU_COUNTER_BIT(NPU_COUNTER_QUEUE_NS) | NPU_COUNTER_BIT(NPU_COUNTER_ERRORS))

struct forge_model {
	uint64_t id;
	uint64_t hash;
	const char *name;
	uint32_t nr_layers;
	const char *layer_name; /* "layer" by default; a layer's number follows it */
	const char *op;		/* by default, "CONV_2D" for even layers and "ADD" for odd ones */
	bool fused;		/* layers 0 and 1 share their tasks equally */
	uint32_t extra_cycles;	/* on the MAC array, in the last layer */
};

struct forge_request {
	const struct forge_model *model; /* NULL for a followed job, which has FORGE_JOB_COUNTERS */
	struct drm_npu_identity who;
	const char *cgroup;
	uint64_t id;
	uint32_t device;
	uint64_t range;
	uint64_t step;
	uint64_t submit_ns;	    /* it is queued 2 us later, and collected 5 us after its end */
	struct drm_npu_run runs[2]; /* the second is optional */
	bool no_tasks;
	uint64_t
		busy_ns; /* if it is less than the runs, as where jobs overlap or runs were merged */
	uint64_t preempt_cycles;
};

/* Each gives what npu_capture_write() does. */
int forge_model(struct npu_capture_writer *writer, const struct forge_model *model);
int forge_request(struct npu_capture_writer *writer, const struct forge_request *request);
int forge_loss(struct npu_capture_writer *writer, uint64_t time_ns, uint64_t requests);

/*
 * A reading of a device's totals. With DRM_NPU_TIME_DEVICE it is the device that runs forged models,
 * and otherwise one of the driver "followed".
 */
int forge_source(struct npu_capture_writer *writer, uint32_t index, enum drm_npu_time_kind kind,
		 uint64_t time_ns, uint64_t requests, uint64_t busy_ns);

/* This fills in the header and the text. */
int forge_annotation(struct npu_capture_writer *writer, struct drm_npu_annotation_record record,
		     const char *text);

/* The record that forge_request() writes. It lasts until the next call. */
const struct drm_npu_request_record *forge_request_record(const struct forge_request *request);

#endif /* FORGE_LOG_H */
