/* SPDX-License-Identifier: MIT */
/* The rows of a table: the events of a capture, grouped by one of their properties. */
#ifndef NPU_ANALYSIS_TALLY_H
#define NPU_ANALYSIS_TALLY_H

#include "scan.h"

/* Fill in the first four and leave the rest zero. */
struct tally {
	enum npu_table_view view;
	int metric;
	size_t top;    /* how many rows to keep; 0 for all */
	bool in_order; /* rather than by cost */

	struct npu_table api;
	struct index rows;
	struct index texts;
	uint64_t total;
};

/* Add the scan's latest event. */
int npu_tally_add(struct tally *tally, const struct npu_scan *scan);

/* Put the rows in order, keep the top ones, and work out their figures. */
void npu_tally_finish(struct tally *tally, const struct npu_scan *scan);
const struct npu_row *npu_tally_row(const struct tally *tally, size_t place);
void npu_tally_free(struct tally *tally);

#endif /* NPU_ANALYSIS_TALLY_H */
