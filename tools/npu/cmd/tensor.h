/* SPDX-License-Identifier: MIT */
/* A model's inputs and outputs, as the commands describe, read and write them. */
#ifndef NPU_TENSOR_H
#define NPU_TENSOR_H

#include <npu/model.h>

/* "int8 1x32x32x3", for free(). */
char *tensor_describe(const struct npu_tensor_info *info);

/* Its name in the signature, or else its own. */
const char *tensor_name(const struct npu_tensor_info *info);

/*
 * Read every input of @model into a buffer for free() in @data. Each of the @count @arguments is
 * NAME=FILE, or the FILE of the next input that is not named. Returns an exit status.
 */
int tensor_read_inputs(const struct npu_model *model, char *const *arguments, uint32_t count,
		       void **data);

/* The index of the first of the largest elements of @data, which the application's type has. */
size_t tensor_argmax(const struct npu_tensor_info *info, const void *data, double *largest);

#endif /* NPU_TENSOR_H */
