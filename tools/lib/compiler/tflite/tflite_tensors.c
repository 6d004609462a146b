// SPDX-License-Identifier: MIT
/* A tensor enters the graph when an operator first names it, so one that nothing uses does no harm. */
#include <stdio.h>

#include "reader.h"

static const char *const type_names[] = {
	"float32", "float16",	"int32",  "uint8",   "int64",	   "string", "bool",
	"int16",   "complex64", "int8",	  "float64", "complex128", "uint64", "resource",
	"variant", "uint32",	"uint16", "int4",    "bfloat16",
};

int tflite_spend(struct reader *r, uint64_t bytes)
{
	if (bytes > r->budget)
		return npu_fail(-E2BIG,
				"names and scales pass the limit of 4 times the file's size");
	r->budget -= bytes;
	return 0;
}

/* A large model keeps its constants after the FlatBuffer, at offsets from the file's start. */
const void *tflite_read_buffer(struct reader *r, uint32_t index, size_t *size)
{
	struct fb_table buffer = fb_table_at(r->buffers, index);
	uint64_t offset = fb_scalar(buffer, BUFFER_OFFSET, sizeof(uint64_t));
	struct fb_vector data = fb_vector(buffer, BUFFER_DATA, 1);
	uint64_t outside = fb_scalar(buffer, BUFFER_SIZE, sizeof(uint64_t));

	/* An offset of 1 is the converter's placeholder. */
	if (offset > 1 && outside) {
		*size = outside;
		return fb_bytes(&r->fb, offset, outside);
	}
	*size = data.count;
	return data.data;
}

static int read_type(struct fb_table tensor, enum npu_type *type)
{
	static const enum npu_type types[UINT8_MAX + 1] = {
		[TYPE_FLOAT32] = NPU_TYPE_FLOAT32, [TYPE_INT32] = NPU_TYPE_INT32,
		[TYPE_UINT8] = NPU_TYPE_UINT8,	   [TYPE_INT64] = NPU_TYPE_INT64,
		[TYPE_INT8] = NPU_TYPE_INT8,	   [TYPE_INT16] = NPU_TYPE_INT16,
		[TYPE_INT4] = NPU_TYPE_INT8,
	};
	uint8_t code = fb_u8(tensor, TENSOR_TYPE);

	*type = types[code];
	if (!*type)
		return npu_fail(-EOPNOTSUPP, "it has a tensor of type %s",
				code < ARRAY_SIZE(type_names) ? type_names[code] : "unknown");
	if (fb_table(tensor, TENSOR_SPARSITY).present)
		return npu_fail(-EOPNOTSUPP, "it has a sparse tensor");
	return 0;
}

/*
 * Wide constants do not get here. A bias's scales follow from those of the input
 * and weights, and some files give them an axis that does not exist.
 */
static int read_quantisation(struct reader *r, struct fb_table tensor, struct npu_tensor_desc *desc,
			     float **scales)
{
	struct fb_table table = fb_table(tensor, TENSOR_QUANTIZATION);
	struct fb_vector scale = fb_vector(table, QUANTIZATION_SCALE, sizeof(float));
	struct fb_vector zeros = fb_vector(table, QUANTIZATION_ZERO_POINT, sizeof(int64_t));
	int64_t zero = zeros.count ? fb_int_at(zeros, 0) : 0;

	if (tflite_spend(r, (uint64_t)scale.count * sizeof(float) + zeros.count))
		return -E2BIG;

	if (zero != (int32_t)zero)
		return npu_fail(-EINVAL, "a zero point is out of range");
	for (uint32_t i = 1; i < zeros.count; i++)
		if (fb_int_at(zeros, i) != zero)
			return npu_fail(-EOPNOTSUPP, "it has a zero point for each channel");
	if (!scale.count)
		return 0;

	*scales = calloc(scale.count, sizeof(float));
	if (!*scales)
		return npu_fail_nomem();
	memcpy(*scales, scale.data, scale.count * sizeof(float));
	desc->scales = *scales;
	desc->nr_scales = scale.count;
	desc->scale_axis = fb_i32(table, QUANTIZATION_DIMENSION);
	desc->zero_point = (int32_t)zero;
	return 0;
}

/* Weights of 4 bits are two to a byte, the first in its low half. */
static int unpack_nibbles(struct npu_tensor_desc *desc, void **copy)
{
	const uint8_t *packed = desc->data;
	int8_t *values;

	if (!packed)
		return npu_fail(-EOPNOTSUPP, "it computes on int4");
	values = calloc(desc->data_bytes, 2);
	if (!values)
		return npu_fail_nomem();
	desc->data_bytes *= 2;
	for (size_t i = 0; i < desc->data_bytes; i++)
		values[i] = (int8_t)(((packed[i / 2] >> i % 2 * 4 & 15) ^ 8) - 8);
	desc->data = *copy = values;
	return 0;
}

int tflite_add_tensor(struct reader *r, struct fb_table tensor, const struct npu_input_shape *given,
		      const char *variable)
{
	struct fb_vector dims = fb_ints(tensor, TENSOR_SHAPE);
	uint32_t buffer = fb_i32(tensor, TENSOR_BUFFER);
	char name[NPU_MAX_TENSOR_NAME + 1];
	int32_t shape[NPU_MAX_RANK];
	NPU_OPTS(npu_tensor_desc, desc, .name = variable ?: name, .rank = dims.count,
		 .shape = shape, .variable = variable || fb_u8(tensor, TENSOR_IS_VARIABLE));
	float *scales = NULL;
	void *copy = NULL;
	int ret;

	for (uint32_t i = 0; i < dims.count && i < NPU_MAX_RANK; i++)
		shape[i] = (int32_t)fb_int_at(dims, i);
	if (given) {
		desc.rank = given->rank;
		memcpy(shape, given->shape, sizeof(shape));
	}
	if (tflite_spend(r, fb_string(tensor, TENSOR_NAME, name, sizeof(name))))
		return -E2BIG;
	if (buffer && buffer >= r->buffers.count)
		return npu_fail(-EINVAL, "buffer %u does not exist", buffer);
	/* The interpreter resets a variable tensor, whatever its buffer holds. */
	if (buffer && !fb_u8(tensor, TENSOR_IS_VARIABLE))
		desc.data = tflite_read_buffer(r, buffer, &desc.data_bytes);

	ret = read_type(tensor, &desc.type);
	if (!ret && (npu_type_size(desc.type) <= 2 || (desc.type == NPU_TYPE_INT32 && !desc.data)))
		ret = read_quantisation(r, tensor, &desc, &scales);
	if (!ret && fb_u8(tensor, TENSOR_TYPE) == TYPE_INT4)
		ret = tflite_spend(r, 2 * desc.data_bytes) ?: unpack_nibbles(&desc, &copy);
	if (!ret)
		ret = r->fb.damaged ? -EBADMSG : npu_graph_add_tensor(r->graph, &desc);
	if (ret >= 0)
		r->graph->tensors[ret].folded = copy;
	else
		free(copy);
	free(scales);
	return ret;
}

int tflite_map_tensor(struct reader *r, int64_t index, int32_t *number)
{
	struct tflite_tensor *known;

	*number = NPU_NO_TENSOR;
	if (index == -1)
		return 0;
	if (index < 0 || index >= r->main.tensors.count)
		return npu_fail(-EINVAL, "tensor %d does not exist", (int)index);

	known = &r->main.known[index];
	if (!known->number) {
		int added = tflite_add_tensor(r, tflite_table(&r->main, known), known->shape, NULL);

		if (added < 0)
			return added;
		known->number = added + 1;
	}
	*number = known->number - 1;
	return 0;
}

int tflite_read_tensor_list(struct reader *r, struct fb_vector list, int32_t *numbers, uint32_t max)
{
	int err = 0;

	if (list.count > max)
		return npu_fail(-E2BIG, "it lists %u tensors; the limit is %u", list.count, max);
	for (uint32_t i = 0; !err && i < list.count; i++)
		err = tflite_map_tensor(r, fb_int_at(list, i), &numbers[i]);
	return err;
}
