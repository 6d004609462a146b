/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_ACCOUNT_H
#define NPU_ACCOUNT_H

#include <linux/npu_source.h>

struct npu_log_output;

/* A request has an account from its preparation until it is charged, or let go unsubmitted. */
int npu_account_open(struct npu_source_request *req, gfp_t gfp);
void npu_account_charge(struct npu_source_request *req, const struct drm_npu_result *result);
void npu_account_release(struct npu_source_request *req);

void npu_accounts_copy_times(const struct npu_source *source, struct drm_npu_times *times);
void npu_accounts_free_times(struct npu_source *source);
void npu_accounts_note_removal(u64 cgroup_id);
int npu_accounts_list(struct npu_log_output *out, u64 *position);
void npu_accounts_exit(void);

#endif /* NPU_ACCOUNT_H */
