/* SPDX-License-Identifier: MIT */
#ifndef LIBNPU_LABELS_H
#define LIBNPU_LABELS_H

#include <npu/base.h>

#include "npu_accel.h"

/* The label of the cost that belongs to no layer. No layer is given it. */
#define NPU_UNKNOWN_LABEL "Unknown"

/* An array of these is what drm_npu_model_create.labels points to. */
struct npu_label {
	char text[DRM_NPU_LABEL_SIZE];
};

/*
 * Give each of @count checked layers, @stride bytes apart, the short name by which every view shows
 * it. Returns an array for free(), or NULL for want of memory.
 */
struct npu_label *npu_label_layers(const struct drm_npu_layer *layers, uint32_t count,
				   size_t stride, const char *strings);

#endif /* LIBNPU_LABELS_H */
