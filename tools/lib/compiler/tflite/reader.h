/* SPDX-License-Identifier: MIT */
/* What the parts of the TensorFlow Lite reader share. */
#ifndef LIBNPU_COMPILER_READER_H
#define LIBNPU_COMPILER_READER_H

#include "flatbuffer.h"
#include "graph.h"
#include "util.h"

#define TFLITE_CUSTOM_OP 32
#define TFLITE_NAME_SIZE 64

/* The fields of the schema's tables. */
enum {
	MODEL_VERSION,
	MODEL_OPERATOR_CODES,
	MODEL_SUBGRAPHS,
	MODEL_BUFFERS = 4,
	MODEL_METADATA = 6,
	MODEL_SIGNATURES
};
enum {
	METADATA_NAME
};
enum {
	SIGNATURE_INPUTS,
	SIGNATURE_OUTPUTS,
	SIGNATURE_KEY,
	SIGNATURE_SUBGRAPH = 4
};
enum {
	TENSOR_MAP_NAME,
	TENSOR_MAP_INDEX
};
enum {
	SUBGRAPH_TENSORS,
	SUBGRAPH_INPUTS,
	SUBGRAPH_OUTPUTS,
	SUBGRAPH_OPERATORS
};
enum {
	CODE_DEPRECATED_BUILTIN,
	CODE_CUSTOM,
	CODE_BUILTIN = 3
};
enum {
	OPERATOR_CODE,
	OPERATOR_INPUTS,
	OPERATOR_OUTPUTS,
	OPERATOR_OPTIONS = 4,
	OPERATOR_INTERMEDIATES = 8
};
enum {
	TENSOR_SHAPE,
	TENSOR_TYPE,
	TENSOR_BUFFER,
	TENSOR_NAME,
	TENSOR_QUANTIZATION
};
enum {
	TENSOR_IS_VARIABLE = 5,
	TENSOR_SPARSITY,
	TENSOR_SHAPE_SIGNATURE
};
enum {
	QUANTIZATION_SCALE = 2,
	QUANTIZATION_ZERO_POINT,
	QUANTIZATION_DIMENSION = 6
};
enum {
	BUFFER_DATA,
	BUFFER_OFFSET,
	BUFFER_SIZE
};
enum {
	RESHAPE_NEW_SHAPE
};

enum {
	TYPE_FLOAT32,
	TYPE_FLOAT16,
	TYPE_INT32,
	TYPE_UINT8,
	TYPE_INT64,
	TYPE_INT16 = 7,
	TYPE_INT8 = 9,
	TYPE_INT4 = 17
};

#define TFLITE_MAX_REFUSALS 48

/**
 * struct tflite_refusals - Why a model cannot run, gathered so that all is said at once.
 * @kinds: Each different operator and reason, with how often it came and where first.
 * @nr_kinds: Entries of @kinds.
 * @total: Operators refused, also those for which @kinds had no room.
 * @float_ops: Operators refused that compute on floats.
 * @hybrid_ops: Those of @float_ops that have integer weights.
 * @needed_later: An operator with weights depends on a refused one.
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
	bool needed_later;
};

/* What is known of one of a subgraph's tensors. */
struct tflite_tensor {
	int32_t number; /* 1 + its number in the graph, or 0 */
	uint32_t
		resource; /* 1 + the place in &reader.resources of the variable that it names, or 0 */
	const struct npu_input_shape *shape; /* in place of the file's */
	bool needed;			     /* by the outputs that the options choose */
	bool lost;     /* a refused operator computes it, or something that it needs */
	bool frontier; /* it is not lost, but an operator that is reads it */
};

struct tflite_subgraph {
	struct fb_table table;
	struct fb_vector ops;
	struct fb_vector tensors;
	struct tflite_tensor *known;
};

/* A resource variable. */
struct tflite_resource {
	char *name;
	int32_t number;		     /* in the graph, or NPU_NO_TENSOR */
	struct fb_table first_value; /* a constant tensor; absent if there is none */
	bool needed;
};

/**
 * struct reader - The state of reading one file.
 * @fb: The file.
 * @opts: What to take from it.
 * @model: Its root.
 * @codes: The model's operator codes.
 * @buffers: Its buffers.
 * @signature: The chosen signature; absent if there is none.
 * @main: Its subgraph.
 * @outputs: The tensors of @main that are to be the outputs.
 * @nr_outputs: Entries of @outputs.
 * @resources: The resource variables.
 * @nr_resources: Entries of @resources.
 * @budget: Bytes of names and scales that may still be copied. Tables can share
 *	them, so without this a small file could ask for any amount of memory.
 * @graph: The result.
 * @refusals: The operators that were passed over.
 */
struct reader {
	struct fb fb;
	const struct npu_compile_opts *opts;
	struct fb_table model;
	struct fb_vector codes;
	struct fb_vector buffers;
	struct fb_table signature;
	struct tflite_subgraph main;
	int32_t outputs[NPU_MAX_GRAPH_EDGES];
	uint32_t nr_outputs;
	struct tflite_resource resources[NPU_MAX_GRAPH_EDGES];
	uint32_t nr_resources;
	uint64_t budget;
	struct npu_graph *graph;
	struct tflite_refusals refusals;
};

/* Entry @i of a list of @subgraph's tensors, or NULL. */
static inline struct tflite_tensor *tflite_known(const struct tflite_subgraph *subgraph,
						 struct fb_vector list, uint32_t i)
{
	int64_t index = i < list.count ? fb_int_at(list, i) : -1;

	return index >= 0 && index < subgraph->tensors.count ? &subgraph->known[index] : NULL;
}

static inline struct fb_table tflite_table(const struct tflite_subgraph *subgraph,
					   const struct tflite_tensor *tensor)
{
	return tensor ? fb_table_at(subgraph->tensors, tensor - subgraph->known) :
			(struct fb_table){ subgraph->table.fb };
}

/* tflite.c. The name has TFLITE_NAME_SIZE bytes. */
enum npu_op_type tflite_op_type(struct reader *r, struct fb_table op, char *name);
int tflite_open_subgraph(struct reader *r, uint32_t index, struct tflite_subgraph *subgraph);

/* tflite_ops.c: fill in the options of @desc, whose type is set. */
int npu_tflite_op_options(struct fb_table options, struct npu_op_desc *desc);

/* tflite_tensors.c */
int tflite_spend(struct reader *r, uint64_t bytes);
const void *tflite_read_buffer(struct reader *r, uint32_t index, size_t *size);
/* Returns its number in the graph. With @variable, it is one of that name. */
int tflite_add_tensor(struct reader *r, struct fb_table tensor, const struct npu_input_shape *given,
		      const char *variable);
/* The graph's number for the main subgraph's tensor @index, which may be -1. */
int tflite_map_tensor(struct reader *r, int64_t index, int32_t *number);
int tflite_read_tensor_list(struct reader *r, struct fb_vector list, int32_t *numbers,
			    uint32_t max);

/* tflite_variables.c */
int tflite_find_resources(struct reader *r);
/* The variable that READ_VARIABLE or ASSIGN_VARIABLE @op of the main subgraph names, or NULL. */
struct tflite_resource *tflite_resource_of(struct reader *r, struct fb_table op);
/* Its number in the graph. */
int tflite_variable(struct reader *r, struct fb_table op, enum npu_op_type type);

/*
 * tflite_choice.c: the signature, shapes and outputs that the options ask for. A mistake in those is
 * -ENOENT, since it is no damage to the file.
 */
int tflite_choose_signature(struct reader *r, uint32_t *subgraph);
int tflite_choose_shapes(struct reader *r);
int tflite_choose_outputs(struct reader *r);
bool tflite_op_is_needed(struct reader *r, struct fb_table op);
int tflite_name_edges(struct reader *r);
/* A name for the main subgraph's tensor @index that the options would take to mean it. */
void tflite_tensor_label(struct reader *r, uint32_t index, char name[NPU_MAX_TENSOR_NAME + 1]);

/* tflite_refusal.c. @reason is empty for an operator that is not supported in any form. */
void npu_tflite_refuse(struct reader *r, struct fb_table op, uint32_t index, const char *name,
		       const char *reason);
/* Pass on to the outputs of @op that its inputs are lost, or that it is @refused itself. */
bool npu_tflite_is_lost(struct reader *r, struct fb_table op, enum npu_op_type type, bool refused);
/* Fail with the message for a model that is refused whole, or for the refusals so far. */
int npu_tflite_check_model(struct reader *r);
int npu_tflite_explain(struct reader *r);

#endif /* LIBNPU_COMPILER_READER_H */
