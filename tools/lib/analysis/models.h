/* SPDX-License-Identifier: MIT */
/* What each model of a capture cost, layer by layer, over its requests that succeeded. */
#ifndef NPU_ANALYSIS_MODELS_H
#define NPU_ANALYSIS_MODELS_H

#include "scan.h"

struct layer_sum {
	struct npu_layer_sum api;
	struct npu_layer layer;
	uint32_t group; /* the first row of those that it shares tasks with */
};

struct model_sum {
	struct key key;
	struct npu_model_sum api;
	struct layer_sum *layers; /* none until a request has both tasks and a layer table */
	uint32_t nr_layers;
	uint64_t metric_sum; /* of the scan's metric, for one that is no counter */
};

/* Start from all zeroes. */
struct model_sums {
	struct index models;
	struct index texts;
};

/* Add the scan's latest event, which is a request. */
int npu_model_sums_add(struct model_sums *sums, const struct npu_scan *scan);
void npu_model_sums_free(struct model_sums *sums);

/* Disjoint sets of the numbers below @count, each named by its lowest. For free(), or NULL. */
uint32_t *npu_sets_create(uint32_t count);
uint32_t npu_sets_find(uint32_t *sets, uint32_t member);
void npu_sets_join(uint32_t *sets, uint32_t a, uint32_t b);

#endif /* NPU_ANALYSIS_MODELS_H */
