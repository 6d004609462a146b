// SPDX-License-Identifier: GPL-2.0-only
/* v3d's jobs here are timestamp queries, which its scheduler runs on the CPU. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <drm/v3d_drm.h>

#include "load.h"

static uint32_t buffers[MAX_DEPTH];
static struct drm_v3d_timestamp_query queries = { .base.id = DRM_V3D_EXT_ID_CPU_TIMESTAMP_QUERY };

static void v3d_prepare(const struct load *load)
{
	uint32_t *syncs = allocate(load->length, sizeof(*syncs));
	struct drm_syncobj_create sync = {};

	CALL(load, DRM_IOCTL_SYNCOBJ_CREATE, &sync);
	for (uint64_t i = 0; i < load->length; i++)
		syncs[i] = sync.handle;
	queries.syncs = (uintptr_t)syncs;
	queries.offsets = (uintptr_t)allocate(load->length, sizeof(uint32_t));
	queries.count = load->length;

	for (unsigned int slot = 0; slot < load->depth; slot++) {
		struct drm_v3d_create_bo create = { .size = sizeof(uint64_t) };

		CALL(load, DRM_IOCTL_V3D_CREATE_BO, &create);
		buffers[slot] = create.handle;
	}
}

static void v3d_submit(const struct load *load, unsigned int slot, enum job_kind kind)
{
	struct drm_v3d_submit_cpu submit = {
		.bo_handles = (uintptr_t)&buffers[slot],
		.bo_handle_count = 1,
		.flags = DRM_V3D_SUBMIT_EXTENSION,
		.extensions = (uintptr_t)&queries,
	};

	CALL(load, DRM_IOCTL_V3D_SUBMIT_CPU, &submit);
}

static void v3d_wait(const struct load *load, unsigned int slot)
{
	struct drm_v3d_wait_bo wait = { .handle = buffers[slot], .timeout_ns = WAIT_NS };

	CALL(load, DRM_IOCTL_V3D_WAIT_BO, &wait);
}

static void v3d_report(const struct load *load)
{
	static const char key[] = "drm-engine-cpu:";
	char path[64], line[256];
	FILE *fdinfo;

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", load->fd);
	fdinfo = fopen(path, "re");
	if (!fdinfo)
		err(EXIT_FAILURE, "%s", path);
	do {
		if (!fgets(line, sizeof(line), fdinfo))
			errx(EXIT_FAILURE, "%s has no %s", path, key);
	} while (strncmp(line, key, strlen(key)) != 0);
	fclose(fdinfo);
	printf("\"busy_ns\": %llu", strtoull(line + strlen(key), NULL, 10));
}

const struct driver v3d_driver = {
	.name = "v3d",
	.nodes = "/dev/dri/renderD*",
	.prepare = v3d_prepare,
	.submit = v3d_submit,
	.wait = v3d_wait,
	.report = v3d_report,
};
