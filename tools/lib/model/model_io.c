// SPDX-License-Identifier: MIT
/* Element types and shapes, and the conversions that the host does at a model's float edges. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "model.h"
#include "npu_fixed.h"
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
	[NPU_TYPE_INT16] = { "int16", 2 },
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

static int32_t lowest_of(enum npu_type type)
{
	return type == NPU_TYPE_UINT8 ? 0 : type == NPU_TYPE_INT8 ? INT8_MIN : INT16_MIN;
}

static int32_t highest_of(enum npu_type type)
{
	return type == NPU_TYPE_UINT8 ? UINT8_MAX : -lowest_of(type) - 1;
}

int npu_quantisation_check(enum npu_type type, float scale, int32_t zero_point, const char *role)
{
	if (type != NPU_TYPE_INT8 && type != NPU_TYPE_UINT8 && type != NPU_TYPE_INT16)
		return npu_fail(-EOPNOTSUPP, "its %s is %s, not int8, uint8 or int16", role,
				npu_type_name(type));
	if (!isnormal(scale) || scale < 0)
		return npu_fail(-EINVAL, "its %s has a scale of %g", role, scale);
	if (zero_point < lowest_of(type) || zero_point > highest_of(type))
		return npu_fail(-EINVAL, "its %s has a zero point of %d, outside %s", role,
				zero_point, npu_type_name(type));
	return 0;
}

void npu_model_io_to_device(const struct npu_model_io *io, void *device, const void *user)
{
	const struct npu_tensor_info info = io->info;
	const int32_t lowest = lowest_of(info.device_type), highest = highest_of(info.device_type);

	if (info.type == info.device_type) {
		memcpy(device, user, info.bytes);
		return;
	}
	for (size_t i = 0; i < info.bytes / sizeof(float); i++) {
		int16_t stored;
		float value;

		memcpy(&value, (const char *)user + i * sizeof(value), sizeof(value));
		stored = (int16_t)npu_clamp(npu_quantize(value, info.scale) + info.zero_point,
					    lowest, highest);
		if (info.device_type == NPU_TYPE_INT16)
			memcpy((char *)device + i * sizeof(stored), &stored, sizeof(stored));
		else
			((uint8_t *)device)[i] = (uint8_t)stored;
	}
}

void npu_model_io_from_device(const struct npu_model_io *io, void *user, const void *device)
{
	const struct npu_tensor_info info = io->info;
	const size_t size = npu_type_size(info.device_type);
	const uint8_t *from = device;

	if (info.type == info.device_type) {
		memcpy(user, device, info.bytes);
		return;
	}
	for (size_t i = 0; i < info.bytes / sizeof(float); i++, from += size) {
		int32_t stored = info.device_type == NPU_TYPE_UINT8 ? *from :
								      (int32_t)npu_load(from, size);
		float value = npu_dequantize(stored - info.zero_point, info.scale);

		memcpy((char *)user + i * sizeof(value), &value, sizeof(value));
	}
}
