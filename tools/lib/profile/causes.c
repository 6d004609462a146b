// SPDX-License-Identifier: MIT
/* Splits cycles into causes. Records come from files too, so any numbers must add up. */
#include <string.h>
#include <sys/param.h>

#include "causes.h"
#include "npu_share.h"
#include "npu_timing.h"
#include "util.h"

#define CAUSE_TEXTS(name, NAME, description) { #name, description },

static const struct {
	const char *name;
	const char *description;
} texts[] = { NPU_CAUSES(CAUSE_TEXTS) };

const char *npu_cause_name(enum npu_cause cause)
{
	return (size_t)cause < ARRAY_SIZE(texts) ? texts[cause].name : NULL;
}

const char *npu_cause_description(enum npu_cause cause)
{
	return (size_t)cause < ARRAY_SIZE(texts) ? texts[cause].description : NULL;
}

static uint64_t part_of(uint64_t cycles, uint64_t part, uint64_t whole)
{
	return (cycles * part + whole / 2) / whole;
}

/* The cycles in which operands stream go by the lanes that have a pixel, and then a channel too. */
static void split_product(const struct npu_task_record *task, const struct npu_target *target,
			  uint64_t *v)
{
	uint64_t m = npu_task_pixels(task), n = task->width;
	uint64_t rows = roundup(m, target->mac_rows), columns = roundup(n, target->mac_cols);
	uint64_t lanes = (uint64_t)target->mac_rows * target->mac_cols;
	uint64_t fill = rows * columns / lanes * (target->mac_rows + target->mac_cols - 2);
	uint64_t streaming = task->busy_cycles - fill, with_pixels;

	if (!m || fill > task->busy_cycles) {
		v[NPU_CAUSE_USEFUL] = MIN(part_of(1, task->macs, lanes), task->busy_cycles);
		v[NPU_CAUSE_OTHER] = task->busy_cycles - v[NPU_CAUSE_USEFUL];
		return;
	}
	with_pixels = part_of(streaming, m, rows);
	v[NPU_CAUSE_USEFUL] = part_of(streaming, m * n, rows * columns);
	v[NPU_CAUSE_ARRAY_FILL] = fill;
	v[NPU_CAUSE_IDLE_ROWS] = streaming - with_pixels;
	v[NPU_CAUSE_IDLE_COLUMNS] = with_pixels - v[NPU_CAUSE_USEFUL];
}

static bool has_array(const struct npu_target *target)
{
	return target->mac_rows && target->mac_cols &&
	       (target->mac_rows | target->mac_cols) <= UINT16_MAX;
}

struct npu_causes npu_split_task(const struct npu_task_record *task,
				 const struct npu_target *target)
{
	enum npu_cause cause = NPU_CAUSE_OTHER;
	struct npu_causes causes = {};

	if (task->engine == NPU_ENGINE_MAC && task->macs <= NPU_MAX_TASK_WORK &&
	    has_array(target)) {
		split_product(task, target, causes.v);
		return causes;
	}
	if (task->engine == NPU_ENGINE_VECTOR)
		cause = NPU_CAUSE_VECTOR;
	else if (task->engine == NPU_ENGINE_DMA && task->width)
		cause = task->width == 1 + NPU_SLOT_WEIGHTS ? NPU_CAUSE_WAIT_WEIGHTS :
							      NPU_CAUSE_WAIT_ACTIVATIONS;
	causes.v[cause] = task->busy_cycles;
	return causes;
}

/* Move @cycles from a task to a layer that is fused into it, which has no MACs of its own. */
static void move_cycles(struct npu_causes *task, uint64_t cycles, struct npu_causes *layer)
{
	uint64_t lost = 0, taken;

	for (int cause = NPU_CAUSE_USEFUL + 1; cause < NPU_NR_CAUSES; cause++)
		lost += task->v[cause];
	for (int cause = NPU_NR_CAUSES - 1; cause >= 0; cause--) {
		uint64_t there = task->v[cause];

		taken = cause == NPU_CAUSE_USEFUL ? cycles :
			cycles >= lost		  ? there :
						    part_of(cycles, there, lost);
		task->v[cause] -= taken;
		layer->v[cause] += taken;
		cycles -= taken;
		lost -= there;
	}
}

static void share_causes(const struct npu_layer_map *map, const struct npu_task_record *task,
			 struct npu_causes split, struct npu_causes *causes)
{
	struct drm_npu_map_entry entries[DRM_NPU_MAX_TASK_LAYERS];
	__u64 cycles[DRM_NPU_MAX_TASK_LAYERS];
	const struct npu_layer_share *shares;
	uint32_t count = npu_layer_map_shares(map, task->index, &shares);

	for (uint32_t i = 0; i < count; i++)
		entries[i] = (struct drm_npu_map_entry){ task->index, shares[i].id,
							 shares[i].weight };
	npu_share_counter(entries, count, NPU_COUNTER_BUSY_CYCLES, task->busy_cycles, cycles);
	for (uint32_t i = 1; i < count; i++)
		move_cycles(&split, cycles[i], &causes[shares[i].row]);
	npu_causes_add(&causes[shares[0].row], &split);
}

void npu_split_request(const struct npu_layer_map *map,
		       const struct drm_npu_request_record *request,
		       const struct npu_task_record *tasks, size_t count, size_t stride,
		       struct npu_causes *causes)
{
	uint32_t nr_rows = npu_layer_map_nr_rows(map);

	memset(causes, 0, (nr_rows + 1) * sizeof(*causes));
	if (!count)
		causes[nr_rows - 1].v[NPU_CAUSE_OTHER] =
			request->result.counters.v[NPU_COUNTER_BUSY_CYCLES];
	for (size_t i = 0; i < count; i++) {
		const struct npu_task_record *task =
			(const void *)((const char *)tasks + i * stride);

		if (task->busy_cycles)
			share_causes(map, task, npu_split_task(task, &request->target), causes);
	}
	for (uint32_t row = 0; row < nr_rows; row++)
		npu_causes_add(&causes[nr_rows], &causes[row]);
}
