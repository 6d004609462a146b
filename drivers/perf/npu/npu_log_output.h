/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_LOG_OUTPUT_H
#define NPU_LOG_OUTPUT_H

#include "npu_log_store.h"

/**
 * struct npu_log_output - A user's buffer that records go to.
 * @viewer: Whom they are for.
 * @buffer: Its start.
 * @size: Bytes of room at @buffer.
 * @used: How much of it is filled.
 * @needed: After -EMSGSIZE, the size of the record that did not fit.
 *
 * Each function below adds one whole record and returns 0, or leaves @used as it
 * is and returns -EMSGSIZE or -EFAULT.
 */
struct npu_log_output {
	const struct npu_viewer *viewer;
	void __user *buffer;
	size_t size;
	size_t used;
	size_t needed;
};

int npu_log_output_record(struct npu_log_output *out, const struct drm_npu_record *record);
int npu_log_output_with_text(struct npu_log_output *out, struct drm_npu_record *record,
			     struct drm_npu_span *span, const char *text);
int npu_log_output_request(struct npu_log_output *out, struct npu_log_request *request,
			   bool with_tasks);
int npu_log_output_annotation(struct npu_log_output *out, const struct npu_log_entry *entry,
			      const struct drm_npu_annotation *annotation);

int npu_log_lookup(struct drm_npu_log_lookup *args);

#endif /* NPU_LOG_OUTPUT_H */
