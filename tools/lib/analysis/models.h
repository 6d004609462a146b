/* SPDX-License-Identifier: MIT */
/* What each model of a capture cost, layer by layer, over its requests that succeeded. */
#ifndef NPU_CAPTURE_MODELS_H
#define NPU_CAPTURE_MODELS_H

#include "capture_scan.h"

struct layer_sum {
	struct npu_layer layer;
	uint32_t group; /* the first row of those that it shares tasks with */
	struct npu_counters counters;
};

struct model_sum {
	struct key key; /* the hash, the number of rows, and the name */
	struct npu_target target;
	struct npu_counters counters;
	struct layer_sum *layers; /* Unknown is the last, and the only one without tasks or a map */
	uint32_t nr_layers;
};

/* Start from all zeroes. */
struct model_sums {
	struct index models;
	struct index texts;
};

/* @event is the event that @scan has just given. */
void model_sums_add(struct model_sums *sums, struct scan *scan,
		    const struct npu_capture_event *event);
void model_sums_free(struct model_sums *sums);

/* Disjoint sets of numbers, in an array that starts out as 0, 1, 2... The lowest names its set. */
uint32_t sets_find(uint32_t *sets, uint32_t member);
void sets_join(uint32_t *sets, uint32_t a, uint32_t b);
uint32_t *sets_create(uint32_t count);

#endif /* NPU_CAPTURE_MODELS_H */
