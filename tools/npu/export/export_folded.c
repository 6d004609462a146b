// SPDX-License-Identifier: MIT
/* Folded stacks, as flame graph tools read them: "process;range;model;layer cost". */
#include <inttypes.h>
#include <string.h>

#include "export.h"
#include "text.h"

struct folded {
	FILE *out;
	char *names[NPU_MAX_FRAMES]; /* of the latest frame at each depth */
};

int export_stacks(const struct export_job *job,
		  void (*visit)(void *context, const struct npu_frame *frame), void *context)
{
	const struct npu_scan_info *info = npu_scan_info(job->scan);
	const char *metric = info->metric;
	int err = npu_scan_stacks(job->scan, job->detail != DETAIL_REQUEST, visit, context);

	progress_clear(job->progress);
	if (!err && strcmp(metric, info->metric) != 0)
		cli_warn("the stacks are of %s and have no layers, since a device counts no cycles",
			 info->metric);
	return err;
}

static void print_stack(void *context, const struct npu_frame *frame)
{
	struct folded *folded = context;

	free(folded->names[frame->depth]);
	folded->names[frame->depth] = text_escape_frame(frame->name);
	if (!frame->self)
		return;
	for (unsigned int depth = 1; depth < frame->depth; depth++)
		fprintf(folded->out, "%s;", folded->names[depth]);
	fprintf(folded->out, "%s %" PRIu64 "\n", folded->names[frame->depth], frame->self);
}

int export_folded(const struct export_job *job)
{
	struct folded folded = { .out = job->out };
	int err = export_stacks(job, print_stack, &folded);

	for (size_t i = 0; i < ARRAY_SIZE(folded.names); i++)
		free(folded.names[i]);
	return err;
}
