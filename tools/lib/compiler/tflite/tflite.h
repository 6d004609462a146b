/* SPDX-License-Identifier: MIT */
/* The reader of TensorFlow Lite models. */
#ifndef LIBNPU_COMPILER_TFLITE_H
#define LIBNPU_COMPILER_TFLITE_H

#include <npu/graph.h>

#include "flatbuffer.h"

#define TFLITE_CUSTOM_OP 32
#define TFLITE_NAME_SIZE 64

bool npu_tflite_detect(const void *data, size_t size);

/* Make a finished graph of the model's first subgraph. @data must outlive the graph. */
int npu_tflite_read(const void *data, size_t size, struct npu_graph **graph);

/* tflite_ops.c */

/* Name a builtin operator, in TFLITE_NAME_SIZE bytes at @name. */
void npu_tflite_op_name(int32_t code, char *name);

/* NPU_OP_INVALID if the graph form has no such operator. */
enum npu_op_type npu_tflite_op_type(int32_t code);

/* Fill in the options of @desc, whose type is set. */
int npu_tflite_op_options(struct fb_table options, struct npu_op_desc *desc);

/* tflite_refusal.c */

#define TFLITE_MAX_REFUSALS 48

/**
 * struct tflite_refusals - Why a model cannot run, gathered so that all is said at once.
 * @kinds: Each different operator and reason, with how often it came and where first.
 * @nr_kinds: Entries of @kinds.
 * @total: Operators refused, also those for which @kinds had no room.
 * @float_ops: Operators refused that compute on floats.
 * @hybrid_ops: Those of @float_ops that have integer weights.
 */
struct tflite_refusals {
	struct {
		char op[TFLITE_NAME_SIZE];
		char reason[96];
		uint32_t first;
		uint32_t count;
	} kinds[TFLITE_MAX_REFUSALS];
	uint32_t nr_kinds;
	uint32_t total;
	uint32_t float_ops;
	uint32_t hybrid_ops;
};

/* @reason is empty for an operator that is not supported in any form. */
void npu_tflite_refuse(struct tflite_refusals *refusals, uint32_t index, const char *op,
		       const char *reason);

/* Fail with the message. @quantised says that the device could run some of the model. */
int npu_tflite_explain(const struct tflite_refusals *refusals, bool quantised);

#endif /* LIBNPU_COMPILER_TFLITE_H */
