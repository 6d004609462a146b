/* SPDX-License-Identifier: MIT */
/* The formats of npu export. */
#ifndef NPU_EXPORT_H
#define NPU_EXPORT_H

#include "capture_scan.h"

enum detail {
	DETAIL_TASK,
	DETAIL_LAYER,
	DETAIL_REQUEST,
	DETAIL_AUTO,
};

/* Each reads all of @scan, which notes a failure. The caller checks @out. */
void export_trace(struct scan *scan, FILE *out, enum detail detail);
void export_folded(struct scan *scan, FILE *out, enum detail detail);
void export_flamegraph(struct scan *scan, FILE *out, enum detail detail);
void export_html(struct scan *scan, FILE *out, enum detail detail);

/* Write the value of the HTML report's key "timeline". This reads @scan to its end. */
void export_timeline(struct scan *scan, struct printer *json, enum detail detail);

/* The text of the files that export_assets.c builds in. */
extern const char flamegraph_script[], report_page[], report_style[], report_script[];

#endif /* NPU_EXPORT_H */
