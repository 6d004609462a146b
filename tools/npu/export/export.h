/* SPDX-License-Identifier: MIT */
/* The formats of npu export. */
#ifndef NPU_EXPORT_H
#define NPU_EXPORT_H

#include "selection.h"

enum detail {
	DETAIL_TASK,
	DETAIL_LAYER,
	DETAIL_REQUEST,
	DETAIL_AUTO,
};

struct export_job {
	struct npu_scan *scan;
	const char *path; /* of the capture */
	FILE *out;
	enum detail detail;
	struct progress *progress; /* to be cleared before a warning */
};

/* Each gives 0, or an error of libnpu. The caller checks the stream. */
int export_trace(const struct export_job *job);
int export_folded(const struct export_job *job);
int export_flamegraph(const struct export_job *job);
int export_html(const struct export_job *job);

/* Write the HTML report's key "timeline". */
int export_timeline(const struct export_job *job, struct printer *printer);

/* npu_scan_stacks() for the two formats of stacks, which says why any layers are missing. */
int export_stacks(const struct export_job *job,
		  void (*visit)(void *context, const struct npu_frame *frame), void *context);

/* The text of the files that export_assets.c builds in. */
extern const char flamegraph_script[], report_page[], report_style[], report_script[];

#endif /* NPU_EXPORT_H */
