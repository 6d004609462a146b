/* SPDX-License-Identifier: GPL-2.0-only */
/* What every ioctl needs: a way to refuse, and a device that stays. */
#ifndef NPU_IOCTL_H
#define NPU_IOCTL_H

#include <linux/cleanup.h>

#include <drm/drm_drv.h>
#include <drm/drm_print.h>

/* Refuse a caller's input with @err, and say why to whoever has drm.debug on. */
#define npu_refuse(drm, err, fmt, ...)				\
({								\
	drm_dbg_driver(drm, fmt "\n", ##__VA_ARGS__);		\
	(err);							\
})

static inline int npu_dev_enter(struct drm_device *drm)
{
	int idx;

	return drm_dev_enter(drm, &idx) ? idx : -ENODEV;
}

static inline void npu_dev_exit(int idx)
{
	if (idx >= 0)
		drm_dev_exit(idx);
}

/* Holds off removal for a scope. The variable is negative if the device has gone. */
DEFINE_CLASS(npu_present, int, npu_dev_exit(_T), npu_dev_enter(drm), struct drm_device *drm)

#endif /* NPU_IOCTL_H */
