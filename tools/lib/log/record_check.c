// SPDX-License-Identifier: MIT
/* The log's records: checking those that come from files, and what follows from one. */
#include <math.h>
#include <stdalign.h>
#include <string.h>

#include <npu/profile.h>

#include "util.h"

#define RECORD_ALIGNMENT 8

#define ENDS_IN_NUL(array) (memchr(array, '\0', sizeof(array)) != NULL)
#define SPAN_OK(record, span, type) \
	span_ok(&(record)->header, &(record)->span, sizeof(type), alignof(type))

static bool span_ok(const struct drm_npu_record *record, const struct drm_npu_span *span,
		    size_t element_size, size_t alignment)
{
	if (span->offset > record->size || span->offset % RECORD_ALIGNMENT)
		return false;
	return !span->count ||
	       (span->offset >= record->fixed_size && span->stride >= element_size &&
		span->stride % alignment == 0 &&
		(uint64_t)span->count * span->stride <= record->size - span->offset);
}

static bool text_ok(const struct drm_npu_record *record, const struct drm_npu_span *span)
{
	return span_ok(record, span, 1, 1) &&
	       (!span->count || npu_record_text(record, span)[span->count - 1] == '\0');
}

static bool request_ok(const struct drm_npu_request_record *request)
{
	return request->header.fixed_size >= sizeof(*request) && ENDS_IN_NUL(request->who.comm) &&
	       ENDS_IN_NUL(request->model_name) && text_ok(&request->header, &request->cgroup) &&
	       SPAN_OK(request, runs, struct drm_npu_run) &&
	       SPAN_OK(request, tasks, struct npu_task_record);
}

static bool model_ok(const struct drm_npu_model_record *model)
{
	return model->header.fixed_size >= sizeof(*model) && ENDS_IN_NUL(model->name) &&
	       text_ok(&model->header, &model->strings) &&
	       SPAN_OK(model, layers, struct drm_npu_layer) &&
	       SPAN_OK(model, map, struct drm_npu_map_entry);
}

static bool annotation_ok(const struct drm_npu_annotation_record *annotation)
{
	return annotation->header.fixed_size >= sizeof(*annotation) &&
	       ENDS_IN_NUL(annotation->who.comm) && text_ok(&annotation->header, &annotation->text);
}

static bool content_ok(const struct drm_npu_record *record)
{
	switch (record->type) {
	case DRM_NPU_RECORD_REQUEST:
		return request_ok((const struct drm_npu_request_record *)record);
	case DRM_NPU_RECORD_MODEL:
		return model_ok((const struct drm_npu_model_record *)record);
	case DRM_NPU_RECORD_ANNOTATION:
		return annotation_ok((const struct drm_npu_annotation_record *)record);
	case DRM_NPU_RECORD_LOST:
		return record->fixed_size >= sizeof(struct drm_npu_lost_record);
	default:
		return true;
	}
}

int npu_record_check(const struct drm_npu_record *record, size_t size)
{
	if (size < sizeof(*record) || record->size > size || record->size % RECORD_ALIGNMENT ||
	    record->fixed_size < sizeof(*record) || record->fixed_size > record->size)
		return npu_fail(-EBADMSG, "a record has an impossible size");
	if (!content_ok(record))
		return npu_fail(-EBADMSG, "a record of type %u is malformed", record->type);
	return 0;
}

const char *npu_phase_name(enum npu_phase phase)
{
	static const char *const names[NPU_NR_PHASES] = {
		[NPU_PHASE_SUBMIT] = "submit", [NPU_PHASE_QUEUE] = "queue",
		[NPU_PHASE_RUN] = "run",       [NPU_PHASE_PREEMPTED] = "preempted",
		[NPU_PHASE_WAKEUP] = "wakeup",
	};

	return (size_t)phase < ARRAY_SIZE(names) ? names[phase] : NULL;
}

static uint64_t elapsed(uint64_t from, uint64_t to)
{
	return to > from ? to - from : 0;
}

uint64_t npu_record_phase_ns(const struct drm_npu_request_record *record, enum npu_phase phase)
{
	const struct drm_npu_result *result = &record->result;
	uint64_t busy_ns = result->counters.v[NPU_COUNTER_BUSY_NS];

	switch (phase) {
	case NPU_PHASE_SUBMIT:
		return elapsed(result->submit_ns, result->queued_ns);
	case NPU_PHASE_QUEUE:
		return result->counters.v[NPU_COUNTER_QUEUE_NS];
	case NPU_PHASE_RUN:
		return busy_ns;
	case NPU_PHASE_PREEMPTED:
		return elapsed(busy_ns, elapsed(result->start_ns, result->end_ns));
	case NPU_PHASE_WAKEUP:
		return elapsed(result->end_ns, record->collect_ns);
	default:
		return 0;
	}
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
