// SPDX-License-Identifier: GPL-2.0-only

#include "npu_annotate.h"
#include "npu_builtin.h"
#include "npu_log_store.h"

#define NPU_STATUS_NAME(name, NAME) #name,

static const char * const npu_status_names[] = { DRM_NPU_STATUSES(NPU_STATUS_NAME) };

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

static const char npu_no_model[DRM_NPU_NAME_SIZE];

const char *npu_status_name(enum drm_npu_status status)
{
	return status < ARRAY_SIZE(npu_status_names) ? npu_status_names[status] : "invalid";
}

static const char *npu_name_of(const char *(*name)(u32 value), u32 value)
{
	return name ? name(value) : "";
}

/* The row past the table's end stands for what belongs to no layer. */
static s32 npu_layer_id(const struct npu_source_model *model, u32 row)
{
	return row < model->nr_layers ? model->layers[row].id : -1;
}

static const char *npu_layer_op(const struct npu_source_model *model, u32 row)
{
	return row < model->nr_layers ? model->strings + model->layers[row].op : "";
}

static const char *npu_layer_name(const struct npu_source_model *model, u32 row)
{
	return row < model->nr_layers ? model->strings + model->layers[row].name : "Unknown";
}

static const char *npu_layer_label(const struct npu_source_model *model, u32 row)
{
	return row < model->nr_layers && *model->labels[row] ? model->labels[row] :
							       npu_layer_name(model, row);
}

#define CREATE_TRACE_POINTS
#include "npu_trace.h"
