// SPDX-License-Identifier: GPL-2.0-only
/*
 * forge_profile MODEL RAW NAME...
 *
 * Writes a model with a layer for each name, and a raw profile in which layer N, from 0, took
 * 1000 * (N + 1) cycles. The first name is also the model's, the command's and the cgroup's.
 */
#include <stdio.h>
#include <stdlib.h>

#include "handmade.h"

#define MAX_LAYERS 32

int main(int argc, char **argv)
{
	struct handmade_layer layers[MAX_LAYERS];
	struct drm_npu_map_entry map[MAX_LAYERS];
	struct npu_task_record tasks[MAX_LAYERS];
	uint32_t count = argc - 3;
	struct npu_model *model;
	uint64_t start = 0;
	size_t size;
	void *raw;
	int err;

	if (argc < 4 || count > MAX_LAYERS)
		return 2;
	for (uint32_t i = 0; i < count; i++) {
		layers[i] = (struct handmade_layer){ (int32_t)i, argv[3 + i] };
		map[i] = (struct drm_npu_map_entry){ i, (int32_t)i, 1 };
		tasks[i] = (struct npu_task_record){
			.index = i,
			.engine = NPU_ENGINE_MAC,
			.opcode = NPU_OPCODE_CONV,
			.start = start,
			.cycles = 1000 * (i + 1),
			.busy_cycles = 1000 * (i + 1),
			.macs = 256000ULL * (i + 1),
		};
		start += tasks[i].cycles;
	}
	model = handmade_model(
		&(struct handmade){ argv[3], NULL, count, layers, count, map, count });
	raw = handmade_raw_request(model, tasks, count, argv[3], &size);
	err = npu_model_save(model, argv[1]) ?: npu_file_write(argv[2], raw, size);
	if (err)
		fprintf(stderr, "%s\n", npu_last_error());
	free(raw);
	npu_model_close(model);
	return !!err;
}
