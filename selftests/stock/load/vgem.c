// SPDX-License-Identifier: GPL-2.0-only
/*
 * vgem has no device, so this program plays one: a job is a fence, which it signals when the job
 * would end on an engine that runs them in order.
 */
#include <inttypes.h>
#include <stdio.h>

#include <drm/vgem_drm.h>

#include "load.h"

static uint32_t buffers[MAX_DEPTH], fences[MAX_DEPTH];
static uint64_t due_ns[MAX_DEPTH];
static uint64_t last_due_ns, busy_since_ns, busy_ns;
static unsigned int nr_in_flight;

static void vgem_prepare(const struct load *load)
{
	for (unsigned int slot = 0; slot < load->depth; slot++) {
		struct drm_mode_create_dumb create = { .width = 1, .height = 1, .bpp = 32 };

		CALL(load, DRM_IOCTL_MODE_CREATE_DUMB, &create);
		buffers[slot] = create.handle;
	}
}

static void vgem_submit(const struct load *load, unsigned int slot, enum job_kind kind)
{
	struct drm_vgem_fence_attach attach = { .handle = buffers[slot] };
	uint64_t now = now_ns();

	CALL(load, DRM_IOCTL_VGEM_FENCE_ATTACH, &attach);
	fences[slot] = attach.out_fence;
	if (!nr_in_flight++)
		busy_since_ns = now;
	last_due_ns = (last_due_ns > now ? last_due_ns : now) + load->length * NS_PER_US;
	due_ns[slot] = last_due_ns;
}

static void vgem_wait(const struct load *load, unsigned int slot)
{
	struct drm_vgem_fence_signal signal = { .fence = fences[slot] };

	sleep_until(due_ns[slot]);
	CALL(load, DRM_IOCTL_VGEM_FENCE_SIGNAL, &signal);
	if (!--nr_in_flight)
		busy_ns += now_ns() - busy_since_ns;
}

static void vgem_report(const struct load *load)
{
	printf("\"busy_ns\": %" PRIu64, busy_ns);
}

const struct driver vgem_driver = {
	.name = "vgem",
	/* A render node may not create the buffers. */
	.nodes = "/dev/dri/card*",
	.prepare = vgem_prepare,
	.submit = vgem_submit,
	.wait = vgem_wait,
	.report = vgem_report,
};
