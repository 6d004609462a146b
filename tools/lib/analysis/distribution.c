// SPDX-License-Identifier: MIT
/* A sparse histogram. Values that agree in their leading bits share a bucket. */
#include <string.h>

#include "cli.h"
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

static void add_to_bucket(struct distribution *distribution, uint64_t value, uint64_t count)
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
		return;
	}

	if (!(used & (used - 1)))
		buckets = cli_nonnull(reallocarray(buckets, used ? 2 * used : 1, sizeof(*buckets)));
	memmove(&buckets[low + 1], &buckets[low], (used - low) * sizeof(*buckets));
	buckets[low] = (struct bucket){ value, count };
	distribution->buckets = buckets;
	distribution->nr_buckets++;
}

void distribution_add(struct distribution *distribution, uint64_t value)
{
	if (!distribution->nr_buckets && distribution->count && value != distribution->max)
		add_to_bucket(distribution, distribution->max, distribution->count);
	if (distribution->nr_buckets)
		add_to_bucket(distribution, value, 1);
	distribution->count++;
	distribution->sum += value;
	if (distribution->max < value)
		distribution->max = value;
}

uint64_t distribution_mean(const struct distribution *distribution)
{
	uint64_t count = distribution->count;

	return count ? (distribution->sum + count / 2) / count : 0;
}

uint64_t distribution_percentile(const struct distribution *distribution, unsigned int percent)
{
	uint64_t rank = (distribution->count * percent + 99) / 100, seen = 0;

	for (uint32_t i = 0; i < distribution->nr_buckets; i++) {
		seen += distribution->buckets[i].count;
		if (seen >= rank)
			return distribution->buckets[i].max;
	}
	return distribution->max;
}

void distribution_free(struct distribution *distribution)
{
	free(distribution->buckets);
}
