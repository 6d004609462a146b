/* SPDX-License-Identifier: GPL-2.0-only */
/* Access to a struct drm_npu_array, by the extension rules of npu_accel.h. */
#ifndef NPU_ARRAY_H
#define NPU_ARRAY_H

#include <linux/sched.h>
#include <linux/uaccess.h>

#include "npu_accel.h"

static inline int npu_array_check(const struct drm_npu_array *array, u32 max_count)
{
	if (!array->count)
		return 0;
	if (array->count > max_count || array->stride > DRM_NPU_MAX_STRIDE)
		return -E2BIG;

	return array->stride ? 0 : -EINVAL;
}

static inline void __user *npu_array_element(const struct drm_npu_array *array, u32 i)
{
	return u64_to_user_ptr(array->pointer) + (size_t)i * array->stride;
}

static __always_inline int npu_array_read(const struct drm_npu_array *array, u32 i, void *element,
					  size_t size)
{
	return copy_struct_from_user(element, size, npu_array_element(array, i), array->stride);
}

/* Read every element, into room for as many of @size bytes each. */
static inline int npu_array_read_all(const struct drm_npu_array *array, void *to, size_t size)
{
	int ret = npu_array_check(array, U32_MAX);
	u32 i;

	if (!ret && array->stride == size)
		return copy_from_user(to, npu_array_element(array, 0), array->count * size) ?
		       -EFAULT : 0;

	for (i = 0; i < array->count && !ret; i++) {
		ret = npu_array_read(array, i, to + i * size, size);
		cond_resched();
	}
	return ret;
}

static inline int npu_array_write(const struct drm_npu_array *array, u32 i, const void *element,
				  size_t size)
{
	void __user *to = npu_array_element(array, i);

	if (copy_to_user(to, element, min_t(size_t, size, array->stride)))
		return -EFAULT;
	if (array->stride > size && clear_user(to + size, array->stride - size))
		return -EFAULT;

	return 0;
}

#endif /* NPU_ARRAY_H */
