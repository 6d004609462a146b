/* SPDX-License-Identifier: GPL-2.0-only */
/* Shorthand for building graphs, in tests whose fixture has the fields "graph" and "nr_ops". */
#ifndef SELFTESTS_GRAPH_MACROS_H
#define SELFTESTS_GRAPH_MACROS_H

#include <npu/graph.h>

#include "util.h"

#define LIST(...)  ((const int32_t[]){ __VA_ARGS__ })
#define COUNT(...) ARRAY_SIZE(LIST(__VA_ARGS__))

/* Each adds a tensor of the given shape or values to the graph. Scales are 1. */
#define TENSOR(type, data, ...) \
	tensor(self->graph, type, data, LIST(__VA_ARGS__), COUNT(__VA_ARGS__))
#define INT8(...)    TENSOR(NPU_TYPE_INT8, NULL, __VA_ARGS__)
#define FLOAT(...)   TENSOR(NPU_TYPE_FLOAT32, NULL, __VA_ARGS__)
#define WEIGHTS(...) TENSOR(NPU_TYPE_INT8, weights, __VA_ARGS__)
#define INTS(...)    TENSOR(NPU_TYPE_INT32, LIST(__VA_ARGS__), COUNT(__VA_ARGS__))

#define IN(...) .inputs = LIST(__VA_ARGS__), .nr_inputs = COUNT(__VA_ARGS__)
#define OP(name, ...)                                               \
	(&(struct npu_op_desc){ .size = sizeof(struct npu_op_desc), \
				.type = NPU_OP_##name,              \
				.index = self->nr_ops++,            \
				__VA_ARGS__ })

static const int8_t weights[64] = { 1, 2, 3, 4 };

static inline int32_t tensor(struct npu_graph *graph, enum npu_type type, const void *data,
			     const int32_t *shape, uint32_t rank)
{
	static const float one = 1;
	NPU_OPTS(npu_tensor_desc, desc, .type = type, .shape = shape, .rank = rank, .scales = &one,
		 .nr_scales = 1, .data = data, .data_bytes = sizeof(weights));

	return npu_graph_add_tensor(graph, &desc);
}

#endif /* SELFTESTS_GRAPH_MACROS_H */
