// SPDX-License-Identifier: MIT
/*
 * The back end, from top to bottom.
 *
 * Placing and tiling are heuristics, and more room does not always make them do
 * better. So the model is planned for a fixed ladder of SRAM budgets, from the
 * device's size downwards, and the schedules' exact times decide. A device with
 * more SRAM thus has the smaller device's programs to choose from.
 */
#include <math.h>

#include "describe.h"
#include "schedule.h"

#define MIN_BUDGET (16u << 10)

/* The smallest tile of any node fits this, so resident buffers always leave it free. */
#define MIN_WORKSPACE (4u << 10)

/* Programs whose times differ by no more than this count as equally fast. */
#define TIE_TOLERANCE 1.01

/* The descent ends at a budget whose best program is this much slower than the fastest. */
#define DESCENT_TOLERANCE 1.10

/* It also ends at this many tasks, as each further rung takes more time and memory to plan. */
#define DESCENT_MAX_TASKS 65536

/* The eighths of a budget that resident buffers may take. */
static const uint32_t resident_eighths[] = { 7, 5, 2 };

struct attempt {
	uint32_t budget;
	uint32_t resident_limit;
	uint64_t spilled_bytes; /* of the tensors between layers that are not resident */
	double cycles;
};

/* Keeping less in SRAM has to gain more than a tie. */
static bool is_worth_spilling(const struct attempt *attempt, const struct attempt *best)
{
	return attempt->spilled_bytes <= best->spilled_bytes ||
	       attempt->cycles * TIE_TOLERANCE < best->cycles;
}

static uint64_t spilled_bytes(const struct npu_plan *plan)
{
	uint64_t bytes = 0;

	for (uint32_t i = 0; i < plan->nr_buffers; i++) {
		const struct npu_buffer *buffer = &plan->buffers[i];

		if (buffer->slot == NPU_SLOT_SCRATCH && !buffer->resident &&
		    buffer->first <= buffer->last)
			bytes += buffer->bytes;
	}
	return bytes;
}

/* The rung below @bytes, of the ladder 16, 24, 32, 48, 64, 96... KiB. */
static uint32_t rung_below(uint32_t bytes)
{
	uint32_t power = 1u << (31 - __builtin_clz(bytes - 1));

	return power + power / 2 < bytes ? power + power / 2 : power;
}

/* No budget is of use beyond one that holds every buffer, and each operand twice. */
static uint32_t top_budget(const struct npu_plan *plan)
{
	uint64_t useful = MIN_BUDGET;

	for (uint32_t i = 0; i < plan->nr_buffers; i++)
		if (plan->buffers[i].first <= plan->buffers[i].last)
			useful += 4ULL * plan->buffers[i].bytes;
	return rung_below(MIN(useful, plan->model->target.sram_kib * 1024ULL) + 1);
}

/* Place, tile and schedule the plan. Gives -E2BIG if that takes too many tasks. */
static int build(struct npu_plan *plan, struct attempt *attempt, struct npu_schedule *schedule)
{
	double tasks = 0;
	int err = npu_place_resident(plan, attempt->resident_limit);

	if (!err)
		err = npu_place_scratch(plan);
	if (err)
		return err;
	for (uint32_t i = 0; !err && i < plan->nr_nodes; i++) {
		struct npu_node *node = &plan->nodes[i];

		if (!npu_tile_node(plan, node, attempt->budget))
			return npu_fail(-EINVAL, "internal error: no tile of a %s task fits SRAM",
					npu_opcode_name(node->task.opcode));
		tasks += node->tiling.tasks;
		err = tasks > DRM_NPU_MAX_TASKS ? -E2BIG : 0;
	}

	npu_schedule_reset(schedule);
	if (!err)
		err = npu_emit(plan, attempt->budget, schedule);
	if (err == -E2BIG)
		return npu_fail(
			err,
			"the model needs more than %u tasks with sram-kib=%u; use a device with more SRAM, or a smaller input",
			DRM_NPU_MAX_TASKS, plan->model->target.sram_kib);
	if (err)
		return err;
	npu_schedule_order(schedule);
	attempt->cycles = (double)schedule->cycles;
	attempt->spilled_bytes = spilled_bytes(plan);
	return 0;
}

/* The fastest way to use @budget. */
static int try_budget(struct npu_plan *plan, uint32_t budget, struct npu_schedule *schedule,
		      struct attempt *best)
{
	*best = (struct attempt){ .cycles = INFINITY };
	for (size_t i = 0; i < ARRAY_SIZE(resident_eighths); i++) {
		struct attempt attempt = {
			.budget = budget,
			.resident_limit = MIN(budget / 8 * resident_eighths[i],
					      budget - MIN_WORKSPACE),
		};
		int err;

		/* The same buffers would be resident as in the attempt before. */
		if (i && plan->resident_bytes <= attempt.resident_limit)
			continue;
		err = build(plan, &attempt, schedule);
		if (err && err != -E2BIG)
			return err;
		if (!err && attempt.cycles < best->cycles && is_worth_spilling(&attempt, best))
			*best = attempt;
	}
	return best->budget ? 0 : -E2BIG;
}

static int choose(struct npu_plan *plan, struct npu_schedule *schedule, struct attempt *best)
{
	uint32_t budget = top_budget(plan);
	int err = try_budget(plan, budget, schedule, best);
	double fastest = best->cycles;

	while (!err && budget > MIN_BUDGET && schedule->nr_jobs < DESCENT_MAX_TASKS) {
		struct attempt attempt;

		budget = rung_below(budget);
		err = try_budget(plan, budget, schedule, &attempt);
		if (err)
			return err == -E2BIG ? 0 : err;
		if (attempt.cycles > fastest * DESCENT_TOLERANCE)
			break;
		fastest = MIN(fastest, attempt.cycles);

		/* In a tie less SRAM wins, as a preemption has less to save. */
		if (attempt.cycles <= fastest * TIE_TOLERANCE && is_worth_spilling(&attempt, best))
			*best = attempt;
	}
	return err;
}

/* Packed weights follow the constants, as their content has to wait for the tiling. */
static int for_each_packed(struct npu_plan *plan, uint8_t *weights)
{
	for (uint32_t i = 0; i < plan->nr_nodes; i++) {
		const struct npu_node *node = &plan->nodes[i];

		for (uint32_t j = 0; j < node->nr_operands; j++) {
			struct npu_buffer *buffer = &plan->buffers[node->operands[j].buffer];
			int err = 0;

			if (!node->operands[j].packed)
				continue;
			if (weights)
				npu_weights_pack(plan, node, weights + buffer->offset);
			else
				err = npu_plan_reserve_weights(plan, buffer);
			if (err)
				return err;
		}
	}
	return 0;
}

static int pack_weights(struct npu_plan *plan, uint64_t constant_bytes)
{
	struct npu_model *model = plan->model;
	uint8_t *weights;

	if (model->weight_bytes == constant_bytes)
		return 0;
	weights = realloc(model->weights, model->weight_bytes);
	if (!weights)
		return npu_fail_nomem();
	model->weights = weights;
	memset(weights + constant_bytes, 0, model->weight_bytes - constant_bytes);
	return for_each_packed(plan, weights);
}

static int compile(struct npu_plan *plan, struct npu_schedule *schedule)
{
	int err = npu_lower(plan);
	uint64_t constant_bytes = plan->model->weight_bytes;
	struct attempt best;

	if (!err)
		err = for_each_packed(plan, NULL);
	if (!err)
		err = choose(plan, schedule, &best);
	if (!err)
		err = build(plan, &best, schedule);
	if (!err)
		err = pack_weights(plan, constant_bytes);
	if (!err)
		err = npu_schedule_export(schedule, plan);
	return err ? err : npu_model_seal(plan->model);
}

int npu_graph_compile(const struct npu_graph *graph, const struct npu_compile_opts *opts,
		      struct npu_model **model)
{
	struct npu_schedule schedule = { 0 };
	struct npu_model *result;
	struct npu_plan plan;
	int err = npu_model_create(graph, opts, &result);

	if (err)
		return err;
	err = npu_plan_init(&plan, graph, result);
	if (!err)
		err = compile(&plan, &schedule);
	npu_schedule_fini(&schedule);
	npu_plan_fini(&plan);
	if (err) {
		npu_model_close(result);
		return err;
	}
	*model = result;
	return 0;
}
