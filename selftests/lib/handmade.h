/* SPDX-License-Identifier: GPL-2.0-only */
/* Models and raw profiles that no compiler or device made. These abort if they cannot be built. */
#ifndef SELFTESTS_HANDMADE_H
#define SELFTESTS_HANDMADE_H

#include <npu/profile.h>

#include "npu_isa.h"

#define HANDMADE_SCRATCH_BYTES 4096
#define HANDMADE_SRAM_BYTES    16384

struct handmade_layer {
	int32_t id;
	const char *name;
};

/* A model with scratch memory and no inputs or outputs. With NULL @tasks, each fills one byte. */
struct handmade {
	const char *name;
	const struct npu_task *tasks;
	uint32_t nr_tasks;
	const struct handmade_layer *layers;
	uint32_t nr_layers;
	const struct drm_npu_map_entry *map;
	uint32_t nr_map_entries;
};

struct npu_model *handmade_model(const struct handmade *parts);

/* A model that takes about @ms milliseconds on the default target, and never less. */
struct npu_model *handmade_slow_model(uint32_t ms);

/* A raw profile around any bytes, laid out as the manual says. For free(). */
void *handmade_raw(const void *record, size_t record_size, size_t *size);

/* The raw profile of request 7, in which @model ran @tasks. @text is its command and its cgroup. */
void *handmade_raw_request(const struct npu_model *model, const struct npu_task_record *tasks,
			   uint32_t nr_tasks, const char *text, size_t *size);

#endif /* SELFTESTS_HANDMADE_H */
