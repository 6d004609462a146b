/* SPDX-License-Identifier: MIT */
/*
 * A TensorFlow Lite external delegate.
 *
 * delegate.c chooses the nodes to take, TensorFlow Lite groups them into
 * partitions, and kernel.c runs each partition as one model, which translate.c
 * builds. The library links against nothing of TensorFlow Lite's: it reaches
 * the interpreter only through the function pointers of TfLiteContext.
 */
#ifndef NPU_DELEGATE_H
#define NPU_DELEGATE_H

#include <npu/graph.h>
#include <npu/runtime.h>
#include <tensorflow/lite/builtin_ops.h>
#include <tensorflow/lite/core/c/common.h>

struct delegate {
	TfLiteDelegate base;
	struct npu_device *device;
	int device_index;
	enum npu_priority priority;
	char name[DRM_NPU_NAME_SIZE];
	bool verbose;
};

/* A node of the interpreter, which owns what this points to and keeps it after delegation. */
struct node {
	int index;
	int code;
	int version;
	const TfLiteIntArray *inputs;
	const TfLiteIntArray *outputs;
	const void *params;
};

/**
 * struct translation - A graph being made of some of the interpreter's nodes.
 * @context: The interpreter.
 * @graph: The graph.
 * @numbers: For each of the interpreter's tensors, 1 + its number in @graph, or 0.
 * @why: The reason for the latest failure.
 */
struct translation {
	const TfLiteContext *context;
	struct npu_graph *graph;
	int32_t *numbers;
	const char *why;
};

/* The two entry points that TensorFlow Lite looks up. */
NPU_API TfLiteDelegate *tflite_plugin_create_delegate(char **keys, char **values, size_t count,
						      void (*report_error)(const char *));
NPU_API void tflite_plugin_destroy_delegate(TfLiteDelegate *base);

/* kernel.c */
extern const TfLiteRegistration kernel_registration;

/* translate.c */

/* An array for free(), or for TensorFlow Lite to take over. */
TfLiteIntArray *int_array_create(int size);

/* The nodes in ascending order, in an array for free(). Only during delegation. */
struct node *nodes_get(TfLiteContext *context, const TfLiteIntArray *indices);

/* After a failure, translation_fini() is still due. */
int translation_init(struct translation *t, const TfLiteContext *context);
void translation_fini(struct translation *t);
int translation_add(struct translation *t, const struct node *node);

/* The graph's inputs are those of @inputs for which this is true. */
bool is_graph_input(const TfLiteContext *context, int tensor);
int translation_finish(struct translation *t, const TfLiteIntArray *inputs,
		       const TfLiteIntArray *outputs);

/* options.c */

/* NPU_OP_INVALID if the graph form has no such operator. */
enum npu_op_type node_type(const struct node *node);

/* Fill in all of @desc but its tensors. False if the node has an option that @desc lacks. */
bool node_describe(const struct node *node, struct npu_op_desc *desc);

#endif /* NPU_DELEGATE_H */
