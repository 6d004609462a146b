// SPDX-License-Identifier: MIT
/* The largest losses of a request, and what would cure them. Each sentence rests on its records. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "npu_isa.h"
#include "profile.h"
#include "scan.h"

#define LEAST_LOSS_SHARE 0.03
#define LEAST_CURE_SHARE 0.01
#define MOST_SRAM_FACTOR 8

/* What the tasks behind a loss have in common. */
struct evidence {
	uint64_t least, most; /* of their K, M or N */
	uint64_t bytes;
	bool depthwise, dense;
};

static uint32_t nr_named(const struct npu_loss *loss)
{
	return MIN(loss->nr_layers, NPU_MAX_LOSS_LAYERS);
}

static void find_layers(const struct npu_profile *profile, struct npu_loss *loss)
{
	const struct npu_causes *causes = profile->causes;
	enum npu_cause cause = loss->cause;

	for (uint32_t row = 0; row < npu_layer_map_nr_rows(profile->layers); row++) {
		uint32_t at = nr_named(loss);

		if (!causes[row].v[cause])
			continue;
		for (; at && causes[loss->rows[at - 1]].v[cause] < causes[row].v[cause]; at--) {
			if (at < NPU_MAX_LOSS_LAYERS)
				loss->rows[at] = loss->rows[at - 1];
		}
		if (at < NPU_MAX_LOSS_LAYERS)
			loss->rows[at] = row;
		loss->nr_layers++;
	}
	for (uint32_t i = 0; i < nr_named(loss); i++)
		loss->rows_cycles += causes[loss->rows[i]].v[cause];
}

static bool works_for(const struct npu_profile *profile, const struct npu_task_record *task,
		      const struct npu_loss *loss)
{
	const struct npu_layer_share *shares;
	uint32_t count = npu_layer_map_shares(profile->layers, task->index, &shares);

	while (count--) {
		for (uint32_t i = 0; i < nr_named(loss); i++) {
			if (loss->rows[i] == shares[count].row)
				return true;
		}
	}
	return false;
}

static struct evidence gather(const struct npu_profile *profile, const struct npu_loss *loss)
{
	struct evidence evidence = { .least = UINT64_MAX };

	for (uint32_t i = 0; i < npu_profile_nr_tasks(profile); i++) {
		const struct npu_task_record *task = shaped_task(profile, i);
		uint64_t size = loss->cause == NPU_CAUSE_ARRAY_FILL ? task->depth :
				loss->cause == NPU_CAUSE_IDLE_ROWS  ? npu_task_pixels(task) :
								      task->width;

		if (!works_for(profile, task, loss))
			continue;
		if (task->engine == NPU_ENGINE_DMA &&
		    (task->width == 1 + NPU_SLOT_WEIGHTS) ==
			    (loss->cause == NPU_CAUSE_WAIT_WEIGHTS))
			evidence.bytes += (uint64_t)task->dram_read_bytes + task->dram_write_bytes;
		if (!npu_split_task(task, &profile->record->target).v[loss->cause])
			continue;
		evidence.least = MIN(evidence.least, size);
		evidence.most = MAX(evidence.most, size);
		*(task->opcode == NPU_OPCODE_DEPTHWISE ? &evidence.depthwise :
							 &evidence.dense) = true;
	}
	return evidence;
}

static void explain(const struct npu_profile *profile, struct npu_loss *loss)
{
	const struct npu_target *target = &profile->record->target;
	struct evidence evidence = gather(profile, loss);
	char sizes[48];

#define SAY(...) ((void)snprintf(loss->text, sizeof(loss->text), __VA_ARGS__))
	snprintf(sizes, sizeof(sizes), "%" PRIu64, evidence.least);
	if (evidence.most > evidence.least)
		snprintf(sizes, sizeof(sizes), "%" PRIu64 " to %" PRIu64, evidence.least,
			 evidence.most);

	switch (loss->cause) {
	case NPU_CAUSE_ARRAY_FILL:
		return SAY(
			"Each fold streams a K of %s, and takes %u more cycles to cross the array.%s%s",
			sizes, target->mac_rows + target->mac_cols - 2,
			evidence.dense ?
				" A longer K, from more input channels, does more for the same fill." :
				"",
			evidence.depthwise ? " A depthwise convolution's K is its kernel alone." :
					     "");
	case NPU_CAUSE_IDLE_ROWS:
		return SAY(
			"The products have an M of %s, for an array of %u rows. %s", sizes,
			target->mac_rows,
			evidence.most == 1 ?
				"A larger batch would use the other rows." :
				"More pixels, up to the next multiple, would take no more cycles there.");
	case NPU_CAUSE_IDLE_COLUMNS:
		return SAY(
			"The products have an N of %s, for an array of %u columns. More output channels, up to the next multiple, would take no more cycles there.",
			sizes, target->mac_cols);
	case NPU_CAUSE_VECTOR:
		return SAY(
			"Their work is for the vector engine, which does %u operations a cycle while the array waits.",
			target->mac_cols);
	case NPU_CAUSE_WAIT_WEIGHTS:
		return SAY(
			"They read %" PRIu64
			" bytes of weights, at %u a cycle, and too little computing goes on meanwhile.",
			evidence.bytes, target->dram_bytes_per_cycle);
	default:
		return SAY(
			"They move %" PRIu64
			" bytes of activations to and from DRAM, at %u a cycle. %s",
			evidence.bytes, target->dram_bytes_per_cycle,
			profile->record->footprint[DRM_NPU_ROLE_SCRATCH] ?
				"The model uses scratch memory, so not all of them stay in SRAM." :
				"The model uses no scratch memory, so those are its inputs and outputs.");
	}
#undef SAY
}

static double share_of(const struct npu_profile *profile, uint64_t cycles)
{
	return ratio(cycles, profile->record->result.counters.v[NPU_COUNTER_BUSY_CYCLES]);
}

int npu_profile_losses(const struct npu_profile *profile, struct npu_loss losses[NPU_MAX_LOSSES])
{
	struct npu_causes left;
	int count;

	if (!npu_profile_causes(profile))
		return 0;
	left = *npu_profile_causes(profile);
	for (count = 0; count < NPU_MAX_LOSSES; count++) {
		enum npu_cause largest = NPU_CAUSE_ARRAY_FILL;

		for (int cause = largest; cause < NPU_CAUSE_OTHER; cause++)
			largest = left.v[cause] > left.v[largest] ? cause : largest;
		if (!(share_of(profile, left.v[largest]) >= LEAST_LOSS_SHARE))
			break;
		losses[count] = (struct npu_loss){ largest, left.v[largest],
						   share_of(profile, left.v[largest]) };
		find_layers(profile, &losses[count]);
		explain(profile, &losses[count]);
		left.v[largest] = 0;
	}
	return count;
}

/* Whether the model is faster with that @value of a property. One that is out of range is not. */
static bool try_cure(const struct npu_profile *profile, const char *path,
		     struct npu_compile_opts opts, const char *property, uint32_t value,
		     struct npu_cure *cure)
{
	uint64_t cycles = profile->record->result.counters.v[NPU_COUNTER_BUSY_CYCLES];
	struct npu_target target = profile->record->target;
	struct npu_profile *estimate = NULL;
	struct npu_model *model = NULL;

	*cure = (struct npu_cure){};
	snprintf(cure->setting, sizeof(cure->setting), "%s=%u", property, value);
	opts.target = &target;
	if (!npu_target_parse(&target, cure->setting) && !npu_model_open(path, &opts, &model) &&
	    !npu_profile_estimate(model, &target, &estimate)) {
		cure->cycles = estimate->record->result.counters.v[NPU_COUNTER_BUSY_CYCLES];
		cure->saved_cycles = minus(cycles, cure->cycles);
		cure->saved_share = share_of(profile, cure->saved_cycles);
	}
	npu_profile_free(estimate);
	npu_model_close(model);
	return cure->saved_share >= LEAST_CURE_SHARE;
}

int npu_profile_cures(const struct npu_profile *profile, const char *path,
		      const struct npu_compile_opts *their_opts,
		      struct npu_cure cures[NPU_MAX_CURES])
{
	const struct drm_npu_request_record *record = profile->record;
	const struct npu_target *target = &record->target;
	struct npu_compile_opts opts;
	int count = 0, err = npu_opts_copy(&opts, sizeof(opts), their_opts);
	struct stat st;

	/* A pipe cannot be read again, and a request that stopped early is not the whole model. */
	if (err || stat(path, &st) || !S_ISREG(st.st_mode) ||
	    record->result.status != DRM_NPU_STATUS_OK ||
	    !(share_of(profile, record->result.counters.v[NPU_COUNTER_STALL_CYCLES]) >=
	      LEAST_LOSS_SHARE))
		return err;
	opts.size = sizeof(opts);

	/* Only a model that spills may need much more, and one that leaves half unused needs none. */
	for (uint32_t factor = 2;
	     !count && record->sram_bytes > target->sram_kib * 512ULL &&
	     factor <= (record->footprint[DRM_NPU_ROLE_SCRATCH] ? MOST_SRAM_FACTOR : 2);
	     factor *= 2)
		count += try_cure(profile, path, opts, "sram-kib", factor * target->sram_kib,
				  cures);
	return count + try_cure(profile, path, opts, "dram-bytes-per-cycle",
				2 * target->dram_bytes_per_cycle, &cures[count]);
}
