/* SPDX-License-Identifier: MIT */
/* The rows of a report: the events of a capture, grouped by one of their properties. */
#ifndef NPU_CAPTURE_TALLY_H
#define NPU_CAPTURE_TALLY_H

#include "capture_scan.h"
#include "distribution.h"

enum view {
	VIEW_PROCESS,
	VIEW_CGROUP,
	VIEW_DEVICE,
	VIEW_MODEL,
	VIEW_REQUEST,
	VIEW_LAYER,
	VIEW_OP,
	VIEW_STEP,
	VIEW_RANGE,
	NR_VIEWS
};

/* It ends in NULL. */
extern const char *const view_names[];

struct row {
	struct key key;
	const char *name; /* NULL where the name is @number */
	uint64_t number;

	/* Of the first event in the row. */
	uint32_t pid;
	uint32_t status;
	const char *comm;
	const char *model;
	const char *op;
	uint64_t hash;

	uint64_t latency_ns;
	double mac_slots; /* the multiply-accumulates that the array had room for while it ran */
	__u64 counters[NPU_NR_COUNTERS];
	struct distribution cost; /* the metric, of each request or each run of a layer */
	struct distribution wall; /* the length of each range or step */
};

/* Fill in the first four and leave the rest zero. */
struct tally {
	enum view view;
	int metric;
	size_t top;    /* how many rows to print; 0 for all */
	bool in_order; /* rather than by cost */

	struct index rows;
	struct index texts;
	uint64_t total;
	uint64_t dropped_rows;
	bool several_models; /* in the view by layer */
};

/* @event is the one that @scan has just given. */
void tally_add(struct tally *tally, struct scan *scan, const struct npu_capture_event *event);

/* Put the rows in order and keep the top ones. */
void tally_finish(struct tally *tally);
void tally_free(struct tally *tally);

/* As for table_begin(). */
void tally_print(const struct tally *tally, enum format format, struct printer *printer,
		 const char *key);

#endif /* NPU_CAPTURE_TALLY_H */
