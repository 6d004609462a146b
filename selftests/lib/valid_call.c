// SPDX-License-Identifier: GPL-2.0-only
#include "valid_call.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>

#define BYTES 4096

#define IOCTL(NAME, name) \
	[DRM_NPU_##NAME] = { DRM_IOCTL_NPU_##NAME, offsetof(struct valid_call, name) }

static const struct {
	unsigned long command;
	size_t offset;
} ioctls[VALID_IOCTLS] = {
	IOCTL(QUERY, query),
	IOCTL(BO_CREATE, bo_create),
	IOCTL(BO_MMAP_OFFSET, bo_mmap_offset),
	IOCTL(MODEL_CREATE, model_create),
	IOCTL(MODEL_DESTROY, model_destroy),
	IOCTL(SUBMIT, submit),
	IOCTL(WAIT, wait),
	IOCTL(CANCEL, cancel),
	IOCTL(RESERVE, reserve),
};

static void describe_model(struct valid_call *call)
{
	npu_task_init_dma(&call->tasks[0], NPU_OPCODE_LOAD, RAW_SLOT_INPUT, 0, 0, BYTES);
	npu_task_init_dma(&call->tasks[1], NPU_OPCODE_STORE, RAW_SLOT_OUTPUT, 0, 0, BYTES);
	memcpy(call->strings, "in\0out\0COPY\0\061x1", VALID_STRINGS_SIZE);
	call->layers[0] = (struct drm_npu_layer){ 0, DRM_NPU_LAYER_EXECUTED, 0, 7, 12, 12 };
	call->layers[1] = (struct drm_npu_layer){ 1, DRM_NPU_LAYER_FUSED, 3, 7, 12, 12 };
	call->map[0] = (struct drm_npu_map_entry){ 0, 0, 1 };
	call->map[1] = (struct drm_npu_map_entry){ 1, 0, 1 };
	call->map[2] = (struct drm_npu_map_entry){ 1, 1, 2 };

	call->model_create = raw_model_args("", call->tasks, VALID_TASKS, BYTES);
	memset(call->model_create.name, 'n', DRM_NPU_NAME_SIZE - 1);
	call->model_create.layers = RAW_ARRAY(call->layers, 2);
	call->model_create.map = RAW_ARRAY(call->map, 3);
	call->model_create.strings = (uintptr_t)call->strings;
	call->model_create.strings_size = VALID_STRINGS_SIZE;
}

static int make_buffer(int fd, uint32_t *handle)
{
	struct drm_npu_bo_create args = { .size = BYTES };
	int ret = raw_ioctl(fd, DRM_IOCTL_NPU_BO_CREATE, &args);

	*handle = args.handle;
	return ret;
}

static int describe_request(int fd, struct valid_call *call)
{
	struct drm_syncobj_create signalled = { .flags = DRM_SYNCOBJ_CREATE_SIGNALED };
	struct raw_buffer buffer = { .size = BYTES };
	int ret = make_buffer(fd, &buffer.handle) ?:
			  raw_ioctl(fd, DRM_IOCTL_SYNCOBJ_CREATE, &signalled);

	call->syncs[VALID_SIGNAL] = (struct drm_npu_sync){ raw_syncobj(fd), DRM_NPU_SYNC_SIGNAL,
							   1 };
	call->syncs[VALID_WAIT].handle = signalled.handle;
	call->request = raw_copy_request(raw_model_create(fd, call->model_create), &buffer, &buffer,
					 call->bindings);
	call->request.syncs = RAW_ARRAY(call->syncs, VALID_SYNCS);
	call->request.deadline_ns = raw_now() + RAW_PATIENCE_NS;
	call->request.flags = DRM_NPU_REQUEST_TASKS;
	call->submit.requests = RAW_ARRAY(&call->request, 1);
	return ret;
}

int valid_call_init(int fd, enum drm_npu_ioctl_id ioctl, struct valid_call *call)
{
	memset(call, 0, sizeof(*call));
	call->command = ioctls[ioctl].command;
	call->argument = (char *)call + ioctls[ioctl].offset;
	call->query.type = DRM_NPU_QUERY_CLIENTS;
	call->query.data = RAW_ARRAY(&call->client, 1);
	call->bo_create.size = BYTES;
	describe_model(call);

	switch (ioctl) {
	case DRM_NPU_BO_MMAP_OFFSET:
		return make_buffer(fd, &call->bo_mmap_offset.handle);
	case DRM_NPU_MODEL_DESTROY:
		call->model_destroy.id = raw_model_create(fd, call->model_create);
		return call->model_destroy.id ? 0 : -errno;
	case DRM_NPU_SUBMIT:
		return describe_request(fd, call);
	case DRM_NPU_WAIT:
		call->wait.id = raw_submit(fd, raw_request(raw_model_empty(fd)));
		call->wait.deadline_ns = raw_now() + RAW_PATIENCE_NS;
		call->wait.results = RAW_ARRAY(&call->result, 1);
		return call->wait.id ? 0 : -errno;
	default:
		return 0;
	}
}

int valid_call_make(int fd, struct valid_call *call)
{
	return raw_ioctl(fd, call->command, call->argument);
}
