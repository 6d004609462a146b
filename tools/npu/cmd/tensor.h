/* SPDX-License-Identifier: MIT */
/* A model's inputs and outputs, as the commands describe, read and write them. */
#ifndef NPU_TENSOR_H
#define NPU_TENSOR_H

#include <npu/model.h>

/* "int8 1x32x32x3", for free(). */
char *tensor_describe(const struct npu_tensor_info *info);

/* Read input @index of @model from @path, into a buffer for free(). NULL after the message. */
void *tensor_read_input(const struct npu_model *model, uint32_t index, const char *path);

/* The index of the first of the largest elements of @data, which the application's type has. */
size_t tensor_argmax(const struct npu_tensor_info *info, const void *data, double *largest);

#endif /* NPU_TENSOR_H */
