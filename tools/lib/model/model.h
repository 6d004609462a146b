/* SPDX-License-Identifier: MIT */
/*
 * A compiled model, as the back end builds it and the runtime registers it.
 *
 * The compiler or the file reader fills it in, and then calls npu_model_seal().
 * Every array comes from malloc(), and npu_model_close() frees it, at any stage.
 */
#ifndef LIBNPU_MODEL_PRIVATE_H
#define LIBNPU_MODEL_PRIVATE_H

#include <npu/model.h>

#include "labels.h"
#include "npu_accel.h"
#include "npu_isa.h"

/**
 * struct npu_model_io - An input, output or state.
 * @info: What it is. The model owns the names.
 * @slot: The slot that holds it. Inputs may share a slot, and so may outputs. States all do.
 * @offset: Where its &npu_tensor_info.device_bytes start in the slot.
 */
struct npu_model_io {
	struct npu_tensor_info info;
	uint32_t slot;
	uint32_t offset;
};

/**
 * struct npu_model - A program and all that is needed to run and explain it.
 * @name: Its name, shorter than DRM_NPU_NAME_SIZE.
 * @target: What it was compiled for.
 * @strip: It has, or once sealed will have, no layers, strings or map.
 * @keep_tensors: Its outputs are those of all its operators.
 * @hash: XXH64 of @tasks; set by npu_model_seal().
 * @tasks: The program.
 * @nr_tasks: Entries of @tasks.
 * @sram_bytes: The SRAM that the program uses.
 * @weights: The content of NPU_SLOT_WEIGHTS.
 * @weight_bytes: Size of @weights; may be 0.
 * @scratch_bytes: Size of NPU_SLOT_SCRATCH; may be 0.
 * @inputs: The inputs.
 * @nr_inputs: Entries of @inputs.
 * @outputs: The outputs.
 * @nr_outputs: Entries of @outputs.
 * @states: The states. Their slot is the last.
 * @nr_states: Entries of @states.
 * @first_state: What that slot holds before the first request.
 * @state_bytes: Size of @first_state.
 * @nr_slots: One more than the highest slot; set by npu_model_seal().
 * @layers: The layer table.
 * @nr_layers: Entries of @layers.
 * @labels: One for each of @layers; set by npu_model_seal().
 * @strings: The NUL-terminated strings that @layers refer to by offset.
 * @string_bytes: Size of @strings.
 * @map: The task-to-layer map.
 * @nr_map_entries: Entries of @map.
 */
struct npu_model {
	char *name;
	struct npu_target target;
	bool strip;
	bool keep_tensors;
	uint64_t hash;

	struct npu_task *tasks;
	uint32_t nr_tasks;
	uint32_t sram_bytes;
	uint8_t *weights;
	uint64_t weight_bytes;
	uint64_t scratch_bytes;

	struct npu_model_io *inputs;
	uint32_t nr_inputs;
	struct npu_model_io *outputs;
	uint32_t nr_outputs;
	struct npu_model_io *states;
	uint32_t nr_states;
	uint8_t *first_state;
	uint64_t state_bytes;
	uint32_t nr_slots;

	struct drm_npu_layer *layers;
	uint32_t nr_layers;
	struct npu_label *labels;
	char *strings;
	uint32_t string_bytes;
	struct drm_npu_map_entry *map;
	uint32_t nr_map_entries;
};

/* Strip the model if asked to, check that it is consistent, and set its hash and nr_slots. */
int npu_model_seal(struct npu_model *model);

/* The least size of the buffer in @slot; may be 0. */
uint64_t npu_model_slot_bytes(const struct npu_model *model, uint32_t slot);

enum drm_npu_role npu_model_slot_role(const struct npu_model *model, uint32_t slot);

/* NULL if a device of @target can run @model; else why not, such as "has less SRAM". */
const char *npu_model_misfit(const struct npu_model *model, const struct npu_target *target);

/* Whether it has tasks that came with device 1.1. */
bool npu_model_needs_typed(const struct npu_model *model);

/* Copy an input or output between the application and the device, converting at a float edge. */
void npu_model_io_to_device(const struct npu_model_io *io, void *device, const void *user);
void npu_model_io_from_device(const struct npu_model_io *io, void *user, const void *device);

/* The size of a tensor, if its @rank and @shape are within the limits. 0 for an unknown @type. */
int npu_shape_bytes(enum npu_type type, uint32_t rank, const int64_t *shape, uint32_t *bytes);

/* Check that the device can compute on such values. Messages call their tensor "its @role". */
int npu_quantisation_check(enum npu_type type, float scale, int32_t zero_point, const char *role);

/* Drop the layers, their strings and the map. */
void npu_model_strip(struct npu_model *model);

/* model_file.c: the .npu format. */
bool npu_model_file_detect(const void *data, size_t size);
int npu_model_file_parse(const void *data, size_t size, struct npu_model **model);

#endif /* LIBNPU_MODEL_PRIVATE_H */
