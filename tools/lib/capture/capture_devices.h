/* SPDX-License-Identifier: MIT */
/* The writer's view of the devices: their descriptions, and the readings of their totals. */
#ifndef NPU_CAPTURE_DEVICES_H
#define NPU_CAPTURE_DEVICES_H

#include "capture_encoder.h"
#include "index.h"

/* @devices starts from all zeroes, and index_free() ends it. */
void npu_devices_add(struct index *devices, struct encoder *encoder,
		     const struct drm_npu_source *source);

/* Describe device @index in the current segment, if it is known, for a request that follows. */
void npu_devices_define(struct index *devices, struct encoder *encoder, uint32_t index);

/* Write the readings that were held back. */
void npu_devices_finish(struct index *devices, struct encoder *encoder);

#endif /* NPU_CAPTURE_DEVICES_H */
