// SPDX-License-Identifier: MIT
/* Fences, which are the kernel's syncobjs. */
#include <sys/param.h>

#include "runtime.h"

static void note_handle(struct npu_device *device, uint32_t fence)
{
	pthread_mutex_lock(&device->lock);
	device->last_fence = MAX(device->last_fence, fence);
	pthread_mutex_unlock(&device->lock);
}

int npu_fence_create(struct npu_device *device, uint32_t *fence)
{
	struct drm_syncobj_create args = {};
	int err = npu_device_call(device, DRM_IOCTL_SYNCOBJ_CREATE, &args, "create a fence");

	if (!err)
		note_handle(device, args.handle);
	*fence = args.handle;
	return err;
}

void npu_fence_destroy(struct npu_device *device, uint32_t fence)
{
	struct drm_syncobj_destroy args = { .handle = fence };

	if (fence)
		npu_ioctl(npu_descriptor_get(&device->file), DRM_IOCTL_SYNCOBJ_DESTROY, &args);
}

int npu_fence_signal(struct npu_device *device, uint32_t fence, uint64_t point)
{
	struct drm_syncobj_array binary = { .handles = (uintptr_t)&fence, .count_handles = 1 };
	struct drm_syncobj_timeline_array timeline = {
		.handles = (uintptr_t)&fence,
		.points = (uintptr_t)&point,
		.count_handles = 1,
	};
	int err = point ? npu_ioctl(npu_device_fd(device), DRM_IOCTL_SYNCOBJ_TIMELINE_SIGNAL,
				    &timeline) :
			  npu_ioctl(npu_device_fd(device), DRM_IOCTL_SYNCOBJ_SIGNAL, &binary);

	return err ? npu_device_fail(device, err, "signal a fence") : 0;
}

int npu_fence_wait(struct npu_device *device, uint32_t fence, uint64_t point, int64_t timeout_ns)
{
	struct drm_syncobj_timeline_wait args = {
		.handles = (uintptr_t)&fence,
		.points = (uintptr_t)&point,
		.timeout_nsec = (int64_t)npu_deadline(timeout_ns),
		.count_handles = 1,
		.flags = DRM_SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT,
	};
	int err = npu_ioctl(npu_device_fd(device), DRM_IOCTL_SYNCOBJ_TIMELINE_WAIT, &args);

	if (err == -ETIME)
		return npu_fail(err, "the fence has not signalled yet");
	return err ? npu_device_fail(device, err, "wait for a fence") : 0;
}

static int fence_to_fd(struct npu_device *device, uint32_t fence, uint32_t flags)
{
	struct drm_syncobj_handle args = { .handle = fence, .flags = flags };
	int err = npu_device_call(device, DRM_IOCTL_SYNCOBJ_HANDLE_TO_FD, &args, "export a fence");

	return err ? err : args.fd;
}

static int fence_from_fd(struct npu_device *device, int fd, uint32_t flags, uint32_t *fence)
{
	struct drm_syncobj_handle args = { .handle = *fence, .flags = flags, .fd = fd };
	int err = npu_device_call(device, DRM_IOCTL_SYNCOBJ_FD_TO_HANDLE, &args, "import a fence");

	if (!err)
		note_handle(device, args.handle);
	*fence = args.handle;
	return err;
}

int npu_fence_export(struct npu_device *device, uint32_t fence)
{
	return fence_to_fd(device, fence, 0);
}

int npu_fence_import(struct npu_device *device, int fd, uint32_t *fence)
{
	*fence = 0;
	return fence_from_fd(device, fd, 0, fence);
}

int npu_fence_export_sync_file(struct npu_device *device, uint32_t fence)
{
	return fence_to_fd(device, fence, DRM_SYNCOBJ_HANDLE_TO_FD_FLAGS_EXPORT_SYNC_FILE);
}

int npu_fence_import_sync_file(struct npu_device *device, uint32_t fence, int fd)
{
	return fence_from_fd(device, fd, DRM_SYNCOBJ_FD_TO_HANDLE_FLAGS_IMPORT_SYNC_FILE, &fence);
}
