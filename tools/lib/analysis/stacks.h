/* SPDX-License-Identifier: MIT */
/* A capture's cost as a tree: process, ranges, model, layer. */
#ifndef NPU_CAPTURE_STACKS_H
#define NPU_CAPTURE_STACKS_H

#include "capture_scan.h"

enum frame_kind {
	FRAME_ROOT,
	FRAME_PROCESS,
	FRAME_RANGE,
	FRAME_MODEL,
	FRAME_LAYER
};

struct frame {
	struct key key; /* its kind, and what tells it from others of that kind */
	char *name;	/* escaped, and without a semicolon */
	uint64_t total;
	uint64_t self;
	struct frame *parent;
	struct index children;
	size_t position; /* among its parent's children */
	uint64_t offset; /* the total of all frames to its left */
	unsigned int depth;
};

/* Read all of @scan. Layers are left out if the metric is not one of theirs. */
struct frame *stacks_build(struct scan *scan, bool with_layers);
void stacks_free(struct frame *root);

/* The frame after @frame, parents before their children; NULL after the last. */
struct frame *stacks_next(const struct frame *frame);

#endif /* NPU_CAPTURE_STACKS_H */
