/* SPDX-License-Identifier: MIT */
/*
 * Compiled models. Nothing here needs a device.
 *
 * A model never changes once it is open, so threads may share one. Functions
 * that return int return 0 or a negative errno; npu_last_error() says why.
 */
#ifndef LIBNPU_MODEL_H
#define LIBNPU_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <npu/base.h>

#include "npu_counters.h"

#ifdef __cplusplus
extern "C" {
#endif

#define NPU_MAX_RANK		 6
#define NPU_MAX_TENSOR_BYTES	 (1u << 30)
#define NPU_MAX_MODEL_FILE_BYTES (2000u << 20)

/* Room for what npu_target_format() writes. */
#define NPU_TARGET_STRING_SIZE 160

struct npu_model;

enum npu_type {
	NPU_TYPE_INT8 = 1,
	NPU_TYPE_UINT8 = 2,
	NPU_TYPE_INT32 = 3,
	NPU_TYPE_INT64 = 4,
	NPU_TYPE_FLOAT32 = 5,
	NPU_TYPE_INT16 = 6,
};

/* "int8" and so on; "unknown" and 0 for a value that is not a type. */
NPU_API const char *npu_type_name(enum npu_type type);
NPU_API size_t npu_type_size(enum npu_type type);

/* The shape of the input @name; with NULL, of the only input, or the only one that is open. */
struct npu_input_shape {
	const char *name;
	uint32_t rank;
	uint32_t shape[NPU_MAX_RANK];
};

/**
 * struct npu_compile_opts - How to compile a model. NULL means the defaults.
 * @size: sizeof(struct npu_compile_opts).
 * @target: The device to compile for; NULL for the default one. A compiled
 *	model keeps the target that it was compiled for.
 * @name: The name in profiles. By default a compiled model keeps its name, and
 *	any other takes its file's stem, or its folder's where the stem is "model".
 * @strip: Leave out the layer table and the task-to-layer map.
 * @keep_tensors: Fuse nothing, and make the model's outputs those of all its
 *	operators, in operator order.
 * @signature: The signature of a .tflite file to run; NULL for "serving_default" or the only one.
 * @shapes: Shapes for its inputs. An open batch is 1 by default; other open dimensions need one.
 * @outputs: Names of tensors at which to cut it. They become its outputs.
 * @nr_shapes: Entries of @shapes.
 * @nr_outputs: Entries of @outputs.
 *
 * A name is one in the signature, or else a tensor's own, or else a tensor's number.
 */
struct npu_compile_opts {
	size_t size;
	const struct npu_target *target;
	const char *name;
	bool strip;
	bool keep_tensors;
	const char *signature;
	const struct npu_input_shape *shapes;
	const char *const *outputs;
	uint32_t nr_shapes;
	uint32_t nr_outputs;
};

/**
 * struct npu_tensor_info - An input, output or state. It belongs to the model, and may grow at its end.
 * @name: The name in the source model.
 * @type: The type that the application sees.
 * @rank: Entries of @shape in use.
 * @shape: Dimensions, outermost first.
 * @bytes: Size of the row-major data that the application sees.
 * @scale: A value q on the device stands for (q - @zero_point) * @scale. 0 if not quantised.
 * @zero_point: See @scale.
 * @device_type: The same as @type, except that the host converts float32 to or from this type.
 * @device_bytes: Size of the data on the device.
 * @signature_name: Its name in the source model's signature, or "".
 */
struct npu_tensor_info {
	const char *name;
	enum npu_type type;
	uint32_t rank;
	uint32_t shape[NPU_MAX_RANK];
	size_t bytes;
	float scale;
	int32_t zero_point;
	enum npu_type device_type;
	size_t device_bytes;
	const char *signature_name;
};

/**
 * struct npu_model_layer - A layer of a model. The strings belong to the model.
 * @size: Set by the caller to sizeof(struct npu_model_layer).
 * @id: The operator's index in the source model.
 * @status: A layer status of npu_accel.h: executed, fused or optimized out.
 * @name: The name of the operator's output.
 * @op: The operator, such as "CONV_2D".
 * @label: The short name by which profiles and tracepoints show it; no other layer's.
 */
struct npu_model_layer {
	size_t size;
	int32_t id;
	uint32_t status;
	const char *name;
	const char *op;
	const char *label;
};

/**
 * npu_model_open() - Load a .npu file or compile a .tflite file; the content decides which.
 * @path: The file.
 * @opts: Options, or NULL.
 * @model: Receives the model, for npu_model_close().
 *
 * Return: 0; -ENOEXEC if the file is no model; -EBADMSG if it is truncated or damaged; -EOPNOTSUPP
 * for unsupported operators, types or format versions; -E2BIG past a limit; or the error of
 * reading it.
 */
NPU_API int npu_model_open(const char *path, const struct npu_compile_opts *opts,
			   struct npu_model **model);

/* npu_model_open() on a file's content, which is not needed afterwards. Default name: "model". */
NPU_API int npu_model_open_mem(const void *data, size_t size, const struct npu_compile_opts *opts,
			       struct npu_model **model);

/* Write a .npu file. On failure, whatever was at @path is left as it was. */
NPU_API int npu_model_save(const struct npu_model *model, const char *path);

/* Accepts NULL. */
NPU_API void npu_model_close(struct npu_model *model);

NPU_API const char *npu_model_name(const struct npu_model *model);
NPU_API const struct npu_target *npu_model_target(const struct npu_model *model);

/* The program hash: XXH64 of the tasks with seed 0, as the driver reports it. */
NPU_API uint64_t npu_model_hash(const struct npu_model *model);

NPU_API uint32_t npu_model_nr_tasks(const struct npu_model *model);
NPU_API uint64_t npu_model_weight_bytes(const struct npu_model *model);
NPU_API uint64_t npu_model_scratch_bytes(const struct npu_model *model);
NPU_API uint32_t npu_model_sram_bytes(const struct npu_model *model);

/* The two look-ups return NULL for an index past the end. */
NPU_API uint32_t npu_model_nr_inputs(const struct npu_model *model);
NPU_API uint32_t npu_model_nr_outputs(const struct npu_model *model);
NPU_API const struct npu_tensor_info *npu_model_input(const struct npu_model *model,
						      uint32_t index);
NPU_API const struct npu_tensor_info *npu_model_output(const struct npu_model *model,
						       uint32_t index);

/* The tensors that last from one request to the next. npu/runtime.h keeps them in streams. */
NPU_API uint32_t npu_model_nr_states(const struct npu_model *model);
NPU_API const struct npu_tensor_info *npu_model_state(const struct npu_model *model,
						      uint32_t index);

/* Layers stand in operator order. A stripped model has none. */
NPU_API uint32_t npu_model_nr_layers(const struct npu_model *model);
NPU_API int npu_model_get_layer(const struct npu_model *model, uint32_t index,
				struct npu_model_layer *layer);

/* The properties of "-device npu" with no options. */
NPU_API void npu_target_default(struct npu_target *target);

/* Apply "K=V" or "K=V,K=V...", such as "sram-kib=64". On failure @target is unchanged. */
NPU_API int npu_target_parse(struct npu_target *target, const char *settings);

/* Check that every property is in its range. */
NPU_API int npu_target_check(const struct npu_target *target);

/* Write all properties, in the form that npu_target_parse() reads. Returns @buf. */
NPU_API const char *npu_target_format(const struct npu_target *target, char *buf, size_t size);

#ifdef __cplusplus
}
#endif

#endif /* LIBNPU_MODEL_H */
