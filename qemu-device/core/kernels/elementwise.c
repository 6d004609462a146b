// SPDX-License-Identifier: GPL-2.0-or-later
/* The elementwise opcodes in portable C: FILL, COPY, LOOKUP, ADD, SUB and MUL. */
#include <string.h>

#include "kernels.h"

#define INNER (NPU_VIEW_DIMS - 1)

/* Does a step along @dim land just past the innermost run? */
static bool continues_run(const struct npu_view *view, int dim, int64_t run)
{
	return view->stride[dim] == view->stride[INNER] * run;
}

/* Fold outer dimensions into the innermost for as long as every view allows. */
static void lengthen_runs(struct npu_elementwise *e)
{
	for (int dim = INNER - 1; dim >= 0; dim--) {
		uint32_t run = e->size[INNER];

		if (e->size[dim] == 1)
			continue;
		if (run == 1) {
			e->out.stride[INNER] = e->out.stride[dim];
			e->a.stride[INNER] = e->a.stride[dim];
			e->b.stride[INNER] = e->b.stride[dim];
		} else if (!continues_run(&e->out, dim, run) || !continues_run(&e->a, dim, run) ||
			   !continues_run(&e->b, dim, run)) {
			return;
		}
		e->size[INNER] *= e->size[dim];
		e->size[dim] = 1;
	}
}

void npu_elementwise_walk(const struct npu_task *task, uint8_t *sram, npu_run_fn *fn)
{
	struct npu_elementwise e = task->elementwise;
	struct npu_run run;

	if (task->opcode == NPU_OPCODE_FILL)
		e.a = e.out;
	if (task->opcode < NPU_OPCODE_ADD)
		e.b = e.out;
	lengthen_runs(&e);

	run.count = e.size[INNER];
	run.out_step = e.out.stride[INNER];
	run.a_step = e.a.stride[INNER];
	run.b_step = e.b.stride[INNER];
	for (uint32_t i = 0; i < e.size[0]; i++) {
		for (uint32_t j = 0; j < e.size[1]; j++) {
			for (uint32_t k = 0; k < e.size[2]; k++) {
				run.out = sram + npu_run_address(&e.out, i, j, k);
				run.a = sram + npu_run_address(&e.a, i, j, k);
				run.b = sram + npu_run_address(&e.b, i, j, k);
				fn(task, sram, &run);
			}
		}
	}
}

static void run_fill(struct npu_run r, uint8_t value)
{
	if (r.out_step == 1) {
		memset(r.out, value, r.count);
		return;
	}
	for (ptrdiff_t i = 0; i < r.count; i++)
		r.out[i * r.out_step] = value;
}

static void run_copy(struct npu_run r)
{
	if (r.out_step == 1 && r.a_step == 1) {
		memmove(r.out, r.a, r.count);
		return;
	}
	for (ptrdiff_t i = 0; i < r.count; i++)
		r.out[i * r.out_step] = r.a[i * r.a_step];
}

static void run_lookup(struct npu_run r, const uint8_t *table)
{
	const uint8_t *zero = table + 128;

	for (ptrdiff_t i = 0; i < r.count; i++)
		r.out[i * r.out_step] = zero[(int8_t)r.a[i * r.a_step]];
}

static inline void run_binary(struct npu_run r, struct npu_arith arith,
			      int8_t (*op)(int8_t, int8_t, const struct npu_arith *))
{
	for (ptrdiff_t i = 0; i < r.count; i++)
		r.out[i * r.out_step] = op((int8_t)r.a[i * r.a_step], (int8_t)r.b[i * r.b_step],
					   &arith);
}

void npu_elementwise_portable(const struct npu_task *task, const uint8_t *sram,
			      const struct npu_run *run)
{
	const struct npu_elementwise *e = &task->elementwise;

	switch (task->opcode) {
	case NPU_OPCODE_FILL:
		run_fill(*run, e->value);
		break;
	case NPU_OPCODE_COPY:
		run_copy(*run);
		break;
	case NPU_OPCODE_LOOKUP:
		run_lookup(*run, sram + e->table);
		break;
	case NPU_OPCODE_ADD:
		run_binary(*run, e->arith, npu_add);
		break;
	case NPU_OPCODE_SUB:
		run_binary(*run, e->arith, npu_sub);
		break;
	default:
		run_binary(*run, e->arith, npu_mul);
		break;
	}
}
