/* SPDX-License-Identifier: MIT */
/* How report, export and diff open a capture: with filters, progress and warnings. */
#ifndef NPU_SELECTION_H
#define NPU_SELECTION_H

#include <npu/analysis.h>

#include "cli.h"
#include "json.h"
#include "progress.h"

/* Start from all zeroes. */
struct selection {
	struct npu_scan_opts opts;
	bool request_metric; /* --metric names one that layers do not have */
	struct progress progress;
};

/* The options for a &struct selection, which the parent passes as its first child input. */
extern const struct argp selection_argp;
extern const struct argp_child selection_options[];

const struct npu_scan_opts *selection_opts(struct selection *selection);

/* Gives an exit status. */
int selection_open(struct selection *selection, const char *path, struct npu_scan **scan);

/* Call this after libnpu has read the scans, with its result. Gives an exit status. */
int selection_end(struct selection *selection, int err);

/* Warn of what the capture lacks, and of options that leave nothing. */
void selection_warn(const struct npu_scan *scan, const char *path);

/* A line under @label for each device: its driver, its kind of time and its target. */
void selection_print_devices(const struct npu_scan *scan, const char *label, FILE *out);

/* Those devices as an array at @key. */
void selection_put_devices(const struct npu_scan *scan, const char *key, struct printer *printer);

/* The keys that describe the capture, in the object that is open. */
void selection_put_summary(const struct npu_scan *scan, const char *metric,
			   struct printer *printer);

#endif /* NPU_SELECTION_H */
