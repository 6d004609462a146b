/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_PROFILE_DEV_H
#define NPU_PROFILE_DEV_H

#include <linux/miscdevice.h>

extern struct miscdevice npu_profile_dev;

#endif /* NPU_PROFILE_DEV_H */
