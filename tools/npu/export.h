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
void export_timeline(struct scan *scan, struct json *json, enum detail detail);

/* Define @name as the text of @file, which lies beside the source. */
#define EMBED(name, file)                                                          \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" file "\"\n.byte 0\n" \
		".popsection");                                                    \
	extern const char name[] __attribute__((visibility("hidden")))

#endif /* NPU_EXPORT_H */
