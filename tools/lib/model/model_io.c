// SPDX-License-Identifier: MIT
/* Element types and shapes, and the conversions that the host does at a model's float edges. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "model.h"
#include "util.h"

static const struct {
	const char *name;
	size_t size;
} types[] = {
	{ "unknown", 0 },
	[NPU_TYPE_INT8] = { "int8", 1 },
	[NPU_TYPE_UINT8] = { "uint8", 1 },
	[NPU_TYPE_INT32] = { "int32", 4 },
	[NPU_TYPE_INT64] = { "int64", 8 },
	[NPU_TYPE_FLOAT32] = { "float32", 4 },
};

const char *npu_type_name(enum npu_type type)
{
	return types[(size_t)type < ARRAY_SIZE(types) ? type : 0].name;
}

size_t npu_type_size(enum npu_type type)
{
	return types[(size_t)type < ARRAY_SIZE(types) ? type : 0].size;
}

int npu_shape_bytes(enum npu_type type, uint32_t rank, const int64_t *shape, uint32_t *bytes)
{
	uint64_t product = npu_type_size(type);

	if (rank > NPU_MAX_RANK)
		return npu_fail(-E2BIG, "a tensor has %u dimensions; the limit is %d", rank,
				NPU_MAX_RANK);
	for (uint32_t i = 0; i < rank; i++) {
		if (shape[i] < 0)
			return npu_fail(-EINVAL, "a tensor has a dimension of %" PRId64, shape[i]);
		if (shape[i] > NPU_MAX_TENSOR_BYTES || product * shape[i] > NPU_MAX_TENSOR_BYTES)
			return npu_fail(-E2BIG, "a tensor is larger than the limit of %u MiB",
					NPU_MAX_TENSOR_BYTES >> 20);
		product *= shape[i];
	}
	*bytes = product;
	return 0;
}

int npu_quantisation_check(enum npu_type type, float scale, int32_t zero_point, const char *role)
{
	int32_t lowest = type == NPU_TYPE_INT8 ? INT8_MIN : 0;

	if (type != NPU_TYPE_INT8 && type != NPU_TYPE_UINT8)
		return npu_fail(-EOPNOTSUPP, "its %s is %s, not int8 or uint8", role,
				npu_type_name(type));
	if (!isnormal(scale) || scale < 0)
		return npu_fail(-EINVAL, "its %s has a scale of %g", role, scale);
	if (zero_point < lowest || zero_point > lowest + UINT8_MAX)
		return npu_fail(-EINVAL, "its %s has a zero point of %d, outside %s", role,
				zero_point, npu_type_name(type));
	return 0;
}

/*
 * As TensorFlow Lite's reference kernel: divide in single precision, and round
 * halves away from zero. It leaves NaN and quotients past 32 bits undefined.
 */
static int32_t quantise(float value, const struct npu_tensor_info *info)
{
	float lowest = info->device_type == NPU_TYPE_INT8 ? INT8_MIN : 0;
	float steps = value / info->scale;

	if (isnan(steps))
		return info->zero_point;
	steps = roundf(steps) + (float)info->zero_point;
	if (steps < lowest)
		return (int32_t)lowest;
	return (int32_t)(steps > lowest + UINT8_MAX ? lowest + UINT8_MAX : steps);
}

void npu_model_io_to_device(const struct npu_model_io *io, void *device, const void *user)
{
	const struct npu_tensor_info *info = &io->info;

	if (info->type == info->device_type) {
		memcpy(device, user, info->bytes);
		return;
	}
	for (size_t i = 0; i < info->device_bytes; i++) {
		float value;

		memcpy(&value, (const char *)user + i * sizeof(value), sizeof(value));
		((uint8_t *)device)[i] = (uint8_t)quantise(value, info);
	}
}

void npu_model_io_from_device(const struct npu_model_io *io, void *user, const void *device)
{
	const struct npu_tensor_info *info = &io->info;
	int32_t bias = info->device_type == NPU_TYPE_INT8 ? 128 : 0;

	if (info->type == info->device_type) {
		memcpy(user, device, info->bytes);
		return;
	}
	for (size_t i = 0; i < info->device_bytes; i++) {
		int32_t stored = (((const uint8_t *)device)[i] ^ bias) - bias;
		float value = (float)((double)info->scale * (stored - info->zero_point));

		memcpy((char *)user + i * sizeof(value), &value, sizeof(value));
	}
}
