/* SPDX-License-Identifier: MIT */
/* Which layers of two builds of a model can be compared with each other. */
#ifndef NPU_ANALYSIS_MATCHING_H
#define NPU_ANALYSIS_MATCHING_H

#include "models.h"

enum side {
	BEFORE,
	AFTER,
	NR_SIDES
};

/**
 * struct layer_match - A layer on both sides, or several that can only be compared as one.
 * @layer: The first of them.
 * @ids: Their IDs, joined by '+'.
 * @ops: Their operators, joined by '+'.
 * @note: Why it is not one layer on both sides; "" if it is.
 * @sums: The metric on each side, over all its requests.
 */
struct layer_match {
	const struct npu_layer *layer;
	const char *ids;
	const char *ops;
	const char *note;
	uint64_t sums[NR_SIDES];
};

/* Call @visit for each match, which lasts for that call, until it fails. Both models have layers. */
int npu_match_layers(const struct model_sum *const models[NR_SIDES], int metric,
		     int (*visit)(void *context, const struct layer_match *match), void *context);

#endif /* NPU_ANALYSIS_MATCHING_H */
