/* SPDX-License-Identifier: MIT */
/* NumPy's .npy files: a magic, a version, and a Python dictionary that describes the array. */
#ifndef NPU_NPY_H
#define NPU_NPY_H

#include <npu/model.h>

#define NPY_MAX_HEADER_BYTES 16384

/**
 * struct npy_header - What a file says of its array.
 * @description: As tensor_describe() would put it.
 * @bytes: Where the elements start.
 * @column_major: The first axis is the one that runs fastest.
 * @big_endian: The elements are.
 */
struct npy_header {
	char description[256];
	size_t bytes;
	bool column_major;
	bool big_endian;
};

/* For both, a NUL follows the file's content. */
bool npy_detect(const char *data);
bool npy_parse(const char *data, size_t size, struct npy_header *header);

/* Make @data, a whole file that fits @info, begin with its elements as a tensor has them. */
void npy_unpack(const struct npy_header *header, const struct npu_tensor_info *info, char *data);

/* Free @elements, and return a file of *@size bytes that has them, for free(). */
void *npy_wrap(const struct npu_tensor_info *info, void *elements, size_t *size);

#endif /* NPU_NPY_H */
