/* SPDX-License-Identifier: MIT */
/* A device's load in equal steps of time, for a chart. */
#ifndef NPU_ANALYSIS_LOAD_H
#define NPU_ANALYSIS_LOAD_H

#include "others.h"

/* Each array has the part of every step that some work took. */
struct load {
	uint64_t start_ns;
	uint64_t step_ns;
	uint32_t nr_steps;
	double *chosen;
	double *others;
	double *unrecorded;
	double *in_flight;	  /* any recorded request */
	struct intervals pending; /* runs that are not yet in @in_flight */
};

int npu_load_init(struct load *load, uint64_t start_ns, uint64_t end_ns, uint32_t nr_steps);
int npu_load_add(struct load *load, const struct runs *runs, bool chosen);

/* Make @chosen and @others final. @others has been through npu_others_finish(). */
void npu_load_finish(struct load *load, const struct others *others);

/* @load may also be all zeroes. */
void npu_load_free(struct load *load);

#endif /* NPU_ANALYSIS_LOAD_H */
