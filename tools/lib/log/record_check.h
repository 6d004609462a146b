/* SPDX-License-Identifier: MIT */
#ifndef LIBNPU_RECORD_CHECK_H
#define LIBNPU_RECORD_CHECK_H

#include <npu/log.h>

/*
 * A checked record of an earlier version may end before its structure does. This gives, for free(),
 * a copy of it in today's layout, with zero in the fields that it lacks; or NULL if it lacks none.
 */
int npu_record_widen(const struct drm_npu_record *record, struct drm_npu_record **wide);

#endif /* LIBNPU_RECORD_CHECK_H */
