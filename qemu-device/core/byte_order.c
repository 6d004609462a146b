// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdbool.h>

#include "byte_order.h"

#define CONVERT(field)                              \
	((field) = _Generic((field),                \
		 __u16: le16toh((uint16_t)(field)), \
		 __s16: le16toh((uint16_t)(field)), \
		 __u32: le32toh((uint32_t)(field)), \
		 __s32: le32toh((uint32_t)(field)), \
		 __u64: le64toh((uint64_t)(field))))

#define CONVERT_EACH(array)                                           \
	for (size_t i = 0; i < sizeof(array) / sizeof(*(array)); i++) \
	CONVERT((array)[i])

static void convert_dma(struct npu_dma *dma)
{
	CONVERT(dma->slot);
	CONVERT(dma->offset);
	CONVERT(dma->sram);
	CONVERT(dma->bytes);
	CONVERT_EACH(dma->count);
	CONVERT_EACH(dma->dram_stride);
	CONVERT_EACH(dma->sram_stride);
}

static void convert_image(struct npu_image *image)
{
	CONVERT(image->addr);
	CONVERT(image->row_stride);
	CONVERT(image->pixel_stride);
}

static void convert_arith(struct npu_arith *arith)
{
	CONVERT(arith->a_multiplier);
	CONVERT(arith->b_multiplier);
	CONVERT(arith->out.multiplier);
}

static void convert_window(struct npu_window *w, bool typed)
{
	convert_image(&w->in);
	convert_image(&w->out);
	CONVERT(w->acc);
	CONVERT(w->in_h);
	CONVERT(w->in_w);
	CONVERT(w->in_c);
	CONVERT(w->out_h);
	CONVERT(w->out_w);
	CONVERT(w->out_c);
	CONVERT(w->kernel_h);
	CONVERT(w->kernel_w);
	CONVERT(w->stride_h);
	CONVERT(w->stride_w);
	CONVERT(w->dilation_h);
	CONVERT(w->dilation_w);
	CONVERT(w->pad_top);
	CONVERT(w->pad_left);
	CONVERT(w->quant.multiplier);
	CONVERT(w->weights); /* shares its place with w->count */
	CONVERT(w->channels);
	if (typed) {
		CONVERT_EACH(w->typed.weight_stride);
		CONVERT(w->typed.min);
		CONVERT(w->typed.max);
		CONVERT(w->typed.in_zero);
		CONVERT(w->typed.out_zero);
	} else {
		convert_image(&w->addend);
		convert_arith(&w->add);
	}
}

static void convert_view(struct npu_view *view)
{
	CONVERT(view->addr);
	CONVERT_EACH(view->stride);
}

static void convert_elementwise(struct npu_elementwise *e)
{
	CONVERT_EACH(e->size);
	convert_view(&e->out);
	convert_view(&e->a);
	convert_view(&e->b);
	convert_arith(&e->arith);
	CONVERT(e->table);
}

static void convert_calc(struct npu_calc *calc)
{
	CONVERT_EACH(calc->size);
	for (int view = 0; view < NPU_CALC_VIEWS; view++)
		convert_view(&calc->views[view]);
	CONVERT_EACH(calc->multiplier);
	CONVERT(calc->table);
	CONVERT_EACH(calc->zero);
	CONVERT(calc->min);
	CONVERT(calc->max);
}

static void convert_gather(struct npu_gather *gather)
{
	convert_dma(&gather->dma);
	CONVERT(gather->indices);
	CONVERT(gather->index_bytes);
	CONVERT(gather->limit);
}

static void convert_softmax(struct npu_softmax *s)
{
	CONVERT(s->in);
	CONVERT(s->in_stride);
	CONVERT(s->out);
	CONVERT(s->out_stride);
	CONVERT(s->rows);
	CONVERT(s->depth);
	CONVERT(s->table);
	CONVERT(s->acc);
	CONVERT(s->passes);
}

static void convert_resize(struct npu_resize *r)
{
	convert_image(&r->in);
	convert_image(&r->out);
	CONVERT(r->rows);
	CONVERT(r->cols);
	CONVERT(r->in_h);
	CONVERT(r->in_w);
	CONVERT(r->out_h);
	CONVERT(r->out_w);
	CONVERT(r->channels);
	CONVERT(r->first_row);
	CONVERT(r->first_col);
}

/* Reserved fields are left as they are: they are ignored, or only compared with zero. */
void npu_task_convert(struct npu_task *task)
{
	CONVERT_EACH(task->after);
	switch (task->opcode) {
	case NPU_OPCODE_LOAD ... NPU_OPCODE_STORE:
		convert_dma(&task->dma);
		break;
	case NPU_OPCODE_CONV ... NPU_OPCODE_ARGMAX:
		convert_window(&task->window, task->flags & NPU_TASK_TYPED);
		break;
	case NPU_OPCODE_FILL ... NPU_OPCODE_MUL:
		convert_elementwise(&task->elementwise);
		break;
	case NPU_OPCODE_SOFTMAX:
		convert_softmax(&task->softmax);
		break;
	case NPU_OPCODE_NEAREST ... NPU_OPCODE_BILINEAR_F32:
		convert_resize(&task->resize);
		break;
	case NPU_OPCODE_CALC:
		convert_calc(&task->calc);
		break;
	case NPU_OPCODE_GATHER:
		convert_gather(&task->gather);
		break;
	default:
		break;
	}
}

void npu_task_record_convert(struct npu_task_record *record)
{
	CONVERT(record->start);
	CONVERT(record->macs);
	CONVERT(record->index);
	CONVERT(record->cycles);
	CONVERT(record->busy_cycles);
	CONVERT(record->stall_cycles);
	CONVERT(record->dram_read_bytes);
	CONVERT(record->dram_write_bytes);
	CONVERT(record->sram_read_bytes);
	CONVERT(record->sram_write_bytes);
	CONVERT(record->width);
	CONVERT(record->depth);
}

void npu_sequencer_convert(struct npu_sequencer *seq)
{
	CONVERT(seq->now);
	CONVERT(seq->next);
	for (int engine = 0; engine < NPU_NR_ENGINES; engine++)
		npu_task_record_convert(&seq->running[engine]);
	CONVERT_EACH(seq->counters);
}
