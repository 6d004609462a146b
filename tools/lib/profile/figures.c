// SPDX-License-Identifier: MIT
/* The figures that follow from a request's record or from counters. Every view takes them from here. */
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include <npu/profile.h>

#include "util.h"

const char *npu_phase_name(enum npu_phase phase)
{
	static const char *const names[NPU_NR_PHASES] = {
		[NPU_PHASE_SUBMIT] = "submit", [NPU_PHASE_QUEUE] = "queue",
		[NPU_PHASE_RUN] = "run",       [NPU_PHASE_PREEMPTED] = "preempted",
		[NPU_PHASE_WAKEUP] = "wakeup", [NPU_PHASE_THROTTLED] = "throttled",
	};

	return (size_t)phase < ARRAY_SIZE(names) ? names[phase] : NULL;
}

static uint64_t elapsed(uint64_t from, uint64_t to)
{
	return to > from ? to - from : 0;
}

uint64_t npu_cycles_ns(uint64_t cycles, const struct npu_target *target)
{
	uint32_t mhz = target->clock_mhz;

	return mhz ? cycles / mhz * 1000 + cycles % mhz * 1000 / mhz : NPU_TIME_ABSENT;
}

uint64_t npu_modelled_ns(const struct npu_counters *counters, uint64_t counter_mask,
			 const struct npu_target *target)
{
	if (!npu_has_counter(counter_mask, NPU_COUNTER_BUSY_CYCLES))
		return NPU_TIME_ABSENT;
	return npu_cycles_ns(counters->v[NPU_COUNTER_BUSY_CYCLES] +
				     counters->v[NPU_COUNTER_PREEMPT_CYCLES],
			     target);
}

uint64_t npu_emulation_ns(const struct npu_counters *counters, uint64_t counter_mask,
			  const struct npu_target *target)
{
	uint64_t modelled = npu_modelled_ns(counters, counter_mask, target);

	if (modelled == NPU_TIME_ABSENT)
		return NPU_TIME_ABSENT;
	return elapsed(modelled, counters->v[NPU_COUNTER_BUSY_NS]);
}

/*
 * Between its start and its end, a request is either charged for the device or not. Where requests
 * are preempted, the uncharged time was spent set aside. Elsewhere it is the share of other jobs
 * that were in flight too, and the request ran throughout.
 */
uint64_t npu_record_time_ns(const struct drm_npu_request_record *record, enum npu_time time)
{
	const struct drm_npu_result *result = &record->result;
	uint64_t mask = npu_record_counter_mask(record);
	bool preempts = npu_has_counter(mask, NPU_COUNTER_PREEMPTIONS);
	uint64_t busy_ns = result->counters.v[NPU_COUNTER_BUSY_NS];
	uint64_t uncharged_ns = elapsed(busy_ns, elapsed(result->start_ns, result->end_ns));
	uint64_t throttled_ns = result->counters.v[NPU_COUNTER_THROTTLED_NS];
	uint64_t early_ns = record->header.fixed_size < sizeof(*record) ?
				    0 :
				    record->queue_throttled_ns;

	switch (time) {
	case NPU_TIME_SUBMIT:
		/* A follower sees the moment at which a job is queued, and not the call. */
		if (!record->model_id && result->submit_ns == result->queued_ns)
			return NPU_TIME_ABSENT;
		return elapsed(result->submit_ns, result->queued_ns);
	case NPU_TIME_QUEUE:
		if (!npu_has_counter(mask, NPU_COUNTER_QUEUE_NS))
			return NPU_TIME_ABSENT;
		return elapsed(early_ns, result->counters.v[NPU_COUNTER_QUEUE_NS]);
	case NPU_TIME_RUN:
		return preempts ? busy_ns : busy_ns + uncharged_ns;
	case NPU_TIME_PREEMPTED:
		return preempts ? elapsed(elapsed(early_ns, throttled_ns), uncharged_ns) :
				  NPU_TIME_ABSENT;
	case NPU_TIME_THROTTLED:
		return npu_has_counter(mask, NPU_COUNTER_THROTTLED_NS) ? throttled_ns :
									 NPU_TIME_ABSENT;
	case NPU_TIME_WAKEUP:
		return record->collect_ns ? elapsed(result->end_ns, record->collect_ns) :
					    NPU_TIME_ABSENT;
	case NPU_TIME_LATENCY:
		return npu_result_latency_ns(result);
	case NPU_TIME_MODELLED:
		return npu_modelled_ns(&result->counters, mask, &record->target);
	case NPU_TIME_EMULATION:
		return npu_emulation_ns(&result->counters, mask, &record->target);
	case NPU_TIME_SHARED:
		return preempts ? NPU_TIME_ABSENT : uncharged_ns;
	default:
		return NPU_TIME_ABSENT;
	}
}

uint64_t npu_record_phase_ns(const struct drm_npu_request_record *record, enum npu_phase phase)
{
	uint64_t ns = (size_t)phase < NPU_NR_PHASES ?
			      npu_record_time_ns(record, (enum npu_time)phase) :
			      0;

	return ns == NPU_TIME_ABSENT ? 0 : ns;
}

static uint64_t run_length(const struct drm_npu_request_record *record, uint32_t index)
{
	const struct drm_npu_run *run = npu_record_element(&record->header, &record->runs, index);

	return elapsed(run->start_ns, run->end_ns);
}

uint64_t npu_record_run_busy_ns(const struct drm_npu_request_record *record, uint32_t index)
{
	uint64_t left = record->result.counters.v[NPU_COUNTER_BUSY_NS];

	if (index >= record->runs.count)
		return 0;
	if (index + 1 < record->runs.count)
		return run_length(record, index);
	for (uint32_t i = 0; i < index; i++)
		left = elapsed(run_length(record, i), left);
	return MIN(left, run_length(record, index));
}

bool npu_target_beats(const struct npu_target *target, uint64_t cycles,
		      const struct npu_target *other, uint64_t other_cycles)
{
#define IS_WITHIN(field, ...) target->field <= other->field &&
	return NPU_TARGET_PROPERTIES(IS_WITHIN) memcmp(target, other, sizeof(*target)) != 0 &&
	       cycles * other->clock_mhz <= other_cycles * target->clock_mhz;
#undef IS_WITHIN
}

double npu_mac_utilization(const struct npu_counters *counters, const struct npu_target *target)
{
	double peak = (double)counters->v[NPU_COUNTER_MAC_CYCLES] * target->mac_rows *
		      target->mac_cols;

	return peak > 0 ? (double)counters->v[NPU_COUNTER_MACS] / peak : NAN;
}

const char *npu_bound_name(const struct npu_counters *counters)
{
	const __u64 *v = counters->v;
	uint64_t compute = v[NPU_COUNTER_MAC_CYCLES] + v[NPU_COUNTER_VECTOR_CYCLES];

	if (v[NPU_COUNTER_DMA_CYCLES] > compute)
		return "memory";
	return compute ? "compute" : NULL;
}
