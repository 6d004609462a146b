// SPDX-License-Identifier: MIT
/* Making samples and adding them up. */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "collector.h"
#include "runtime.h"

static void add_counters(struct npu_counters *sum, const struct npu_counters *counters)
{
	for (int i = 0; i < NPU_MAX_COUNTERS; i++)
		sum->v[i] += counters->v[i];
}

void npu_sample_add_counters(struct npu_sample *sample, const struct npu_counters *counters,
			     const struct npu_target *target)
{
	const __u64 *v = counters->v;

	add_counters(&sample->counters, counters);
	if (target->clock_mhz)
		sample->modelled_ns += (double)v[NPU_COUNTER_BUSY_CYCLES] * 1e3 / target->clock_mhz;
	else if (v[NPU_COUNTER_BUSY_CYCLES] || v[NPU_COUNTER_MACS] ||
		 v[NPU_COUNTER_DRAM_READ_BYTES] || v[NPU_COUNTER_DRAM_WRITE_BYTES])
		sample->unclocked_ns += v[NPU_COUNTER_BUSY_NS];
	sample->peak_macs += (double)v[NPU_COUNTER_MAC_CYCLES] * target->mac_rows *
			     target->mac_cols;
}

void npu_sample_add_work(struct npu_sample *sum, const struct npu_sample *sample)
{
	sum->flags |= sample->flags;
	sum->missed_periods += sample->missed_periods;
	sum->merged_samples += sample->merged_samples;
	sum->lost_requests += sample->lost_requests;
	sum->unfinished_requests += sample->unfinished_requests;
	sum->available_ns += sample->available_ns;
	sum->modelled_ns += sample->modelled_ns;
	sum->unclocked_ns += sample->unclocked_ns;
	sum->peak_macs += sample->peak_macs;
	add_counters(&sum->counters, &sample->counters);
}

void npu_times_add(struct drm_npu_times *sum, const struct drm_npu_times *times)
{
	for (int i = 0; i < DRM_NPU_NR_BINS; i++) {
		sum->latencies[i] += times->latencies[i];
		sum->queue_times[i] += times->queue_times[i];
	}
}

uint64_t npu_bins_percentile(const __u64 bins[DRM_NPU_NR_BINS], unsigned int percent)
{
	uint64_t count = 0, seen = 0;

	for (int i = 0; i < DRM_NPU_NR_BINS; i++)
		count += bins[i];
	for (int i = 0; count && i < DRM_NPU_NR_BINS; i++) {
		seen += bins[i];
		if (seen && seen * 100 >= count * percent)
			return (drm_npu_bin_start_ns(i) + drm_npu_bin_start_ns(i + 1)) / 2;
	}
	return 0;
}

void npu_sample_set_times(struct npu_sample *sample, const struct drm_npu_times *times)
{
	sample->latency_p50_ns = npu_bins_percentile(times->latencies, 50);
	sample->latency_p99_ns = npu_bins_percentile(times->latencies, 99);
	sample->queue_p50_ns = npu_bins_percentile(times->queue_times, 50);
	sample->queue_p99_ns = npu_bins_percentile(times->queue_times, 99);
}

/* Percentiles do not add up. */
static void merge_percentiles(struct npu_sample *sum, const struct npu_sample *sample)
{
	bool keep = !sum->counters.v[NPU_COUNTER_REQUESTS];

	if (!sample->counters.v[NPU_COUNTER_REQUESTS])
		return;
	sum->latency_p50_ns = keep ? sample->latency_p50_ns : 0;
	sum->latency_p99_ns = keep ? sample->latency_p99_ns : 0;
	sum->queue_p50_ns = keep ? sample->queue_p50_ns : 0;
	sum->queue_p99_ns = keep ? sample->queue_p99_ns : 0;
}

void npu_sample_add(struct npu_sample *sum, const struct npu_sample *sample)
{
	static const struct npu_sample nothing;

	if (!sum->end_ns && !sum->flags &&
	    !memcmp(&sum->counters, &nothing.counters, sizeof(sum->counters))) {
		*sum = *sample;
		return;
	}
	sum->start_ns = MIN(sum->start_ns, sample->start_ns);
	sum->end_ns = MAX(sum->end_ns, sample->end_ns);
	if (sum->device != sample->device)
		sum->device = NPU_SAMPLE_NO_DEVICE;
	sum->request_id = 0;
	sum->pid = 0;
	memset(sum->model, 0, sizeof(sum->model));
	sum->counter_mask = npu_counter_mask(sum->counter_mask) |
			    npu_counter_mask(sample->counter_mask);
	merge_percentiles(sum, sample);
	npu_sample_add_work(sum, sample);
}

static void sample_result(struct npu_sample *sample, const struct drm_npu_result *result,
			  const struct npu_target *target, const char *model)
{
	*sample = (struct npu_sample){
		.start_ns = result->submit_ns,
		.end_ns = result->end_ns,
		.request_id = result->id,
		.available_ns = result->end_ns - result->submit_ns,
	};
	sample->latency_p50_ns = sample->latency_p99_ns = MAX(sample->available_ns, 1);
	sample->queue_p50_ns = sample->queue_p99_ns = MAX(result->counters.v[NPU_COUNTER_QUEUE_NS],
							  1);
	snprintf(sample->model, sizeof(sample->model), "%s", model);
	npu_sample_add_counters(sample, &result->counters, target);
}

void npu_record_sample(const struct drm_npu_request_record *record, struct npu_sample *sample)
{
	sample_result(sample, &record->result, &record->target, record->model_name);
	sample->device = record->device;
	sample->pid = record->who.pid;
	sample->counter_mask = npu_counter_mask(record->counter_mask);
}

int npu_request_sample(const struct npu_request *request, struct npu_sample *sample)
{
	const struct drm_npu_result *result = npu_request_result(request);
	const struct npu_program *program = request->program;

	if (!result)
		return npu_fail(-ENODATA,
				"the request has no result; submit it and wait for it first");
	sample_result(sample, result, npu_device_target(program->device), program->model->name);
	sample->device = npu_device_index(program->device);
	sample->pid = getpid();
	sample->counter_mask = NPU_ALL_COUNTER_MASK;
	return 0;
}
