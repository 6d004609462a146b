/* SPDX-License-Identifier: MIT */
/*
 * The timing model: what a task costs, from its shape and the target alone.
 *
 * The device charges these costs and the compiler schedules by them. Any bytes
 * may be passed as a task; the target must be within NPU_TARGET_PROPERTIES().
 */
#ifndef NPU_TIMING_H
#define NPU_TIMING_H

#include <linux/types.h>

#include "npu_counters.h"
#include "npu_isa.h"

#define NPU_DMA_SETUP_CYCLES		16
#define NPU_VECTOR_SETUP_CYCLES		8

/* Element operations that SOFTMAX spends on the reciprocal of a row's sum. */
#define NPU_SOFTMAX_ROW_WORK		16

/**
 * struct npu_task_cost - What one task costs.
 * @cycles: Time on its engine; at least 1.
 * @work: MACs, element operations or DMA bytes, by engine.
 * @macs: Multiply-accumulates, padding taps in and idle array lanes out.
 * @dram_read_bytes: Bytes read from DRAM.
 * @dram_write_bytes: Bytes written to DRAM.
 * @sram_read_bytes: Bytes read from SRAM.
 * @sram_write_bytes: Bytes written to SRAM.
 * @engine: &enum npu_engine.
 * @width: As in &struct npu_task_record.
 * @depth: As in &struct npu_task_record.
 *
 * For a task that npu_task_cost() accepts, every figure fits 32 bits.
 */
struct npu_task_cost {
	__u64 cycles;
	__u64 work;
	__u64 macs;
	__u64 dram_read_bytes;
	__u64 dram_write_bytes;
	__u64 sram_read_bytes;
	__u64 sram_write_bytes;
	__u32 engine;
	__u32 width;
	__u64 depth;
};

enum npu_task_verdict {
	NPU_TASK_VALID,
	NPU_TASK_BAD_OPCODE,
	NPU_TASK_BAD_FIELD,	/* a flag, a reserved field, or a size that is 0 or inconsistent */
	NPU_TASK_TOO_LONG,	/* above NPU_MAX_TASK_CYCLES or NPU_MAX_TASK_WORK */
};

/* Products saturate here: far above every limit, and far enough below overflow to add up. */
#define NPU_COST_CEILING (1ULL << 48)

static inline __u64 npu_cost_mul(__u64 a, __u64 b)
{
	__u64 product;

	if (__builtin_mul_overflow(a, b, &product) || product > NPU_COST_CEILING)
		return NPU_COST_CEILING;
	return product;
}

static inline __u64 npu_cost_div(__u64 a, __u32 b)
{
	return (a + b - 1) / b;
}

/* An @m x @k by @k x @n product on the output-stationary array. */
static inline __u64 npu_mac_cycles(const struct npu_target *target, __u64 m, __u64 n, __u64 k)
{
	__u64 folds = npu_cost_mul(npu_cost_div(m, target->mac_rows),
				   npu_cost_div(n, target->mac_cols));

	return npu_cost_mul(folds, target->mac_rows + target->mac_cols + k - 2);
}

/* The vector engine has a lane under each column of the array. */
static inline __u64 npu_vector_cycles(const struct npu_target *target, __u64 work)
{
	return NPU_VECTOR_SETUP_CYCLES + npu_cost_div(work, target->mac_cols);
}

/* The DMA engine is bound by DRAM bandwidth, and starts at most one run a cycle. */
static inline __u64 npu_dma_cycles(const struct npu_target *target, __u64 bytes, __u64 runs)
{
	__u64 cycles = npu_cost_div(bytes, target->dram_bytes_per_cycle);

	return NPU_DMA_SETUP_CYCLES + (cycles > runs ? cycles : runs);
}

/* The helpers of npu_task_cost() leave @cost->work 0 for a malformed shape. */
static inline void npu_cost_dma(const struct npu_task *task, const struct npu_target *target,
				struct npu_task_cost *cost)
{
	const struct npu_dma *dma = &task->dma;
	__u64 runs = npu_cost_mul(npu_cost_mul(dma->count[0], dma->count[1]), dma->count[2]);

	cost->work = npu_cost_mul(runs, dma->bytes);
	cost->cycles = npu_dma_cycles(target, cost->work, runs);
	cost->width = dma->slot + 1;
	if (task->opcode == NPU_OPCODE_STORE) {
		cost->sram_read_bytes = cost->work;
		cost->dram_write_bytes = cost->work;
	} else {
		cost->dram_read_bytes = cost->work;
		cost->sram_write_bytes = cost->work;
	}
}

static inline void npu_cost_gather(const struct npu_task *task, const struct npu_target *target,
				   struct npu_task_cost *cost)
{
	const struct npu_gather *g = &task->gather;

	if (!g->limit || g->limit > 0x7fffffff ||
	    (g->index_bytes != 2 && g->index_bytes != 4 && g->index_bytes != 8))
		return;
	npu_cost_dma(task, target, cost);
	cost->sram_read_bytes = (__u64)g->dma.count[2] * g->index_bytes;
}

static inline int npu_is_element_size(__u32 bytes)
{
	return bytes == 1 || bytes == 2 || bytes == 4;
}

/* The bytes of one of each thing that a window task touches. */
struct npu_window_sizes {
	__u32 in;
	__u32 weight;
	__u32 out;
	__u32 acc;
	__u32 channel;
};

static inline struct npu_window_sizes npu_window_sizes(const struct npu_task *task)
{
	const struct npu_window *w = &task->window;
	struct npu_window_sizes sizes = { 1, 1, 1, 4, NPU_CHANNEL_BYTES };

	if (task->opcode == NPU_OPCODE_ARGMAX)
		sizes.out = task->flags & NPU_TASK_WIDE ? 8 : 4;
	if (task->flags & NPU_TASK_TYPED) {
		sizes.in = w->typed.in_bytes;
		sizes.weight = w->typed.weight_bytes;
		sizes.out = w->typed.out_bytes;
		sizes.acc = 8;
		sizes.channel = w->channels == NPU_NO_CHANNELS ? 0 : sizeof(struct npu_channel);
	}
	return sizes;
}

/*
 * Pixels take the array's rows and output channels its columns. Each fold
 * streams its inputs and weights from SRAM anew. In DEPTHWISE every column has
 * an input of its own, so channels run in parallel and K is the kernel alone.
 * A cell multiplies bytes, so a product takes a cycle for each pair of them.
 */
static inline void npu_cost_mac(const struct npu_task *task, const struct npu_target *target,
				struct npu_task_cost *cost)
{
	const struct npu_window *w = &task->window;
	__u64 m = (__u64)w->out_h * w->out_w, n = w->out_c;
	__u64 k = (__u64)w->kernel_h * w->kernel_w;
	struct npu_window_sizes sizes = npu_window_sizes(task);
	__u64 streams = w->in_c;

	if (sizes.in > 2 || !sizes.weight || sizes.weight > 2)
		return;
	if (task->opcode == NPU_OPCODE_CONV) {
		k *= w->in_c;
		streams = npu_cost_div(n, target->mac_cols);
	} else if (w->out_c % w->in_c) {
		return;
	}
	cost->macs = npu_cost_mul(m * n, k);
	cost->work = cost->macs;
	cost->width = n;
	cost->depth = k * sizes.in * sizes.weight;
	cost->cycles = npu_mac_cycles(target, m, n, cost->depth);
	cost->sram_read_bytes += npu_cost_mul(m * streams, k * sizes.in) +
				 npu_cost_mul(npu_cost_div(m, target->mac_rows) * n,
					      k * sizes.weight);
	if (!(task->flags & NPU_TASK_ACC_OUT))
		cost->sram_read_bytes += n * sizes.channel +
					 (task->flags & NPU_TASK_ADD ? m * n : 0);
}

static inline void npu_cost_window(const struct npu_task *task, const struct npu_target *target,
				   struct npu_task_cost *cost)
{
	const struct npu_window *w = &task->window;
	__u64 outputs = (__u64)w->out_h * w->out_w * w->out_c;
	struct npu_window_sizes sizes = npu_window_sizes(task);

	if (!w->in_c || !w->stride_h || !w->stride_w || !w->dilation_h || !w->dilation_w)
		return;
	if ((task->flags & NPU_TASK_TYPED) &&
	    ((task->flags & NPU_TASK_ADD) || w->typed.rounding >= NPU_NR_ROUNDINGS ||
	     !npu_is_element_size(sizes.in) || !npu_is_element_size(sizes.out)))
		return;

	cost->sram_read_bytes = task->flags & NPU_TASK_ACC_IN ? sizes.acc * outputs : 0;
	cost->sram_write_bytes = (task->flags & NPU_TASK_ACC_OUT ? sizes.acc : sizes.out) * outputs;

	if (cost->engine == NPU_ENGINE_MAC) {
		npu_cost_mac(task, target, cost);
	} else if (w->in_c == w->out_c) {
		cost->work = npu_cost_mul(outputs, (__u64)w->kernel_h * w->kernel_w * sizes.in);
		cost->sram_read_bytes += cost->work;
	}
}

/* A lane takes a byte a cycle, so the widest of a function's elements sets its pace. */
static inline __u32 npu_calc_pace(const struct npu_calc *calc)
{
	__u32 i, widest = 0;

	for (i = 0; i <= npu_function_inputs((enum npu_function)calc->function); i++) {
		if (!npu_is_element_size(calc->bytes[i]))
			return 0;
		widest = calc->bytes[i] > widest ? calc->bytes[i] : widest;
	}
	return widest;
}

static inline void npu_cost_calc(const struct npu_calc *calc, struct npu_task_cost *cost)
{
	enum npu_function function = (enum npu_function)calc->function;
	__u64 elements = 1;
	__u32 i;

	if (calc->function >= NPU_NR_FUNCTIONS)
		return;
	for (i = 0; i < NPU_VIEW_DIMS; i++)
		elements = npu_cost_mul(elements, calc->size[i]);
	cost->work = elements * npu_calc_pace(calc);
	cost->sram_write_bytes = elements * calc->bytes[NPU_CALC_OUT];
	cost->sram_read_bytes = npu_function_table_bytes(function);
	for (i = 1; i <= npu_function_inputs(function); i++)
		cost->sram_read_bytes += elements * calc->bytes[i];
}

static inline void npu_cost_elementwise(const struct npu_task *task, struct npu_task_cost *cost)
{
	int i;

	cost->work = 1;
	for (i = 0; i < NPU_VIEW_DIMS; i++)
		cost->work = npu_cost_mul(cost->work, task->elementwise.size[i]);
	cost->sram_write_bytes = cost->work;
	if (task->opcode == NPU_OPCODE_COPY)
		cost->sram_read_bytes = cost->work;
	else if (task->opcode == NPU_OPCODE_LOOKUP)
		cost->sram_read_bytes = cost->work + NPU_LOOKUP_BYTES;
	else if (task->opcode != NPU_OPCODE_FILL)
		cost->sram_read_bytes = 2 * cost->work;
}

static inline void npu_cost_softmax(const struct npu_task *task, struct npu_task_cost *cost)
{
	const struct npu_softmax *s = &task->softmax;
	__u64 elements = npu_cost_mul(s->rows, s->depth), rows = s->rows;

	if (!elements || (s->passes & ~NPU_SOFTMAX_ALL))
		return;

	cost->work = elements * ((s->passes & 1) + (s->passes >> 1 & 1) + (s->passes >> 2));
	cost->sram_read_bytes = cost->work + NPU_SOFTMAX_TABLE_BYTES;
	if (s->passes & NPU_SOFTMAX_OUT) {
		cost->work += rows * NPU_SOFTMAX_ROW_WORK;
		cost->sram_write_bytes = elements;
	}
	if (task->flags & NPU_TASK_ACC_IN)
		cost->sram_read_bytes += rows * NPU_SOFTMAX_ACC_BYTES;
	if (task->flags & NPU_TASK_ACC_OUT)
		cost->sram_write_bytes += rows * NPU_SOFTMAX_ACC_BYTES;
}

static inline void npu_cost_resize(const struct npu_task *task, struct npu_task_cost *cost)
{
	const struct npu_resize *r = &task->resize;
	__u64 outputs = (__u64)r->out_h * r->out_w * r->channels;

	if (!r->in_h || !r->in_w)
		return;

	cost->work = task->opcode == NPU_OPCODE_NEAREST ? outputs : 4 * outputs;
	cost->sram_read_bytes = cost->work + sizeof(struct npu_resize_step) * (r->out_h + r->out_w);
	cost->sram_write_bytes = outputs;
}

/* One past the last byte of its slot that a valid DMA task may reach. */
static inline __u64 npu_dma_slot_end(const struct npu_task *task)
{
	const struct npu_dma *dma = &task->dma;
	__u64 last = (task->opcode == NPU_OPCODE_GATHER ? task->gather.limit : dma->count[2]) - 1;

	return (__u64)dma->offset + dma->bytes + (__u64)(dma->count[0] - 1) * dma->dram_stride[0] +
	       (__u64)(dma->count[1] - 1) * dma->dram_stride[1] + last * dma->dram_stride[2];
}

#define NPU_OPCODE_TRAITS(NAME, name, ENGINE, flags) { NPU_ENGINE_##ENGINE, flags },

/**
 * npu_task_cost() - Check a task's shape and work out its cost.
 * @task: The task. Its addresses and after[] are not looked at.
 * @target: The device.
 * @cost: Filled in; meaningful only if the task is valid.
 *
 * Return: NPU_TASK_VALID, which is 0, or why the task faults.
 */
static inline enum npu_task_verdict npu_task_cost(const struct npu_task *task,
						  const struct npu_target *target,
						  struct npu_task_cost *cost)
{
	static const struct {
		__u8 engine;
		__u8 flags;
	} traits[] = { NPU_OPCODES(NPU_OPCODE_TRAITS) };

	__builtin_memset(cost, 0, sizeof(*cost));
	if (task->opcode == NPU_OPCODE_INVALID || task->opcode >= NPU_NR_OPCODES)
		return NPU_TASK_BAD_OPCODE;
	cost->engine = traits[task->opcode - 1].engine;
	if (task->reserved || (task->flags & ~traits[task->opcode - 1].flags))
		return NPU_TASK_BAD_FIELD;

	if (task->opcode <= NPU_OPCODE_STORE)
		npu_cost_dma(task, target, cost);
	else if (task->opcode <= NPU_OPCODE_ARGMAX)
		npu_cost_window(task, target, cost);
	else if (task->opcode <= NPU_OPCODE_MUL)
		npu_cost_elementwise(task, cost);
	else if (task->opcode == NPU_OPCODE_SOFTMAX)
		npu_cost_softmax(task, cost);
	else if (task->opcode <= NPU_OPCODE_BILINEAR_F32)
		npu_cost_resize(task, cost);
	else if (task->opcode == NPU_OPCODE_CALC)
		npu_cost_calc(&task->calc, cost);
	else
		npu_cost_gather(task, target, cost);

	if (!cost->work)
		return NPU_TASK_BAD_FIELD;
	if (cost->engine == NPU_ENGINE_VECTOR)
		cost->cycles = npu_vector_cycles(target, cost->work);
	if (cost->cycles > NPU_MAX_TASK_CYCLES || cost->work > NPU_MAX_TASK_WORK)
		return NPU_TASK_TOO_LONG;
	return NPU_TASK_VALID;
}

#endif /* NPU_TIMING_H */
