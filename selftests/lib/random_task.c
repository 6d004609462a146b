// SPDX-License-Identifier: GPL-2.0-only
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "npu_timing.h"
#include "random_task.h"

#define MAX_OPERANDS 6
#define MAX_WORK     400000

struct maker {
	unsigned short *seed;
	struct npu_task *task;
	struct {
		__u32 *addr;
		uint32_t bytes;
	} operands[MAX_OPERANDS];
	int nr_operands;
};

static int pick(struct maker *m, int lo, int hi)
{
	return lo + (int)(nrand48(m->seed) % (hi - lo + 1));
}

static bool one_in(struct maker *m, int n)
{
	return pick(m, 1, n) == 1;
}

/* Mostly up to @usual, and now and then up to @rare. */
static int pick_size(struct maker *m, int usual, int rare)
{
	return pick(m, 1, one_in(m, 6) ? rare : usual);
}

static int pick_gap(struct maker *m)
{
	return one_in(m, 3) ? pick(m, 1, 9) : 0;
}

static int8_t pick_byte(struct maker *m)
{
	if (one_in(m, 4))
		return one_in(m, 2) ? INT8_MIN : INT8_MAX;
	return (int8_t)pick(m, INT8_MIN, INT8_MAX);
}

/* Powers of two give many ties. */
static int32_t pick_multiplier(struct maker *m)
{
	static const int32_t edges[] = { 0, 1, -1, 1 << 30, 1 << 30, INT32_MAX, INT32_MIN };

	if (one_in(m, 4))
		return edges[pick(m, 0, sizeof(edges) / sizeof(edges[0]) - 1)];
	return (int32_t)jrand48(m->seed);
}

static int8_t pick_shift(struct maker *m, int usual)
{
	if (one_in(m, 8))
		return (int8_t)(one_in(m, 3) ? pick_byte(m) : pick(m, -33, 33));
	return (int8_t)(usual + pick(m, -2, 2));
}

static void pick_requant(struct maker *m, struct npu_requant *q, int usual_shift)
{
	q->multiplier = pick_multiplier(m);
	q->shift = pick_shift(m, usual_shift);
	q->zero = pick_byte(m);
	q->min = (int8_t)(one_in(m, 6) ? pick_byte(m) : INT8_MIN);
	q->min = (int8_t)(one_in(m, 4) ? q->zero - one_in(m, 3) : q->min);
	q->max = (int8_t)(one_in(m, 6) ? pick_byte(m) : INT8_MAX);
}

static void pick_arith(struct maker *m, struct npu_arith *q, int usual_shift)
{
	q->a_multiplier = pick_multiplier(m);
	q->b_multiplier = pick_multiplier(m);
	q->a_shift = pick_shift(m, -1);
	q->b_shift = pick_shift(m, -1);
	q->a_zero = pick_byte(m);
	q->b_zero = pick_byte(m);
	pick_requant(m, &q->out, usual_shift);
}

/* The operand's address will be added to @addr. */
static void add_operand(struct maker *m, __u32 *addr, uint32_t bytes)
{
	*addr = 0;
	m->operands[m->nr_operands].addr = addr;
	m->operands[m->nr_operands++].bytes = bytes;
}

static void add_image(struct maker *m, struct npu_image *image, int h, int w, int pixel_bytes)
{
	if (!h || !w)
		return;
	image->pixel_stride = pixel_bytes + pick_gap(m);
	image->row_stride = w * image->pixel_stride + pick_gap(m);
	add_operand(m, &image->addr,
		    (h - 1) * image->row_stride + (w - 1) * image->pixel_stride + pixel_bytes);
}

static void add_view(struct maker *m, struct npu_view *view, const __u32 *size, bool input,
		     int bytes)
{
	int span = bytes, behind = 0;

	for (int i = NPU_VIEW_DIMS - 1; i >= 0; i--) {
		int stride = input && one_in(m, 6) ? 0 : span + (one_in(m, 3) ? pick_gap(m) : 0);
		int reach = ((int)size[i] - 1) * stride;
		bool backwards = one_in(m, 12);

		view->stride[i] = backwards ? -stride : stride;
		behind += backwards ? reach : 0;
		span += reach;
	}
	add_operand(m, &view->addr, span);
	view->addr = behind;
}

/* In a random order, so that each gets its turn at the end of SRAM. */
static uint32_t place_operands(struct maker *m)
{
	uint32_t end = 0;

	while (m->nr_operands) {
		int i = pick(m, 0, --m->nr_operands);

		end += pick_gap(m);
		*m->operands[i].addr += end;
		end += m->operands[i].bytes;
		m->operands[i] = m->operands[m->nr_operands];
	}
	return end;
}

static void pick_window_shape(struct maker *m, struct npu_window *w, int opcode)
{
	bool common = one_in(m, 3);

	w->out_h = pick_size(m, 4, 24);
	w->out_w = pick_size(m, 6, 40);
	w->kernel_h = common ? 3 : pick_size(m, 2, 20);
	w->kernel_w = common ? 3 : pick_size(m, 3, 20);
	w->stride_h = pick_size(m, 1, 3);
	w->stride_w = pick_size(m, 2, 4);
	w->dilation_h = pick_size(m, 1, 3);
	w->dilation_w = pick_size(m, 1, 3);
	w->pad_top = pick_size(m, 2, 6) - 1;
	w->pad_left = pick_size(m, 2, 6) - 1;
	/* A fully connected layer has a kernel of its own. */
	if (one_in(m, 8)) {
		w->out_h = w->out_w = w->kernel_h = w->kernel_w = 1;
		w->pad_top = w->pad_left = one_in(m, 8);
	}
	w->in_h = (w->out_h - 1) * w->stride_h + (w->kernel_h - 1) * w->dilation_h + pick(m, 0, 2);
	w->in_w = (w->out_w - 1) * w->stride_w + (w->kernel_w - 1) * w->dilation_w + pick(m, 0, 2);
	if (one_in(m, 2)) {
		w->in_h = pick(m, w->in_h / 2, w->in_h);
		w->in_w = pick(m, w->in_w / 2, w->in_w);
	}

	w->in_c = pick_size(m, one_in(m, 2) ? 4 : 40, opcode == NPU_OPCODE_CONV ? 900 : 300);
	if (opcode == NPU_OPCODE_CONV)
		w->out_c = pick_size(m, 40, 300);
	else if (opcode == NPU_OPCODE_DEPTHWISE && one_in(m, 3))
		w->out_c = w->in_c * pick_size(m, 8, 40);
	else
		w->out_c = w->in_c;
}

static int16_t pick_word(struct maker *m)
{
	return (int16_t)(one_in(m, 4) ? pick(m, INT16_MIN, INT16_MAX) : pick_byte(m));
}

static void pick_typed(struct maker *m, struct npu_typed *t, bool mac)
{
	t->in_bytes = 1 << pick(m, 0, mac ? 1 : 2);
	t->weight_bytes = one_in(m, 4) ? 2 : 1;
	t->out_bytes = 1 << pick(m, 0, 2);
	t->in_zero = (int16_t)(one_in(m, 2) ? pick_word(m) : 0);
	t->rounding = pick(m, 0, NPU_NR_ROUNDINGS - 1);
	if (one_in(m, 2)) {
		t->min = one_in(m, 6) ? pick_word(m) : INT16_MIN;
		t->max = one_in(m, 6) ? pick_word(m) : INT16_MAX;
	} else if (!one_in(m, 4)) {
		t->min = INT32_MIN;
		t->max = INT32_MAX;
	}
}

/* With their depth or their channels innermost. */
static void add_typed_weights(struct maker *m, struct npu_window *w, bool conv)
{
	int inner = pick(m, 2, 3), outer = 5 - inner;
	const __u32 shape[] = { w->kernel_h, w->kernel_w, conv ? w->in_c : 1, w->out_c };
	const __u32 size[] = { shape[0], shape[1], shape[outer], shape[inner] };
	struct npu_view view;

	add_view(m, &view, size, true, w->typed.weight_bytes);
	m->operands[m->nr_operands - 1].addr = &w->weights;
	w->weights = view.addr;
	memcpy(w->typed.weight_stride, view.stride, sizeof(view.stride));
	w->typed.weight_stride[outer] = view.stride[2];
	w->typed.weight_stride[inner] = view.stride[3];
}

static void make_window(struct maker *m)
{
	struct npu_task *task = m->task;
	struct npu_window *w = &task->window;
	bool mac = task->opcode <= NPU_OPCODE_DEPTHWISE, argmax = task->opcode == NPU_OPCODE_ARGMAX;
	bool typed = !argmax && one_in(m, 3);
	struct npu_window_sizes sizes;
	uint64_t weights;

	do {
		pick_window_shape(m, w, task->opcode);
		weights = (uint64_t)w->kernel_h * w->kernel_w * w->out_c *
			  (task->opcode == NPU_OPCODE_CONV ? w->in_c : 1);
	} while (weights * w->out_h * w->out_w >
		 (task->opcode == NPU_OPCODE_CONV ? MAX_WORK : MAX_WORK / 8));
	task->flags |= typed ? NPU_TASK_TYPED : mac && one_in(m, 4) ? NPU_TASK_ADD : 0;
	task->flags |= argmax && one_in(m, 2) ? NPU_TASK_WIDE : 0;
	w->in_zero = pick_byte(m);
	w->weight_zero = (int8_t)(one_in(m, 3) ? pick_byte(m) : 0);
	pick_requant(m, &w->quant, -3);
	pick_arith(m, &w->add, -NPU_ADD_SHIFT);
	if (typed)
		pick_typed(m, &w->typed, mac);
	if (typed && one_in(m, 3))
		w->channels = NPU_NO_CHANNELS;
	sizes = npu_window_sizes(task);

	add_image(m, &w->in, w->in_h, w->in_w, (int)(w->in_c * sizes.in));
	if (mac && typed)
		add_typed_weights(m, w, task->opcode == NPU_OPCODE_CONV);
	else if (mac)
		add_operand(m, &w->weights, weights);
	else
		w->count = one_in(m, 2) ? 0 : (uint32_t)jrand48(m->seed) >> pick(m, 0, 31);
	if (task->flags & NPU_TASK_CARRY)
		add_operand(m, &w->acc, sizes.acc * w->out_h * w->out_w * w->out_c);
	if (task->flags & NPU_TASK_ACC_OUT)
		return;
	add_image(m, &w->out, w->out_h, w->out_w, (int)(w->out_c * sizes.out));
	if (mac && sizes.channel)
		add_operand(m, &w->channels, w->out_c * sizes.channel);
	if (task->flags & NPU_TASK_ADD)
		add_image(m, &w->addend, w->out_h, w->out_w, w->out_c);
}

static void make_elementwise(struct maker *m)
{
	struct npu_elementwise *e = &m->task->elementwise;
	int opcode = m->task->opcode;

	for (int i = 0; i < NPU_VIEW_DIMS; i++)
		e->size[i] = i == NPU_VIEW_DIMS - 1 ? pick_size(m, 20, 100) : pick_size(m, 2, 6);
	e->value = pick_byte(m);
	pick_arith(m, &e->arith, opcode == NPU_OPCODE_MUL ? -7 : -NPU_ADD_SHIFT);
	add_view(m, &e->out, e->size, false, 1);
	if (opcode != NPU_OPCODE_FILL)
		add_view(m, &e->a, e->size, true, 1);
	if (opcode == NPU_OPCODE_LOOKUP)
		add_operand(m, &e->table, NPU_LOOKUP_BYTES);
	if (opcode >= NPU_OPCODE_ADD)
		add_view(m, &e->b, e->size, true, 1);
}

static void make_calc(struct maker *m)
{
	struct npu_calc *c = &m->task->calc;

	c->function = pick(m, 0, NPU_NR_FUNCTIONS - 1);
	c->min = (int16_t)(one_in(m, 6) ? pick_word(m) : INT16_MIN);
	c->max = (int16_t)(one_in(m, 6) ? pick_word(m) : INT16_MAX);
	for (int i = 0; i < NPU_VIEW_DIMS; i++)
		c->size[i] = i == NPU_VIEW_DIMS - 1 ? pick_size(m, 20, 100) : pick_size(m, 2, 6);
	for (uint32_t i = 0; i <= npu_function_inputs(c->function); i++) {
		c->bytes[i] = 1 << pick(m, 0, 2);
		c->multiplier[i] = pick_multiplier(m);
		c->shift[i] = pick_shift(m, -2);
		c->zero[i] = pick_word(m);
		add_view(m, &c->views[i], c->size, i, c->bytes[i]);
	}
	if (npu_function_table_bytes(c->function))
		add_operand(m, &c->table, npu_function_table_bytes(c->function));
}

static void make_softmax(struct maker *m)
{
	struct npu_softmax *s = &m->task->softmax;

	s->rows = pick_size(m, 3, 20);
	s->depth = pick_size(m, 12, 300);
	s->passes = pick(m, 1, NPU_SOFTMAX_ALL);
	s->in_stride = s->depth + pick_gap(m);
	s->out_stride = s->depth + pick_gap(m);
	add_operand(m, &s->in, (s->rows - 1) * s->in_stride + s->depth);
	if (s->passes != NPU_SOFTMAX_MAX)
		add_operand(m, &s->table, NPU_SOFTMAX_TABLE_BYTES);
	if (s->passes & NPU_SOFTMAX_OUT)
		add_operand(m, &s->out, (s->rows - 1) * s->out_stride + s->depth);
	if (m->task->flags & NPU_TASK_CARRY)
		add_operand(m, &s->acc, s->rows * NPU_SOFTMAX_ACC_BYTES);
}

static void make_resize(struct maker *m)
{
	struct npu_resize *r = &m->task->resize;

	r->in_h = pick(m, 1, 6);
	r->in_w = pick(m, 1, 6);
	r->out_h = pick(m, 1, 9);
	r->out_w = pick(m, 1, 9);
	r->channels = pick_size(m, 4, 40);
	r->first_row = pick(m, 0, UINT16_MAX);
	r->first_col = pick(m, 0, UINT16_MAX);
	add_image(m, &r->in, r->in_h, r->in_w, r->channels);
	add_image(m, &r->out, r->out_h, r->out_w, r->channels);
	add_operand(m, &r->rows, r->out_h * sizeof(struct npu_resize_step));
	add_operand(m, &r->cols, r->out_w * sizeof(struct npu_resize_step));
}

void random_task_make(struct random_task *out, enum npu_opcode opcode, unsigned short seed[3])
{
	struct maker m = { .seed = seed, .task = &out->task };

	/* What the opcode does not use stays noise. */
	memset(&out->task, 0, sizeof(out->task));
	for (size_t i = 0; i < sizeof(out->task.raw); i++)
		out->task.raw[i] = nrand48(seed);
	out->task.opcode = opcode;
	if ((opcode <= NPU_OPCODE_ARGMAX || opcode == NPU_OPCODE_SOFTMAX) && one_in(&m, 3))
		out->task.flags = pick(&m, 0, 3) * NPU_TASK_ACC_IN;

	if (opcode <= NPU_OPCODE_ARGMAX)
		make_window(&m);
	else if (opcode <= NPU_OPCODE_MUL)
		make_elementwise(&m);
	else if (opcode == NPU_OPCODE_SOFTMAX)
		make_softmax(&m);
	else if (opcode == NPU_OPCODE_CALC)
		make_calc(&m);
	else
		make_resize(&m);
	out->sram_bytes = place_operands(&m);
}

static void fill_words(struct maker *m, uint8_t *to, size_t count, bool multipliers)
{
	for (size_t i = 0; i < count; i++) {
		int32_t word = multipliers || one_in(m, 16) ? pick_multiplier(m) :
							      pick(m, -999, 999);

		memcpy(to + i * sizeof(word), &word, sizeof(word));
	}
}

void random_task_fill(const struct random_task *made, uint8_t *sram, unsigned short seed[3])
{
	const struct npu_task *task = &made->task;
	const struct npu_window *w = &task->window;
	const size_t n = w->out_c;
	struct maker m = { .seed = seed };
	uint32_t noise = nrand48(seed);
	int shift;

	for (uint32_t i = 0; i < made->sram_bytes; i++) {
		noise = noise * 1664525 + 1013904223;
		sram[i] = noise >> 24;
	}
	if (task->opcode > NPU_OPCODE_ARGMAX || (task->flags & NPU_TASK_TYPED))
		return;
	/* Inputs at the zero point may be skipped, and leave sums that are small. */
	if (w->in_h && w->in_w && one_in(&m, 3))
		for (size_t i = 0; i < w->in_c; i++)
			if (!one_in(&m, 8))
				sram[w->in.addr + i] = w->in_zero;
	if (task->flags & NPU_TASK_ACC_IN)
		fill_words(&m, sram + w->acc, n * w->out_h * w->out_w, false);
	if (task->opcode > NPU_OPCODE_DEPTHWISE || (task->flags & NPU_TASK_ACC_OUT))
		return;
	fill_words(&m, sram + w->channels, n, false);
	/* Small shifts give many ties. */
	shift = one_in(&m, 3) ? -3 : -9;
	fill_words(&m, sram + w->channels + 4 * n, n, true);
	for (size_t c = 0; c < n; c++)
		sram[w->channels + 8 * n + c] = pick_shift(&m, shift);
}
