/* SPDX-License-Identifier: MIT */
#ifndef LIBNPU_PROFILE_PRIVATE_H
#define LIBNPU_PROFILE_PRIVATE_H

#include <npu/profile.h>

/*
 * Make the profile of the request whose record is at @offset in @records, which is from malloc()
 * and is freed with the profile, or on failure. @model may be NULL. Both records have been checked.
 */
int npu_profile_create(void *records, size_t offset, const struct drm_npu_model_record *model,
		       struct npu_profile **profile);

#endif /* LIBNPU_PROFILE_PRIVATE_H */
