// SPDX-License-Identifier: MIT
/*
 * Operators on constants.
 *
 * A converter that does not know the batch size has the model work out its own shapes, in small
 * tensors of integers and sometimes floats. Shapes are static here, so all that folds.
 */
#include <errno.h>
#include <math.h>
#include <sys/param.h>

#include "graph_check.h"
#include "moves.h"
#include "util.h"

#define NUMBERS (NPU_TYPES(INT32) | NPU_TYPES(INT64) | NPU_TYPES(FLOAT32))

static double get_real(const struct npu_tensor *tensor, size_t i)
{
	union npu_float_bits x = { (int32_t)npu_tensor_int(tensor, i) };

	return tensor->type == NPU_TYPE_FLOAT32 ? x.value : (double)npu_tensor_int(tensor, i);
}

static void put_int(const struct npu_tensor *tensor, size_t i, int64_t value)
{
	size_t size = npu_type_size(tensor->type);

	memcpy((char *)tensor->folded + i * size, &value, size);
}

static void put_real(const struct npu_tensor *tensor, size_t i, double value)
{
	union npu_float_bits x = { .value = (float)value };

	put_int(tensor, i,
		tensor->type == NPU_TYPE_FLOAT32 ? x.bits :
						   (int64_t)fmin(fmax(value, -0x1p62), 0x1p62));
}

static bool folds_integers(enum npu_op_type type)
{
	switch (type) {
	case NPU_OP_ADD ... NPU_OP_MUL:
	case NPU_OP_DIV:
	case NPU_OP_FLOOR_DIV:
	case NPU_OP_FLOOR_MOD:
	case NPU_OP_MAXIMUM:
	case NPU_OP_MINIMUM:
	case NPU_OP_NEG:
	case NPU_OP_ABS:
	case NPU_OP_SUM:
	case NPU_OP_REDUCE_MAX:
	case NPU_OP_REDUCE_PROD:
		return true;
	default:
		return false;
	}
}

/* Sums and products wrap. The divisor is not 0. */
static uint64_t apply_int(enum npu_op_type type, int64_t a, int64_t b)
{
	bool divides = type == NPU_OP_DIV || type == NPU_OP_FLOOR_DIV || type == NPU_OP_FLOOR_MOD;
	uint64_t quotient = !divides ? 0 : b == -1 ? -(uint64_t)a : a / b;

	if (divides && type != NPU_OP_DIV && quotient * b != a && (a < 0) != (b < 0))
		quotient--;
	switch (type) {
	case NPU_OP_ADD:
	case NPU_OP_SUM:
		return (uint64_t)a + b;
	case NPU_OP_SUB:
		return (uint64_t)a - b;
	case NPU_OP_MUL:
	case NPU_OP_REDUCE_PROD:
		return (uint64_t)a * b;
	case NPU_OP_MAXIMUM:
	case NPU_OP_REDUCE_MAX:
		return MAX(a, b);
	case NPU_OP_MINIMUM:
		return MIN(a, b);
	case NPU_OP_NEG:
	case NPU_OP_ABS:
		return type == NPU_OP_NEG || a < 0 ? -(uint64_t)a : a;
	default:
		return type == NPU_OP_FLOOR_MOD ? a - quotient * b : quotient;
	}
}

static int set_folded(struct npu_check *c)
{
	c->op.placement = NPU_PLACE_FOLDED;
	if (c->out.elements > NPU_MAX_FOLDED)
		return npu_fail(-EOPNOTSUPP, "it works on more than %d constants", NPU_MAX_FOLDED);
	return 0;
}

int npu_check_folded(struct npu_check *c)
{
	const struct npu_tensor *y = npu_check_input(c, c->op.nr_inputs - 1);
	enum npu_op_type type = c->op.type;
	bool divides = type == NPU_OP_DIV || type == NPU_OP_FLOOR_DIV || type == NPU_OP_FLOOR_MOD;

	if (c->x->type != c->out.type || y->type != c->out.type)
		return npu_fail(-EINVAL, "its inputs and output differ in type");
	if (c->x->elements > NPU_MAX_FOLDED)
		return npu_fail(-EOPNOTSUPP, "it works on more than %d constants", NPU_MAX_FOLDED);
	if (npu_tensor_is_int(y) && (!folds_integers(type) || c->op.activation))
		return npu_fail(-EOPNOTSUPP, "its input is %s", npu_type_name(y->type));
	for (uint32_t i = 0; divides && npu_tensor_is_int(y) && i < y->elements; i++)
		if (!npu_tensor_int(y, i))
			return npu_fail(-EINVAL, "it divides by 0");
	return set_folded(c);
}

int npu_check_shape(struct npu_check *c)
{
	int64_t rank = c->x->rank;

	if (!npu_tensor_is_int(&c->out))
		return npu_fail(-EINVAL, "its output is %s, not int32 or int64",
				npu_type_name(c->out.type));
	return npu_tensor_set_shape(&c->out, 1, &rank) ?: set_folded(c);
}

/* The device can drop the upper bytes of an integer, since that is a move. */
int npu_check_cast(struct npu_check *c)
{
	bool moves = c->x->type == c->out.type ||
		     (c->x->type == NPU_TYPE_INT64 && c->out.type == NPU_TYPE_INT32);
	int err = npu_check_type(c->x, "input", NUMBERS) ?:
							   npu_check_type(&c->out, "output", NUMBERS);

	err = err ?: npu_check_keep_shape(c);
	if (!err && !c->x->data && !moves)
		return npu_fail(-EOPNOTSUPP, "its input is not constant");
	return err ?: c->x->data ? set_folded(c) : 0;
}

/* All inputs are constant numbers of the output's type. */
static int check_constants(struct npu_check *c)
{
	c->op.nr_inputs = c->desc.nr_inputs;
	for (uint32_t i = 0; i < c->op.nr_inputs; i++) {
		const struct npu_tensor *in = npu_check_input(c, i);

		if (!in->data && in->elements)
			return npu_fail(-EOPNOTSUPP, "its input is not constant");
		if (npu_check_type(in, "input", NUMBERS & 1U << c->out.type))
			return -EOPNOTSUPP;
	}
	return 0;
}

int npu_check_broadcast_args(struct npu_check *c)
{
	int64_t length = MAX(c->x->elements, npu_check_input(c, 1)->elements);

	return check_constants(c) ?: npu_tensor_set_shape(&c->out, 1, &length) ?: set_folded(c);
}

int npu_check_range(struct npu_check *c)
{
	const struct npu_tensor *limit = npu_check_input(c, 1), *delta = npu_check_input(c, 2);
	int err = check_constants(c);
	int64_t length;
	double steps;

	if (err)
		return err;
	if (c->x->elements != 1 || limit->elements != 1 || delta->elements != 1)
		return npu_fail(-EINVAL, "its inputs are not scalars");
	steps = (get_real(limit, 0) - get_real(c->x, 0)) / get_real(delta, 0);
	if (!isfinite(steps) || steps < 0)
		return npu_fail(-EINVAL, "it never reaches its limit");
	length = (int64_t)fminf(ceilf((float)steps), NPU_MAX_FOLDED + 1);
	return npu_tensor_set_shape(&c->out, 1, &length) ?: set_folded(c);
}

struct folder {
	const struct npu_graph *graph;
	const struct npu_op *op;
	const struct npu_tensor *a;
	const struct npu_tensor *b;
	const struct npu_tensor *out;
};

static int fold_move(void *context, const struct npu_move *move)
{
	const struct folder *f = context;
	const struct npu_tensor *tensors = f->graph->tensors;
	uint32_t count = 1;

	for (uint32_t i = 0; i < move->rank; i++)
		count *= move->shape[i];
	for (uint32_t n = 0; n < count; n++) {
		uint32_t to = move->to.offset, from = move->from.offset, rest = n;

		for (uint32_t i = 0; i < move->rank; rest /= move->shape[i++]) {
			to += rest % move->shape[i] * move->to.stride[i];
			from += rest % move->shape[i] * move->from.stride[i];
		}
		put_int(&tensors[move->to.tensor], to,
			move->from.tensor == NPU_NO_TENSOR ?
				f->op->pad.value :
				npu_tensor_int(&tensors[move->from.tensor], from));
	}
	return 0;
}

/* Where element @n of @whole is in an array whose dimensions are @whole's or 1. */
static uint32_t broadcast_index(const struct npu_tensor *whole, const uint32_t *shape, uint32_t n)
{
	uint32_t index = 0, stride = 1;

	for (uint32_t i = whole->rank; i--; n /= whole->shape[i], stride *= shape[i])
		index += n % whole->shape[i] % shape[i] * stride;
	return index;
}

static void fold_elementwise(const struct folder *f)
{
	const struct npu_step step = npu_op_step(f->op);

	for (uint32_t n = 0; n < f->out->elements; n++) {
		uint32_t i = n, k = n;

		if (f->op->nr_inputs == 2) {
			i = broadcast_index(f->out, f->op->broadcast.shape[0], n);
			k = broadcast_index(f->out, f->op->broadcast.shape[1], n);
		}
		if (npu_tensor_is_int(f->out))
			put_int(f->out, n,
				(int64_t)apply_int(step.type, npu_tensor_int(f->a, i),
						   npu_tensor_int(f->b, k)));
		else
			put_real(f->out, n,
				 npu_step_apply(&step, (float)get_real(f->a, i),
						(float)get_real(f->b, k)));
	}
}

/* A quantised input is empty, and the result is what the reference starts from. */
static void fold_reduction(const struct folder *f)
{
	int64_t start = f->op->type == NPU_OP_REDUCE_PROD;
	uint32_t shape[NPU_MAX_RANK];

	if (f->op->type == NPU_OP_REDUCE_MAX && f->out->type != NPU_TYPE_UINT8)
		start = INT64_MIN >> (64 - 8 * npu_type_size(f->out->type));
	for (uint32_t n = 0; n < f->out->elements; n++)
		put_int(f->out, n, start);
	for (uint32_t i = 0; i < f->a->rank; i++)
		shape[i] = f->op->reduce.axes >> i & 1 ? 1 : f->a->shape[i];
	for (uint32_t n = 0; n < f->a->elements; n++) {
		uint32_t at = broadcast_index(f->a, shape, n);

		put_int(f->out, at,
			(int64_t)apply_int(f->op->type, npu_tensor_int(f->out, at),
					   npu_tensor_int(f->a, n)));
	}
}

static int64_t gathered(const struct folder *f, uint32_t n)
{
	const struct npu_gather_params *g = &f->op->gather;
	uint32_t row = n / g->inner / g->count;
	int64_t index = npu_tensor_int(f->b, row / g->outer * g->count + n / g->inner % g->count);

	return npu_tensor_int(f->a, ((size_t)row * g->limit + index) * g->inner + n % g->inner);
}

/* The dimension of @shape that stands @back places from its end, or 1. */
static int64_t from_end(const struct npu_tensor *shape, uint32_t back)
{
	return back <= shape->elements ? npu_tensor_int(shape, shape->elements - back) : 1;
}

static void fold_element(const struct folder *f, uint32_t n)
{
	uint32_t back = f->out->elements - n;

	if (f->op->type == NPU_OP_SHAPE)
		put_int(f->out, n, f->a->shape[n]);
	else if (f->op->type == NPU_OP_GATHER)
		put_int(f->out, n, gathered(f, n));
	else if (f->op->type == NPU_OP_BROADCAST_ARGS)
		put_int(f->out, n, from_end(from_end(f->a, back) == 1 ? f->b : f->a, back));
	else if (f->op->type == NPU_OP_RANGE)
		put_real(f->out, n,
			 n ? get_real(f->out, n - 1) + get_real(f->b, 0) : get_real(f->a, 0));
	else if (npu_tensor_is_int(f->a) && npu_tensor_is_int(f->out))
		put_int(f->out, n, npu_tensor_int(f->a, n));
	else
		put_real(f->out, n, get_real(f->a, n));
}

void npu_fold(const struct npu_graph *graph, const struct npu_op *op)
{
	struct folder f = { graph, op };

	if (!op->nr_outputs || (op->nr_outputs == 1 && !graph->tensors[op->output].elements))
		return;
	f.a = &graph->tensors[op->inputs[0]];
	f.b = &graph->tensors[op->inputs[op->nr_inputs - 1]];
	f.out = &graph->tensors[op->output];

	switch (npu_op_kind(op)) {
	case NPU_KIND_VIEW:
	case NPU_KIND_MOVE:
		npu_op_moves(graph, op, fold_move, &f);
		break;
	case NPU_KIND_UNARY:
	case NPU_KIND_BINARY:
		fold_elementwise(&f);
		break;
	case NPU_KIND_REDUCTION:
		fold_reduction(&f);
		break;
	default:
		for (uint32_t n = 0; n < f.out->elements; n++)
			fold_element(&f, n);
		break;
	}
}
