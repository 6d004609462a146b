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

/**
 * struct inference - What the parts of a split model share, to show as one in reports.
 * @nr_parts: The parts.
 * @nr_kernels: Those that have a kernel.
 * @count: Inferences so far.
 * @whole: The open range from the first part to the last.
 * @gap: The open range between two parts.
 */
struct inference {
	int nr_parts;
	int nr_kernels;
	uint64_t count;
	uint64_t whole;
	uint64_t gap;
};

/* While kernels are being made, @inference is theirs, or NULL. The last of them frees it. */
struct delegate {
	TfLiteDelegate base;
	struct inference *inference;
	struct npu_device *device;
	int device_index;
	enum npu_priority priority;
	char name[DRM_NPU_NAME_SIZE];
	bool verbose;
};

/* A node of the interpreter, which owns what this points to and keeps it after delegation. */
struct node {
	int index;
	enum npu_op_type type;
	char name[64];
	int version;
	const TfLiteIntArray *inputs;
	const TfLiteIntArray *outputs;
	const TfLiteIntArray *intermediates;
	const void *params;
};

/**
 * struct translation - A graph being made of some of the interpreter's nodes.
 * @context: The interpreter.
 * @graph: The graph.
 * @numbers: For each of the interpreter's tensors, 1 + its number in @graph, or 0.
 * @variables: The interpreter's variable tensors in @graph, in its order.
 * @why: The reason for the latest failure.
 */
struct translation {
	const TfLiteContext *context;
	struct npu_graph *graph;
	int32_t *numbers;
	TfLiteIntArray *variables;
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

/* The shape of one of the interpreter's tensors in the graph, for free(); or NULL. */
TfLiteIntArray *translation_shape(const struct translation *t, int tensor);
bool is_empty(const TfLiteIntArray *shape);

/* Whether @tensor has a value that the application or the CPU gives it for each inference. */
bool is_fed(const TfLiteContext *context, int tensor);

/*
 * The graph's inputs are those of @inputs that are fed, and its outputs @outputs; but not empty ones.
 * Returns how many outputs it has. With none it stays unfinished, as there is nothing to run.
 */
int translation_finish(struct translation *t, const TfLiteIntArray *inputs,
		       const TfLiteIntArray *outputs);

/* options.c */

/* Fill in all of @desc but its tensors. False if the node has an option that @desc lacks. */
bool node_describe(const TfLiteContext *context, const struct node *node, struct npu_op_desc *desc);

#endif /* NPU_DELEGATE_H */
