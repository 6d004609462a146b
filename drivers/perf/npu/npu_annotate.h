/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_ANNOTATE_H
#define NPU_ANNOTATE_H

struct drm_npu_annotate_open;
struct npu_switch;
struct npu_viewer;

struct npu_switch *npu_switch_listen(const struct npu_viewer *viewer);
void npu_switch_unlisten(struct npu_switch *sw);
void npu_switch_ask_for_names(struct npu_switch *sw);

int npu_annotator_open(struct drm_npu_annotate_open *args);

int npu_annotate_trace_register(void);
void npu_annotate_trace_unregister(void);
void npu_annotate_exit(void);

#endif /* NPU_ANNOTATE_H */
