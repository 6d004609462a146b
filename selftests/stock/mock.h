/* SPDX-License-Identifier: GPL-2.0-only */
/* The one ioctl of the mock driver, which kernel/mock.c describes. */
#ifndef MOCK_H
#define MOCK_H

#include <drm/drm.h>

#define MOCK_JOB_FAULT	0x1 /* it ends with -EIO */
#define MOCK_JOB_HANG	0x2 /* it lasts until the scheduler's timeout */
#define MOCK_JOB_KERNEL 0x4 /* a worker pushes it, not the caller */

struct drm_mock_submit {
	__u64 length_ns;
	__u32 flags;
	__s32 sync_file; /* output */
};

#define DRM_MOCK_SUBMIT	      0
#define DRM_IOCTL_MOCK_SUBMIT DRM_IOWR(DRM_COMMAND_BASE + DRM_MOCK_SUBMIT, struct drm_mock_submit)

#endif
