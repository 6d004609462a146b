/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_DRV_H
#define NPU_DRV_H

#include <drm/drm_drv.h>

extern const struct drm_driver npu_drm_driver;

int npu_query_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

#endif /* NPU_DRV_H */
