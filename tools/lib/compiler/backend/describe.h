/* SPDX-License-Identifier: MIT */
/* The beginning of a compilation: a model that has no program yet. */
#ifndef LIBNPU_COMPILER_DESCRIBE_H
#define LIBNPU_COMPILER_DESCRIBE_H

#include "graph.h"
#include "model.h"

/* Copy a caller's options into @opts, and check them. */
int npu_compile_opts_copy(struct npu_compile_opts *opts, const struct npu_compile_opts *theirs);

/*
 * Start the model of a graph. This checks @opts and that @graph is finished,
 * and sets the name, target and flags; the info of each input and output (from
 * graph->op_outputs under keep_tensors); the strings; and layers[i] for
 * graph->ops[i], with its ID, names and shapes, as executed if it is placed on
 * the device and else as optimized out.
 */
int npu_model_create(const struct npu_graph *graph, const struct npu_compile_opts *opts,
		     struct npu_model **model);

#endif /* LIBNPU_COMPILER_DESCRIBE_H */
