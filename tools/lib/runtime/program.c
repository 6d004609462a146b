// SPDX-License-Identifier: MIT
/* Models loaded on a device, and the simplest way to run one. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include <npu/annotate.h>

#include "runtime.h"

#define TYPED_HW_VERSION 0x10001

int npu_device_check_model(const struct npu_device *device, const struct npu_model *model)
{
	char wanted[NPU_TARGET_STRING_SIZE], actual[NPU_TARGET_STRING_SIZE];
	const struct drm_npu_info *info = &device->info;
	const char *reason = npu_model_misfit(model, &info->target);

	if (info->isa_version != NPU_ISA_VERSION)
		return npu_fail(
			-ENOEXEC,
			"accel%u runs instruction set %u, and this libnpu compiles for %u; upgrade the older of the two",
			info->index, info->isa_version, NPU_ISA_VERSION);
	if (info->hw_version < TYPED_HW_VERSION && npu_model_needs_typed(model))
		return npu_fail(
			-ENOEXEC,
			"%s needs instructions that came with device 1.1, and accel%u is older; upgrade QEMU's device",
			model->name, info->index);
	if (!reason)
		return 0;

	return npu_fail(-ENOEXEC,
			"%s does not fit accel%u, which %s; compile it again for this device\n"
			"  the model's target: %s\n  the device:         %s",
			model->name, info->index, reason,
			npu_target_format(&model->target, wanted, sizeof(wanted)),
			npu_target_format(&info->target, actual, sizeof(actual)));
}

static int register_model(struct npu_program *program, int fd)
{
	const struct npu_model *model = program->model;
	struct drm_npu_model_create args = {
		.tasks = NPU_ARRAY(model->tasks, model->nr_tasks),
		.layers = NPU_ARRAY(model->layers, model->nr_layers),
		.map = NPU_ARRAY(model->map, model->nr_map_entries),
		.strings = (uintptr_t)model->strings,
		.strings_size = model->string_bytes,
		.sram_bytes = model->sram_bytes,
		.isa_version = NPU_ISA_VERSION,
		.labels = model->nr_layers ? (uintptr_t)model->labels : 0,
	};
	int err;

	snprintf(args.name, sizeof(args.name), "%s", model->name);
	err = npu_ioctl(fd, DRM_IOCTL_NPU_MODEL_CREATE, &args);
	if (err == -ENOSPC)
		return npu_fail(err, "cannot load %s: the limit is %d models for an open device",
				model->name, DRM_NPU_MAX_MODELS);
	if (err)
		return npu_device_fail(program->device, err, "load the model");
	program->id = args.id;
	return 0;
}

static int upload_weights(struct npu_program *program, int fd)
{
	const struct npu_buffer *weights = program->weights;
	void *map;
	int err = npu_handle_map(fd, weights->handle, weights->size, &map);

	if (err)
		return npu_device_fail(program->device, err, "map a buffer");
	memcpy(map, program->model->weights, program->model->weight_bytes);
	munmap(map, weights->size);
	return 0;
}

int npu_program_install(struct npu_program *program, int fd)
{
	int err = program->weights ? upload_weights(program, fd) : 0;

	err = err ?: register_model(program, fd);
	if (!err)
		program->epoch = program->device->epoch;
	return err;
}

static void free_program(struct npu_program *program)
{
	struct drm_npu_model_destroy args = { .id = program->id };

	if (program->epoch == program->device->epoch)
		npu_ioctl(npu_descriptor_get(&program->device->file), DRM_IOCTL_NPU_MODEL_DESTROY,
			  &args);
	for (int priority = 0; priority < DRM_NPU_NR_PRIORITIES; priority++)
		npu_buffer_destroy(program->scratch[priority]);
	npu_stream_free(program->stream);
	npu_buffer_destroy(program->weights);
	npu_device_close(program->device);
	free(program);
}

int npu_program_load(struct npu_device *device, const struct npu_model *model,
		     struct npu_program **loaded)
{
	NPU_RANGE(NPU_EVENT_LOAD, model->weight_bytes);
	int err = npu_device_check_model(device, model), fd;
	struct npu_program *program;

	*loaded = NULL;
	if (err)
		return err;
	program = calloc(1, sizeof(*program));
	if (!program)
		return npu_fail_nomem();
	program->device = npu_device_get(device);
	program->refs = 1;
	program->model = model;

	if (model->weight_bytes)
		err = npu_buffer_create_internal(device, model->weight_bytes, &program->weights);
	err = err ?: npu_stream_alloc(program, &program->stream);
	fd = err ?: npu_device_fd(device);
	err = fd < 0 ? fd : npu_program_install(program, fd);
	if (err)
		free_program(program);
	else
		*loaded = program;
	return err;
}

void npu_program_put(struct npu_program *program)
{
	if (!--program->refs)
		free_program(program);
}

static struct npu_request *take_spare(struct npu_program *program)
{
	struct npu_request *request;

	pthread_mutex_lock(&program->device->lock);
	request = LIST_FIRST(&program->spares);
	if (request)
		LIST_REMOVE(request, link);
	pthread_mutex_unlock(&program->device->lock);
	return request;
}

static void keep_spare(struct npu_program *program, struct npu_request *request)
{
	if (request->state == NPU_REQUEST_IN_FLIGHT) {
		npu_request_destroy(request);
		return;
	}
	pthread_mutex_lock(&program->device->lock);
	LIST_INSERT_HEAD(&program->spares, request, link);
	pthread_mutex_unlock(&program->device->lock);
}

void npu_program_unload(struct npu_program *program)
{
	struct npu_request *request;

	if (!program)
		return;
	while ((request = take_spare(program)))
		npu_request_destroy(request);
	npu_program_put(program);
}

uint64_t npu_program_id(const struct npu_program *program)
{
	struct npu_device *device = program->device;

	if (program->epoch != device->epoch) {
		pthread_mutex_lock(&device->lock);
		npu_program_renew_locked((struct npu_program *)program,
					 npu_device_fd_locked(device));
		pthread_mutex_unlock(&device->lock);
	}
	return program->id;
}

int npu_program_run(struct npu_program *program, const void *const *inputs, void *const *outputs,
		    uint64_t *id)
{
	const struct npu_model *model = program->model;
	struct npu_request *request = take_spare(program);
	int err = request ? 0 : npu_request_create(program, &request);

	if (id)
		*id = 0;
	if (err)
		return err;

	for (uint32_t i = 0; i < model->nr_inputs && !err; i++)
		err = npu_request_set_input(request, i, inputs[i], model->inputs[i].info.bytes);
	if (!err)
		err = npu_request_submit(request);
	if (!err && id)
		*id = npu_request_id(request);
	if (!err)
		err = npu_request_wait(request, NPU_FOREVER);
	for (uint32_t i = 0; i < model->nr_outputs && !err; i++)
		err = npu_request_get_output(request, i, outputs[i], model->outputs[i].info.bytes);

	keep_spare(program, request);
	return err;
}
