/* SPDX-License-Identifier: MIT */
/* What each cgroup has had of the devices, and what it may have. npu_tenant.h defines the records. */
#ifndef LIBNPU_TENANT_H
#define LIBNPU_TENANT_H

#include <npu/log.h>

#include "npu_tenant.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Call @visit with each account or limit that the caller may see, and its cgroup. An account's is ""
 * if it has the work of all who found no room for their own. Returns DRM_NPU_LISTING_* flags.
 */
NPU_API int npu_accounts(void (*visit)(void *context, const struct drm_npu_account_record *account,
				       const char *cgroup),
			 void *context);
NPU_API int npu_limits(void (*visit)(void *context, const struct drm_npu_limit *limit,
				     const char *cgroup),
		       void *context);

/* Add one account to the sum of others. */
NPU_API void npu_account_add(struct drm_npu_account *sum, const struct drm_npu_account *account);

/*
 * Set the weight and the cap of the cgroup that npu_cgroup_open() would find, as in &struct
 * drm_npu_limit: 0 leaves one as it is. -EPERM: the caller lacks CAP_SYS_ADMIN.
 */
NPU_API int npu_limit_set(const char *cgroup, uint32_t weight, uint32_t cap);

#ifdef __cplusplus
}
#endif

#endif /* LIBNPU_TENANT_H */
