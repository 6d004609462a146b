/* SPDX-License-Identifier: MIT */
/* npuflame's sums of one counter, by stack, process name, model and layer. Errors exit. */
#ifndef NPU_BPF_COSTS_H
#define NPU_BPF_COSTS_H

#include <npu/profile.h>

#include "index.h"

/**
 * struct cost_model - All the loads of one model.
 * @key: Its text is the model's name.
 * @map: Its layers, or NULL if they are not known or not wanted.
 * @tasks: The task records that @layers are for. Runs seldom differ.
 * @tasks_size: Their bytes.
 * @layers: The cost of each row of @map.
 */
struct cost_model {
	struct key key;
	struct npu_layer_map *map;
	void *tasks;
	size_t tasks_size;
	struct npu_layer_cost *layers;
};

/**
 * struct site - Where requests come from.
 * @key: Its major number is the stack, and its text the process's name.
 * @model: NULL if the device's driver knows no models.
 * @device: The device, in that case.
 * @layered: The last of @rows is what no layer claims; else it is all there is.
 * @busy_ns: Their time.
 * @nr_rows: The length of @rows.
 * @rows: Their cost.
 */
struct site {
	struct key key;
	const struct cost_model *model;
	uint32_t device;
	bool layered;
	uint64_t busy_ns;
	uint32_t nr_rows;
	uint64_t rows[];
};

/**
 * struct costs - Start with the first two set, and all else zero.
 * @counter: What to add up.
 * @room: The most rows that all sites may have.
 * @used: The rows that they have.
 * @requests: All that were added.
 * @uncounted: Those whose device lacks @counter.
 * @dropped: The cost of those for which there was no room.
 * @dropped_ns: Their time.
 * @sites: Of struct site.
 * @models: Of struct cost_model.
 * @loads: The models, by the IDs of their loads.
 * @nr_loads: The model records since @loads was last emptied.
 */
struct costs {
	enum npu_counter counter;
	uint32_t room;
	uint32_t used;
	uint64_t requests;
	uint64_t uncounted;
	uint64_t dropped;
	uint64_t dropped_ns;
	struct index sites;
	struct index models;
	struct index loads;
	uint32_t nr_loads;
};

static inline bool costs_have_layers(const struct costs *costs)
{
	return costs->counter < NPU_NR_TASK_COUNTERS;
}

void costs_add_model(struct costs *costs, const struct drm_npu_model_record *record);
void costs_add_request(struct costs *costs, uint64_t stack,
		       const struct drm_npu_request_record *record);

/* The name of a site's @row; NULL if it has no layers. */
const char *costs_label(const struct site *site, uint32_t row);

void costs_free(struct costs *costs);

#endif /* NPU_BPF_COSTS_H */
