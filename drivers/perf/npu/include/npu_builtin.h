/* SPDX-License-Identifier: GPL-2.0-only */
/* What the core and a driver that is linked into the same module need of each other. */
#ifndef NPU_BUILTIN_H
#define NPU_BUILTIN_H

#include <linux/types.h>
#include <linux/uidgid.h>

#include "npu_accel.h"

struct npu_source;
struct pid;

#ifdef NPU_WITH_DRIVER
int npu_driver_init(void);
void npu_driver_exit(void);
#else
static inline int npu_driver_init(void) { return 0; }
static inline void npu_driver_exit(void) { }
#endif

/* The ioctls of /dev/npu-profile, for a driver to offer on the file of @source as well. */
bool npu_profile_has_ioctl(unsigned int cmd);
long npu_profile_ioctl(const struct npu_source *source, unsigned int cmd, void __user *arg);

/* Whether the calling task may see what process @pid did as effective user @uid. */
bool npu_current_may_see(kuid_t uid, struct pid *pid);

const char *npu_status_name(enum drm_npu_status status);

#endif /* NPU_BUILTIN_H */
