// SPDX-License-Identifier: MIT
/* A sparse histogram. Values that agree in their leading bits share a bucket. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "distribution.h"

#define SIGNIFICANT_BITS 8

struct bucket {
	uint64_t max;
	uint64_t count;
};

/* All bits set below the significant ones. */
static uint64_t slack_of(uint64_t value)
{
	return value ? UINT64_MAX >> __builtin_clzll(value) >> SIGNIFICANT_BITS : 0;
}

static int add_to_bucket(struct distribution *distribution, uint64_t value, uint64_t count)
{
	uint32_t used = distribution->nr_buckets, low = 0, high = used;
	struct bucket *buckets = distribution->buckets;
	uint64_t slack = slack_of(value);

	while (low < high) {
		uint32_t middle = (low + high) / 2;

		if (buckets[middle].max < (value & ~slack))
			low = middle + 1;
		else
			high = middle;
	}
	if (low < used && buckets[low].max <= (value | slack)) {
		buckets[low].count += count;
		if (buckets[low].max < value)
			buckets[low].max = value;
		return 0;
	}

	if (!(used & (used - 1)))
		buckets = reallocarray(buckets, used ? 2 * used : 1, sizeof(*buckets));
	if (!buckets)
		return -ENOMEM;
	memmove(&buckets[low + 1], &buckets[low], (used - low) * sizeof(*buckets));
	buckets[low] = (struct bucket){ value, count };
	distribution->buckets = buckets;
	distribution->nr_buckets++;
	return 0;
}

int npu_distribution_add(struct distribution *distribution, uint64_t value)
{
	int err = 0;

	if (!distribution->nr_buckets && distribution->count && value != distribution->max)
		err = add_to_bucket(distribution, distribution->max, distribution->count);
	if (distribution->nr_buckets)
		err = add_to_bucket(distribution, value, 1);
	distribution->count++;
	distribution->sum += value;
	if (distribution->max < value)
		distribution->max = value;
	return err;
}

/* The highest value in the bucket that holds the nearest rank. */
static uint64_t percentile(const struct distribution *distribution, unsigned int percent)
{
	uint64_t rank = (distribution->count * percent + 99) / 100, seen = 0;

	for (uint32_t i = 0; i < distribution->nr_buckets; i++) {
		seen += distribution->buckets[i].count;
		if (seen >= rank)
			return distribution->buckets[i].max;
	}
	return distribution->max;
}

struct npu_statistics npu_distribution_statistics(const struct distribution *distribution)
{
	uint64_t count = distribution->count;

	return (struct npu_statistics){
		.count = count,
		.total = distribution->sum,
		.mean = count ? (distribution->sum + count / 2) / count : 0,
		.p50 = percentile(distribution, 50),
		.p99 = percentile(distribution, 99),
		.max = distribution->max,
	};
}

void npu_distribution_free(struct distribution *distribution)
{
	free(distribution->buckets);
}
