/* SPDX-License-Identifier: MIT */
/* Count, sum and percentiles of any number of values, in bounded memory. */
#ifndef NPU_DISTRIBUTION_H
#define NPU_DISTRIBUTION_H

#include <npu/analysis.h>

/* Start from all zeroes. */
struct distribution {
	uint64_t count;
	uint64_t sum;
	uint64_t max;
	struct bucket *buckets; /* ascending; none while all values are the same */
	uint32_t nr_buckets;
};

/* Gives 0 or -ENOMEM, with no message. */
int npu_distribution_add(struct distribution *distribution, uint64_t value);
struct npu_statistics npu_distribution_statistics(const struct distribution *distribution);
void npu_distribution_free(struct distribution *distribution);

#endif /* NPU_DISTRIBUTION_H */
