/* SPDX-License-Identifier: MIT */
/* The tables of a capture's summary, which npu report and the HTML page share. */
#ifndef NPU_SUMMARY_H
#define NPU_SUMMARY_H

#include <npu/analysis.h>

#include "table.h"

/* By &enum npu_table_view, up to a NULL. */
extern const char *const view_names[];

/* In JSON this writes the key "rows". */
void summary_print_rows(const struct npu_summary *summary, enum npu_table_view view,
			enum format format, struct printer *printer);

/* In JSON this writes "devices" and "engines". */
void summary_print_activity(const struct npu_summary *summary, enum format format,
			    struct printer *printer);

void summary_print_slowest(const struct npu_summary *summary, struct printer *printer);

/* Write the key "slowest", with times since @origin_ns. */
void summary_put_slowest(const struct npu_summary *summary, uint64_t origin_ns,
			 struct printer *printer);

#endif /* NPU_SUMMARY_H */
