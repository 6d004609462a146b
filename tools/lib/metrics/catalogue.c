// SPDX-License-Identifier: MIT
/* The engines, groups and metrics, and how each metric follows from a sample. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include <npu/metrics.h>

#include "util.h"

#define OPS_PER_MAC 2

enum {
	GROUP_COMPUTE,
	GROUP_MEMORY,
	GROUP_SCHEDULING,
	GROUP_DERIVED,
	GROUP_LATENCY,
};

/* Metrics are numbered as the counters are, and these follow. */
enum {
	UTILIZATION = NPU_NR_COUNTERS,
	MAC_UTILIZATION,
	TOPS,
	DRAM_BANDWIDTH,
	OPS_PER_BYTE,
	STALL_SHARE,
	REQUEST_RATE,
	ELAPSED_TOPS,
	ELAPSED_DRAM_BANDWIDTH,
	LATENCY_P50,
	LATENCY_P99,
	QUEUE_P50,
	QUEUE_P99,
};

static const struct npu_metric_group groups[] = {
	[GROUP_COMPUTE] = { "compute", "Work of the MAC array and the vector engine" },
	[GROUP_MEMORY] = { "memory", "Traffic of DRAM and SRAM" },
	[GROUP_SCHEDULING] = { "scheduling", "Requests, and their waiting and running" },
	[GROUP_DERIVED] = { "derived", "Shares and rates, computed from the counters" },
	[GROUP_LATENCY] = { "latency", "Percentiles of the requests' times" },
};

#define GROUP_OF(counter)                                          \
	((counter) < NPU_COUNTER_DRAM_READ_BYTES ? GROUP_COMPUTE : \
	 (counter) < NPU_NR_TASK_COUNTERS	 ? GROUP_MEMORY :  \
						   GROUP_SCHEDULING)
#define COUNTER(name, NAME, unit, description)   \
	{ #name,                                 \
	  unit,                                  \
	  description,                           \
	  &groups[GROUP_OF(NPU_COUNTER_##NAME)], \
	  NPU_METRIC_COUNTER,                    \
	  NPU_COUNTER_##NAME },
#define DERIVED(name, KIND, unit, description) \
	{ name, unit, description, &groups[GROUP_DERIVED], NPU_METRIC_##KIND, -1 }
#define PERCENTILE(name, description) \
	{ name, "ns", description, &groups[GROUP_LATENCY], NPU_METRIC_PERCENTILE, -1 }

static const struct npu_metric metrics[] = {
	[UTILIZATION] = DERIVED("utilization", SHARE, "ratio",
				"Share of the time that requests held the device"),
	[MAC_UTILIZATION] = DERIVED("mac_utilization", SHARE, "ratio",
				    "Share of the array's peak used while it ran"),
	[TOPS] = DERIVED("tops", RATE, "TOPS", "10^12 operations a second, while busy"),
	[DRAM_BANDWIDTH] = DERIVED("dram_bandwidth", RATE, "bytes/s",
				   "DRAM bytes moved a second, while busy"),
	[OPS_PER_BYTE] = DERIVED("ops_per_byte", RATIO, "ops/byte",
				 "Operations for each DRAM byte moved"),
	[STALL_SHARE] = DERIVED("stall_share", SHARE, "ratio",
				"Share of cycles that compute waited for DMA"),
	[REQUEST_RATE] = DERIVED("request_rate", RATE, "requests/s", "Requests retired a second"),
	[ELAPSED_TOPS] = DERIVED("elapsed_tops", RATE, "TOPS",
				 "10^12 operations a second of elapsed time"),
	[ELAPSED_DRAM_BANDWIDTH] = DERIVED("elapsed_dram_bandwidth", RATE, "bytes/s",
					   "DRAM bytes moved a second of elapsed time"),
	[LATENCY_P50] = PERCENTILE("latency_p50_ns", "Median time from submission to end"),
	[LATENCY_P99] = PERCENTILE("latency_p99_ns",
				   "99th percentile of the time from submission to end"),
	[QUEUE_P50] = PERCENTILE("queue_p50_ns", "Median time from submission to first start"),
	[QUEUE_P99] = PERCENTILE("queue_p99_ns",
				 "99th percentile of the time from submission to first start"),
	[0] = NPU_COUNTERS(COUNTER)
};

static const struct npu_engine_info engines[NPU_NR_ENGINES] = {
	[NPU_ENGINE_DMA] = { "dma", "Moves data between DRAM and SRAM",
			     &metrics[NPU_COUNTER_DMA_CYCLES] },
	[NPU_ENGINE_MAC] = { "mac", "The array of multiply-accumulators",
			     &metrics[NPU_COUNTER_MAC_CYCLES] },
	[NPU_ENGINE_VECTOR] = { "vector", "Does the arithmetic that the array does not",
				&metrics[NPU_COUNTER_VECTOR_CYCLES] },
};

const struct npu_engine_info *npu_engine_at(size_t index)
{
	return index < ARRAY_SIZE(engines) ? &engines[index] : NULL;
}

const struct npu_metric_group *npu_metric_group_at(size_t index)
{
	return index < ARRAY_SIZE(groups) ? &groups[index] : NULL;
}

const struct npu_metric *npu_metric_at(const struct npu_metric_group *group, size_t index)
{
	for (size_t i = 0; i < ARRAY_SIZE(metrics); i++) {
		if ((!group || metrics[i].group == group) && !index--)
			return &metrics[i];
	}
	return NULL;
}

const struct npu_metric_group *npu_metric_group_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
		if (!strcmp(groups[i].name, name))
			return &groups[i];
	}
	npu_set_error("there is no metric group \"%.64s\"; choose from", name);
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		npu_set_error("%s%s %s", npu_last_error(), i ? "," : "", groups[i].name);
	return NULL;
}

const struct npu_metric *npu_metric_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(metrics); i++) {
		if (!strcmp(metrics[i].name, name))
			return &metrics[i];
	}
	npu_set_error("there is no metric \"%.64s\"; choose from", name);
	for (size_t i = 0; i < ARRAY_SIZE(metrics); i++)
		npu_set_error("%s%s %s", npu_last_error(), i ? "," : "", metrics[i].name);
	return NULL;
}

const char *npu_metric_kind_name(enum npu_metric_kind kind)
{
	static const char *const names[] = {
		[NPU_METRIC_COUNTER] = "counter",
		[NPU_METRIC_SHARE] = "share",
		[NPU_METRIC_RATE] = "rate",
		[NPU_METRIC_RATIO] = "ratio",
		[NPU_METRIC_PERCENTILE] = "percentile",
	};

	return (size_t)kind < ARRAY_SIZE(names) ? names[kind] : NULL;
}

static double divide(double amount, double by)
{
	return by > 0 ? amount / by : NAN;
}

/* NaN, which spreads to whatever is derived from it, for a counter that the device lacks. */
static double count_of(const struct npu_sample *sample, enum npu_counter counter)
{
	if (!(npu_counter_mask(sample->counter_mask) & NPU_COUNTER_BIT(counter)))
		return NAN;
	return (double)sample->counters.v[counter];
}

static double percentile(uint64_t ns)
{
	return ns ? (double)ns : NAN;
}

#define COUNT(NAME) count_of(sample, NPU_COUNTER_##NAME)

double npu_metric_value(const struct npu_metric *metric, const struct npu_sample *sample)
{
	double ops = OPS_PER_MAC * COUNT(MACS);
	double bytes = COUNT(DRAM_READ_BYTES) + COUNT(DRAM_WRITE_BYTES);
	double elapsed_ns = (double)(sample->end_ns - sample->start_ns);
	double working_ns = sample->modelled_ns + (double)sample->unclocked_ns;
	/* In a sum over unlike devices, one counter of a ratio may cover more than the other. */
	bool mixed = sample->modelled_ns && sample->unclocked_ns;

	switch (metric - metrics) {
	case UTILIZATION:
		/* A request from the log brings along the time that it ran before the sample. */
		return divide(COUNT(BUSY_NS) > sample->available_ns ? sample->available_ns :
								      COUNT(BUSY_NS),
			      sample->available_ns);
	case MAC_UTILIZATION:
		return divide(COUNT(MACS), sample->peak_macs);
	case TOPS:
		return divide(ops, sample->modelled_ns ?: working_ns) / 1e3;
	case DRAM_BANDWIDTH:
		return divide(bytes, working_ns) * 1e9;
	case OPS_PER_BYTE:
		return mixed ? NAN : divide(ops, bytes);
	case STALL_SHARE:
		return mixed ? NAN : divide(COUNT(STALL_CYCLES), COUNT(BUSY_CYCLES));
	case REQUEST_RATE:
		return divide(COUNT(REQUESTS), elapsed_ns) * 1e9;
	case ELAPSED_TOPS:
		return divide(ops, elapsed_ns) / 1e3;
	case ELAPSED_DRAM_BANDWIDTH:
		return divide(bytes, elapsed_ns) * 1e9;
	case LATENCY_P50:
		return percentile(sample->latency_p50_ns);
	case LATENCY_P99:
		return percentile(sample->latency_p99_ns);
	case QUEUE_P50:
		return percentile(sample->queue_p50_ns);
	case QUEUE_P99:
		return percentile(sample->queue_p99_ns);
	default:
		return count_of(sample, metric->counter);
	}
}
