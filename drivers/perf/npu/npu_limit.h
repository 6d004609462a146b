/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_LIMIT_H
#define NPU_LIMIT_H

#include "npu_tenant.h"

struct npu_log_output;

int npu_limit_set(const struct drm_npu_limit *args);
void npu_limits_note_removal(u64 cgroup_id);
int npu_limits_list(struct npu_log_output *out, u64 *position);
void npu_limits_exit(void);

#endif /* NPU_LIMIT_H */
