/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_READER_H
#define NPU_READER_H

struct drm_npu_log_open;

int npu_reader_open(struct drm_npu_log_open *args);

#endif /* NPU_READER_H */
