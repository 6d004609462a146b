/* SPDX-License-Identifier: GPL-2.0-only */
/* A call of each of the device's ioctls that succeeds and uses every field, for tests to spoil. */
#ifndef SELFTESTS_VALID_CALL_H
#define SELFTESTS_VALID_CALL_H

#include "raw.h"

#define VALID_IOCTLS	   (DRM_NPU_RESERVE + 1)
#define VALID_TASKS	   2
#define VALID_STRINGS_SIZE 16

/* The elements of &valid_call.syncs: an empty syncobj to signal, and one that has signalled. */
enum {
	VALID_SIGNAL,
	VALID_WAIT,
	VALID_SYNCS
};

/* It points into itself. */
struct valid_call {
	unsigned long command;
	void *argument; /* one of the members that follow */

	struct drm_npu_query query;
	struct drm_npu_bo_create bo_create;
	struct drm_npu_bo_mmap_offset bo_mmap_offset;
	struct drm_npu_model_create model_create;
	struct drm_npu_model_destroy model_destroy;
	struct drm_npu_submit submit;
	struct drm_npu_wait wait;
	struct drm_npu_cancel cancel;
	struct drm_npu_reserve reserve;

	/* What those point at. */
	struct drm_npu_client client;
	struct npu_task tasks[VALID_TASKS];
	struct drm_npu_layer layers[2];
	struct drm_npu_map_entry map[3];
	char strings[VALID_STRINGS_SIZE];
	struct drm_npu_request request;
	struct drm_npu_binding bindings[RAW_COPY_SLOTS];
	struct drm_npu_sync syncs[VALID_SYNCS];
	struct drm_npu_result result;
};

/* Fill in @call, and make the objects that it names. They last until @fd is closed. */
int valid_call_init(int fd, enum drm_npu_ioctl_id ioctl, struct valid_call *call);
int valid_call_make(int fd, struct valid_call *call);

#endif /* SELFTESTS_VALID_CALL_H */
