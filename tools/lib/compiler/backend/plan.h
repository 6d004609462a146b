/* SPDX-License-Identifier: MIT */
/*
 * The back end's view of a model.
 *
 * Lowering turns the graph into nodes over buffers. A node is a nest of loops,
 * a kernel that computes any box (a tile) of that nest in one task, and operands
 * whose axes follow the loops. Placing, tiling and emitting work on that form
 * alone, so they are the same for every operator.
 */
#ifndef LIBNPU_COMPILER_PLAN_H
#define LIBNPU_COMPILER_PLAN_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/param.h>

#include "graph.h"
#include "model.h"
#include "npu_timing.h"
#include "util.h"

#define NPU_MAX_LOOPS	 7
#define NPU_MAX_AXES	 7
#define NPU_MAX_OPERANDS 4

/* Buffers start on a multiple of this, in SRAM and in DRAM. */
#define NPU_BUFFER_ALIGN 32

/* No task that the compiler emits takes longer: this bounds the wait for a preemption. */
#define NPU_TILE_MAX_CYCLES 32768

/* Stands for "no operator" where a place in npu_graph.ops is expected. */
#define NPU_NO_OP (-1)

/**
 * struct npu_buffer - The storage of a tensor and of all its reshapes.
 * @bytes: Size.
 * @slot: Its slot in DRAM. Only buffers of NPU_SLOT_SCRATCH may become resident.
 * @offset: Where it starts in the slot, or in SRAM if it is resident.
 * @first: The first node that touches it.
 * @last: The last node that touches it.
 * @flip: DRAM holds it as uint8.
 * @gathered: A task reads it straight from DRAM, so it cannot be resident.
 * @resident: It lives in SRAM and never reaches DRAM.
 */
struct npu_buffer {
	uint32_t bytes;
	uint32_t slot;
	uint32_t offset;
	uint32_t first;
	uint32_t last;
	bool flip;
	bool gathered;
	bool resident;
};

/**
 * struct npu_loop - One loop of a node.
 * @extent: Its trips.
 * @granule: Tiles work best as a multiple of this; 0 for no preference.
 * @max_tile: The most that one task can take; 0 for no limit.
 * @reduces: The output is complete only after its last trip.
 */
struct npu_loop {
	uint32_t extent;
	uint32_t granule;
	uint32_t max_tile;
	bool reduces;
};

/**
 * struct npu_axis - How an axis of an operand follows the loops.
 * @size: Its length.
 * @stride: Bytes from one position to the next.
 * @loop: The loop that moves along it.
 * @step: Positions per trip of @loop. If 0, every tile takes the whole axis.
 * @tap_loop: The loop over a window's taps.
 * @dilation: Positions per trip of @tap_loop; 0 if there is no window.
 * @pad: Positions before the axis at which the loops start.
 * @share: If above 1, this many trips of @loop use one position.
 * @steps: If set, the positions that each trip of @loop uses.
 */
struct npu_axis {
	uint32_t size;
	int32_t stride;
	uint32_t loop;
	uint32_t step;
	uint32_t tap_loop;
	uint32_t dilation;
	uint32_t pad;
	uint32_t share;
	const struct npu_resize_step *steps;
};

/**
 * struct npu_operand - A strided view of a buffer.
 * @buffer: Place in &npu_plan.buffers.
 * @offset: Where position 0 of every axis is in the buffer.
 * @rank: Entries of @axes.
 * @axes: The axes.
 * @packed: These are weights, stored tile by tile: see npu_weights_span().
 * @direct: The task itself reads it from DRAM.
 * @op: The operator that pays for moving it.
 * @loops: A bit for each loop that it depends on; set by npu_plan_add_node().
 * @order: Its axes from the shortest stride to the longest; set by npu_plan_add_node().
 */
struct npu_operand {
	uint32_t buffer;
	uint32_t offset;
	uint32_t rank;
	struct npu_axis axes[NPU_MAX_AXES];
	bool packed;
	bool direct;
	int32_t op;
	uint32_t loops;
	uint8_t order[NPU_MAX_AXES];
};

/**
 * struct npu_tile - A box of a node's loops.
 * @start: The first trip of each loop.
 * @size: The trips of each loop.
 * @first: Every reducing loop is at its beginning.
 * @last: Every reducing loop reaches its end.
 */
struct npu_tile {
	uint32_t start[NPU_MAX_LOOPS];
	uint32_t size[NPU_MAX_LOOPS];
	bool first;
	bool last;
};

/**
 * struct npu_box - The part of an operand that a tile uses, and where it is in SRAM.
 * @addr: Address of its first position.
 * @start: That position, along each axis.
 * @size: Its length along each axis; 0 if the tile sees only padding.
 * @pad: Positions of padding that the tile sees before @start.
 * @stride: Bytes of SRAM from one position to the next.
 */
struct npu_box {
	uint32_t addr;
	uint32_t start[NPU_MAX_AXES];
	uint32_t size[NPU_MAX_AXES];
	uint32_t pad[NPU_MAX_AXES];
	int32_t stride[NPU_MAX_AXES];
};

/**
 * struct npu_tiling - How a node is cut into tiles.
 * @size: The size of a tile along each loop; the last may be smaller.
 * @order: The loops, outermost first.
 * @slot_bytes: SRAM for one tile of each operand; 0 if the operand is resident.
 * @moves: How many tiles of each operand move.
 * @nr_slots: How many of them SRAM holds at once.
 * @acc_bytes: SRAM for carried accumulators.
 * @bytes: All of that SRAM: the node's workspace.
 * @tasks: About how many tasks it takes.
 * @cycles: About how long, with a charge for each task.
 */
struct npu_tiling {
	uint32_t size[NPU_MAX_LOOPS];
	uint8_t order[NPU_MAX_LOOPS];
	uint32_t slot_bytes[NPU_MAX_OPERANDS];
	double moves[NPU_MAX_OPERANDS];
	uint32_t nr_slots[NPU_MAX_OPERANDS];
	uint32_t acc_bytes;
	uint32_t bytes;
	double tasks;
	double cycles;
};

/**
 * struct npu_search - The result of a search for a node's tiles.
 * @space: The SRAM that it could use; 0 if there has been no search.
 * @resident: A bit for each operand that was resident.
 * @best: What it found.
 */
struct npu_search {
	uint32_t space;
	uint32_t resident;
	struct npu_tiling best;
};

#define NPU_KEPT_SEARCHES 4

struct npu_node;

/**
 * struct npu_kernel - What differs between the kinds of node.
 * @cycles: Compute cycles of all tiles of the given size together; negative if
 *	the kernel cannot work with that size, nor with any that splits later loops further.
 * @build: Complete a copy of &npu_node.task for one tile. @boxes goes by operand,
 *	and @acc is the address of the accumulators.
 */
struct npu_kernel {
	double (*cycles)(const struct npu_node *node, const struct npu_target *target,
			 const uint32_t *size);
	void (*build)(const struct npu_node *node, const struct npu_tile *tile,
		      const struct npu_box *boxes, uint32_t acc, struct npu_task *task);
};

/**
 * struct npu_node - A loop nest that writes one operand.
 * @kernel: Its kind.
 * @task: What all its compute tasks have in common.
 * @op: The operator that it computes, or NPU_NO_OP.
 * @before: The operator that it has absorbed at its input, or NPU_NO_OP.
 * @after: The one that it has absorbed at its output, or NPU_NO_OP.
 * @loops: The loops, outermost first. Reducing loops come after those of the accumulators.
 * @nr_loops: Entries of @loops.
 * @hoist: If not 0, a loop that may also be made the outermost.
 * @acc_bytes: Size of one accumulator. There is one for each trip of the loops
 *	before the first that reduces.
 * @max_span: The most positions of an axis, padding included, that a task can name; 0 for any.
 * @operands: The output, then the inputs.
 * @nr_operands: Entries of @operands.
 * @memory: Memory that the node owns.
 * @floor: SRAM from here up holds no resident buffer while the node runs.
 * @tiling: The chosen tiling.
 * @searches: Earlier searches, by whether the first two operands were resident.
 */
struct npu_node {
	const struct npu_kernel *kernel;
	struct npu_task task;
	int32_t op;
	int32_t before;
	int32_t after;
	struct npu_loop loops[NPU_MAX_LOOPS];
	uint32_t nr_loops;
	uint32_t hoist;
	uint32_t acc_bytes;
	uint32_t max_span;
	struct npu_operand operands[NPU_MAX_OPERANDS];
	uint32_t nr_operands;
	void *memory;
	uint32_t floor;
	struct npu_tiling tiling;
	struct npu_search searches[NPU_KEPT_SEARCHES];
};

/**
 * struct npu_plan - A model on its way from graph to program.
 * @graph: The source.
 * @model: The result. Its weights hold the constants until they are packed.
 * @nodes: The nodes, in the order in which they run.
 * @nr_nodes: Entries of @nodes.
 * @buffers: The buffers.
 * @nr_buffers: Entries of @buffers.
 * @tensor_buffers: Each tensor's place in @buffers, or -1.
 * @resident_bytes: The end of the highest resident buffer.
 * @err: The first failure to add a buffer or a node. Nothing is added after it, so a run of such
 *	calls needs one check, at its end.
 */
struct npu_plan {
	const struct npu_graph *graph;
	struct npu_model *model;
	struct npu_node *nodes;
	uint32_t nr_nodes;
	struct npu_buffer *buffers;
	uint32_t nr_buffers;
	int32_t *tensor_buffers;
	uint32_t resident_bytes;
	int err;
};

static inline const struct npu_tensor *npu_op_input(const struct npu_plan *plan,
						    const struct npu_op *op, uint32_t i)
{
	return &plan->graph->tensors[op->inputs[i]];
}

static inline const struct npu_tensor *npu_op_output(const struct npu_plan *plan,
						     const struct npu_op *op)
{
	return &plan->graph->tensors[op->output];
}

/* An axis that moves one position with each trip of @loop. */
static inline struct npu_axis npu_axis_along(uint32_t loop, uint32_t size, int32_t stride)
{
	return (struct npu_axis){ .size = size, .stride = stride, .loop = loop, .step = 1 };
}

/* An axis of adjacent bytes that every tile takes whole. */
static inline struct npu_axis npu_axis_whole(uint32_t bytes)
{
	return (struct npu_axis){ .size = bytes, .stride = 1 };
}

/* A box of a batch of images, as a task names it. */
static inline struct npu_image npu_box_image(const struct npu_box *box)
{
	return (struct npu_image){ box->addr, box->stride[1], box->stride[2] };
}

/* Whether tasks use @operand where it is, so that no tile of it moves. */
static inline bool npu_operand_stays(const struct npu_plan *plan, const struct npu_operand *operand)
{
	return operand->direct || plan->buffers[operand->buffer].resident;
}

static inline uint32_t npu_trips(const struct npu_node *node, const uint32_t *size, uint32_t loop)
{
	return howmany(node->loops[loop].extent, size[loop]);
}

/* plan.c: building blocks of lowering. Those that make a buffer return its number. */
int npu_plan_init(struct npu_plan *plan, const struct npu_graph *graph, struct npu_model *model);
void npu_plan_fini(struct npu_plan *plan);
int npu_plan_add_buffer(struct npu_plan *plan, uint64_t bytes, uint32_t slot, bool flip);
int npu_plan_add_constant(struct npu_plan *plan, const void *data, uint32_t bytes);
int npu_plan_bind_tensor(struct npu_plan *plan, int32_t tensor);
int npu_plan_reserve_weights(struct npu_plan *plan, struct npu_buffer *buffer);
void npu_node_init(struct npu_node *node, const struct npu_plan *plan, const struct npu_op *op,
		   const struct npu_kernel *kernel, enum npu_opcode opcode);
struct npu_operand *npu_node_add_operand(struct npu_node *node, uint32_t buffer, uint32_t rank);
double npu_node_vector_cycles(const struct npu_node *node, const struct npu_target *target,
			      const uint32_t *size, double work);
/* The plan takes over @node->memory, even on failure. */
int npu_plan_add_node(struct npu_plan *plan, const struct npu_node *node);

/* lower.c: graph to nodes, with fusion, and the slots of the inputs and outputs. */
int npu_lower(struct npu_plan *plan);

/* weights.c: where a tile's weights are in their buffer, and writing them all there. */
uint32_t npu_weights_span(const struct npu_node *node, const struct npu_tile *tile,
			  uint32_t *offset);
void npu_weights_pack(const struct npu_plan *plan, const struct npu_node *node, uint8_t *buffer);

/* place.c: keep what fits below @limit in SRAM; then give the rest their offsets in scratch. */
int npu_place_resident(struct npu_plan *plan, uint32_t limit);
int npu_place_scratch(struct npu_plan *plan);

/* tile.c: set @node->tiling to the fastest that fits SRAM up to @budget; false if there is none. */
bool npu_tile_node(const struct npu_plan *plan, struct npu_node *node, uint32_t budget);
void npu_tile_first(const struct npu_node *node, struct npu_tile *tile);
bool npu_tile_next(const struct npu_node *node, struct npu_tile *tile);
/* Fill in the start, size and pad of @box. */
void npu_tile_box(const struct npu_operand *operand, const struct npu_tile *tile,
		  struct npu_box *box);

#endif /* LIBNPU_COMPILER_PLAN_H */
