// SPDX-License-Identifier: MIT
/*
 * Float functions of one value.
 *
 * A converter leaves an operator that it cannot quantise in float, after a DEQUANTIZE. Such a
 * tensor still has no more different values than its origin, so the back end can tabulate it.
 */
#include <errno.h>
#include <math.h>

#include "graph_check.h"
#include "util.h"

static float activate(enum npu_activation activation, float x)
{
	if (activation == NPU_ACTIVATION_NONE)
		return x;
	if (activation == NPU_ACTIVATION_RELU_N1_TO_1)
		return fminf(fmaxf(x, -1), 1);
	return fminf(fmaxf(x, 0), activation == NPU_ACTIVATION_RELU6 ? 6 : INFINITY);
}

static float gelu(float x, bool approximate)
{
	const float root_2_by_pi = (float)(M_2_SQRTPI * M_SQRT1_2);

	if (approximate)
		return (float)(0.5f * x * (1 + tanh(root_2_by_pi * (x + 0.044715f * pow(x, 3)))));
	return 0.5f * x * erfcf(x * (float)-M_SQRT1_2);
}

static float floor_mod(float a, float b)
{
	float rest = fmodf(a, b);

	return rest != 0 && (b < 0) != (rest < 0) ? rest + b : rest;
}

static float apply(const struct npu_step *step, float a, float b)
{
	/* clang-format off */
	switch (step->type) {
	case NPU_OP_ADD:		return a + b;
	case NPU_OP_SUB:		return a - b;
	case NPU_OP_MUL:		return a * b;
	case NPU_OP_DIV:		return a / b;
	case NPU_OP_POW:		return powf(a, b);
	case NPU_OP_MAXIMUM:		return a > b ? a : b;
	case NPU_OP_MINIMUM:		return a < b ? a : b;
	case NPU_OP_SQUARED_DIFFERENCE:	return (a - b) * (a - b);
	case NPU_OP_FLOOR_DIV:		return (float)floor((double)a / b);
	case NPU_OP_FLOOR_MOD:		return floor_mod(a, b);
	case NPU_OP_RELU:		return activate(NPU_ACTIVATION_RELU, a);
	case NPU_OP_RELU6:		return activate(NPU_ACTIVATION_RELU6, a);
	case NPU_OP_RELU_N1_TO_1:	return activate(NPU_ACTIVATION_RELU_N1_TO_1, a);
	case NPU_OP_RELU_0_TO_1:	return fminf(fmaxf(a, 0), 1);
	case NPU_OP_LEAKY_RELU:		return a > 0 ? a : a * step->constant;
	case NPU_OP_HARD_SWISH:		return a * activate(NPU_ACTIVATION_RELU6, a + 3) / 6;
	case NPU_OP_LOGISTIC:		return a < -9 ? expf(a) : 1 / (1 + expf(-a));
	case NPU_OP_TANH:		return tanhf(a);
	case NPU_OP_GELU:		return gelu(a, step->constant != 0);
	case NPU_OP_ELU:		return a < 0 ? expm1f(a) : a;
	case NPU_OP_EXP:		return expf(a);
	case NPU_OP_LOG:		return logf(a);
	case NPU_OP_ABS:		return fabsf(a);
	case NPU_OP_NEG:		return -a;
	case NPU_OP_SQRT:		return sqrtf(a);
	case NPU_OP_RSQRT:		return 1 / sqrtf(a);
	case NPU_OP_SQUARE:		return a * a;
	case NPU_OP_SIN:		return sinf(a);
	case NPU_OP_COS:		return cosf(a);
	case NPU_OP_FLOOR:		return floorf(a);
	case NPU_OP_CEIL:		return ceilf(a);
	default:			return rintf(a) + 0;
	}
	/* clang-format on */
}

float npu_step_apply(const struct npu_step *step, float a, float b)
{
	return activate(step->activation, apply(step, a, b));
}

struct npu_step npu_op_step(const struct npu_op *op)
{
	return (struct npu_step){ op->type, op->activation, op->nr_inputs,
				  op->nr_inputs == 1 ? op->alpha : 0 };
}

float npu_formula_value(const struct npu_graph *graph, const struct npu_formula *formula, int32_t q)
{
	const struct npu_tensor *origin = &graph->tensors[formula->origin];
	float stack[NPU_MAX_FORMULA] = { 0 };
	uint32_t top = 0;

	for (uint32_t i = 0; i < formula->nr_steps; i++) {
		const struct npu_step *step = &formula->steps[i];

		top -= step->nr_inputs;
		if (step->nr_inputs)
			stack[top] = npu_step_apply(step, stack[top],
						    stack[top + step->nr_inputs - 1]);
		else if (step->type == NPU_OP_DEQUANTIZE)
			stack[top] = npu_dequantize(q - origin->zero_point, origin->scale);
		else
			stack[top] = step->constant;
		top++;
	}
	return stack[0];
}

static int append(struct npu_formula *formula, const struct npu_step *steps, uint32_t count)
{
	if (formula->nr_steps + count > NPU_MAX_FORMULA)
		return npu_fail(-EOPNOTSUPP, "its float function has more than %d steps",
				NPU_MAX_FORMULA);
	memcpy(formula->steps + formula->nr_steps, steps, count * sizeof(*steps));
	formula->nr_steps += count;
	return 0;
}

static int append_operand(struct npu_formula *formula, const struct npu_tensor *operand)
{
	const struct npu_formula *theirs = operand->formula;
	struct npu_step constant = { NPU_OP_FILL };

	if (operand->data && operand->type == NPU_TYPE_FLOAT32 && operand->elements == 1) {
		memcpy(&constant.constant, operand->data, sizeof(float));
		return append(formula, &constant, 1);
	}
	if (!theirs)
		return npu_fail(-EOPNOTSUPP, "its input is %s", npu_type_name(operand->type));
	if (formula->origin != NPU_NO_TENSOR && formula->origin != theirs->origin)
		return npu_fail(-EOPNOTSUPP, "it combines two tensors in float32");
	formula->origin = theirs->origin;
	return append(formula, theirs->steps, theirs->nr_steps);
}

int npu_check_formula(struct npu_check *c)
{
	struct npu_step step = npu_op_step(&c->op);
	int err = npu_check_type(c->x, "input",
				 c->op.type == NPU_OP_PRELU ? 0 : NPU_TYPES(FLOAT32));

	c->op.placement = NPU_PLACE_FORMULA;
	c->formula.origin = NPU_NO_TENSOR;
	for (uint32_t i = 0; !err && i < c->op.nr_inputs; i++)
		err = append_operand(&c->formula, npu_check_input(c, i));
	err = err ?: npu_check_type(&c->out, "output", NPU_TYPES(FLOAT32));
	return err ?: append(&c->formula, &step, 1);
}
