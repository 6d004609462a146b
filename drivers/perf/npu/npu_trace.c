// SPDX-License-Identifier: GPL-2.0-only

#include "npu_annotate.h"
#include "npu_isa.h"
#include "npu_log_store.h"

#define NPU_STATUS_NAME(name, NAME) #name,
#define NPU_FAULT_NAME(name, NAME, description) #name,

static const char * const npu_status_names[] = { DRM_NPU_STATUSES(NPU_STATUS_NAME) };
static const char * const npu_fault_names[] = { NPU_FAULTS(NPU_FAULT_NAME) };

static const char * const npu_engine_names[] = {
	[NPU_ENGINE_DMA] = "dma",
	[NPU_ENGINE_MAC] = "mac",
	[NPU_ENGINE_VECTOR] = "vector",
};

static const char * const npu_kind_names[] = {
	[DRM_NPU_ANNOTATION_NAME] = "name",
	[DRM_NPU_ANNOTATION_BEGIN] = "begin",
	[DRM_NPU_ANNOTATION_END] = "end",
	[DRM_NPU_ANNOTATION_POINT] = "point",
	[DRM_NPU_ANNOTATION_STEP] = "step",
	[DRM_NPU_ANNOTATION_RANGE] = "range",
};

static const char *npu_trace_name(const char * const *names, size_t count, u32 value)
{
	return value < count && names[value] ? names[value] : "invalid";
}

#define CREATE_TRACE_POINTS
#include "npu_trace.h"
