/* SPDX-License-Identifier: MIT */
/* The reader of TensorFlow Lite models. */
#ifndef LIBNPU_COMPILER_TFLITE_H
#define LIBNPU_COMPILER_TFLITE_H

#include <npu/graph.h>

bool npu_tflite_detect(const void *data, size_t size);

/* Make a finished graph of the part that @opts choose. @data must outlive the graph. */
int npu_tflite_read(const void *data, size_t size, const struct npu_compile_opts *opts,
		    struct npu_graph **graph);

#endif /* LIBNPU_COMPILER_TFLITE_H */
