/* SPDX-License-Identifier: MIT */
/* Count, sum and percentiles of any number of values, in bounded memory. */
#ifndef NPU_DISTRIBUTION_H
#define NPU_DISTRIBUTION_H

#include <stdint.h>

/* Start from all zeroes. */
struct distribution {
	uint64_t count;
	uint64_t sum;
	uint64_t max;
	struct bucket *buckets; /* ascending; none while all values are the same */
	uint32_t nr_buckets;
};

void distribution_add(struct distribution *distribution, uint64_t value);
uint64_t distribution_mean(const struct distribution *distribution);

/* A value that was added: the one at the nearest rank, or one under 0.8% above it. */
uint64_t distribution_percentile(const struct distribution *distribution, unsigned int percent);
void distribution_free(struct distribution *distribution);

#endif /* NPU_DISTRIBUTION_H */
