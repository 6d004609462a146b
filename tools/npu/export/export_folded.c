// SPDX-License-Identifier: MIT
/* Folded stacks, as flame graph tools read them: "process;range;model;layer cost". */
#include <inttypes.h>

#include "capture_stacks.h"
#include "export.h"

/* The root, a process, its ranges, a model and a layer. */
#define MAX_FRAMES (NPU_CAPTURE_MAX_DEPTH + 4)

void export_folded(struct scan *scan, FILE *out, enum detail detail)
{
	struct frame *root = stacks_build(scan, detail != DETAIL_REQUEST);
	const char *names[MAX_FRAMES] = {};

	for (const struct frame *frame = root; frame; frame = stacks_next(frame)) {
		names[frame->depth] = frame->name;
		if (!frame->self)
			continue;
		for (unsigned int depth = 1; depth < frame->depth; depth++)
			fprintf(out, "%s;", names[depth]);
		fprintf(out, "%s %" PRIu64 "\n", frame->name, frame->self);
	}
	stacks_free(root);
}
