// SPDX-License-Identifier: MIT
/* The rows of a frame, added up by cgroup or by user. */
#include <math.h>

#include "top.h"

const char *const top_view_names[TOP_NR_VIEWS + 1] = { "process", "cgroup", "user" };

static void add_to_group(struct top_row *group, const struct top_row *row)
{
	if (!isnan(row->share))
		group->share = row->share + (isnan(group->share) ? 0 : group->share);
	group->held_ns += row->held_ns;
	group->nr_processes++;
	group->has_memory |= row->has_memory;
	group->memory += row->memory;
	for (int i = 0; i < NPU_NR_COUNTERS; i++)
		group->counters.v[i] += row->counters.v[i];
	if (!row->latencies)
		return;
	group->latencies = group->latencies ?: cli_calloc(DRM_NPU_NR_BINS, sizeof(__u64));
	for (int i = 0; i < DRM_NPU_NR_BINS; i++)
		group->latencies[i] += row->latencies[i];
}

static struct top_row *find_group(struct top *top, struct index *groups, const struct top_row *row)
{
	bool by_cgroup = top->view == TOP_OF_CGROUPS, added;
	struct key key = { row->key.major, by_cgroup ? 0 : row->has_uid + (uint64_t)row->uid,
			   by_cgroup ? row->cgroup : NULL };
	struct place {
		struct key key;
		struct top_row *row;
	} *place = cli_nonnull(index_get(groups, key, sizeof(*place), &added));

	if (!added)
		return place->row;
	place->row = &top->groups[top->nr_groups++];
	*place->row = (struct top_row){
		.key.major = row->key.major,
		.kind = by_cgroup ? TOP_CGROUP : TOP_USER,
		.device = row->device,
		.cgroup = by_cgroup ? row->cgroup : NULL,
		.has_uid = !by_cgroup && row->has_uid,
		.uid = by_cgroup ? 0 : row->uid,
		.limit = by_cgroup ? row->limit : (struct drm_npu_limit){},
		.share = NAN,
	};
	return place->row;
}

void top_clear_groups(struct top *top)
{
	while (top->nr_groups)
		free(top->groups[--top->nr_groups].latencies);
	free(top->groups);
	top->groups = NULL;
}

/* The time that is no process's is no group's either. */
void top_group(struct top *top)
{
	struct index groups = {};

	top_clear_groups(top);
	if (top->view == TOP_OF_PROCESSES)
		return;
	top->groups = cli_calloc(top->nr_rows, sizeof(*top->groups));
	for (const struct top_row *row = top->rows; row < top->rows + top->nr_rows; row++) {
		if (row->kind == TOP_PROCESS)
			add_to_group(find_group(top, &groups, row), row);
		else
			top->groups[top->nr_groups++] = *row;
	}
	index_free(&groups, NULL);
}

const struct top_row *top_shown(const struct top *top, size_t *count)
{
	*count = top->view == TOP_OF_PROCESSES ? top->nr_rows : top->nr_groups;
	return top->view == TOP_OF_PROCESSES ? top->rows : top->groups;
}
