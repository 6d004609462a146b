// SPDX-License-Identifier: MIT
/* Buffers, and sharing them as dma-bufs. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <npu/annotate.h>

#include "runtime.h"

static void close_handle(struct npu_device *device, uint32_t handle)
{
	struct drm_gem_close args = { .handle = handle };

	npu_ioctl(npu_device_fd(device), DRM_IOCTL_GEM_CLOSE, &args);
}

/* The buffer takes @handle over, and failure closes it. */
static int wrap_handle(struct npu_device *device, uint32_t handle, size_t size,
		       struct npu_buffer **buffer)
{
	*buffer = malloc(sizeof(**buffer));
	if (!*buffer) {
		close_handle(device, handle);
		return npu_fail_nomem();
	}
	**buffer = (struct npu_buffer){
		.device = npu_device_get(device),
		.refs = 1,
		.handle = handle,
		.size = size,
		.dmabuf_fd = -1,
	};
	return 0;
}

int npu_buffer_create(struct npu_device *device, size_t size, struct npu_buffer **buffer)
{
	NPU_RANGE(NPU_EVENT_ALLOCATE, size);
	struct drm_npu_bo_create args = { .size = size };
	int err;

	*buffer = NULL;
	if (!size || args.size > DRM_NPU_MAX_BO_SIZE)
		return npu_fail(
			size ? -E2BIG : -EINVAL,
			"a buffer of %zu bytes is outside the limits of 1 byte and %llu MiB", size,
			DRM_NPU_MAX_BO_SIZE >> 20);
	err = npu_device_call(device, DRM_IOCTL_NPU_BO_CREATE, &args, "allocate a buffer");
	return err ? err : wrap_handle(device, args.handle, args.size, buffer);
}

static void mark_shared(struct npu_buffer *buffer)
{
	if (!buffer->shared)
		LIST_INSERT_HEAD(&buffer->device->shared, buffer, link);
	buffer->shared = true;
}

/* A new buffer takes *@dmabuf_fd over. */
static int import_locked(struct npu_device *device, int *dmabuf_fd, struct npu_buffer **buffer)
{
	struct drm_prime_handle args = { .fd = *dmabuf_fd };
	int err = npu_ioctl(npu_device_fd(device), DRM_IOCTL_PRIME_FD_TO_HANDLE, &args);

	if (err == -EINVAL)
		return npu_fail(err, "cannot import the file descriptor: it is not a dma-buf");
	if (err)
		return npu_device_fail(device, err, "import a dma-buf");

	LIST_FOREACH(*buffer, &device->shared, link) {
		if ((*buffer)->handle == args.handle) {
			(*buffer)->refs++;
			return 0;
		}
	}
	err = wrap_handle(device, args.handle, lseek(*dmabuf_fd, 0, SEEK_END), buffer);
	if (err)
		return err;
	(*buffer)->dmabuf_fd = *dmabuf_fd;
	*dmabuf_fd = -1;
	mark_shared(*buffer);
	return 0;
}

int npu_buffer_import(struct npu_device *device, int dmabuf_fd, struct npu_buffer **buffer)
{
	int fd = fcntl(dmabuf_fd, F_DUPFD_CLOEXEC, 0), err;

	*buffer = NULL;
	if (fd < 0)
		return npu_fail(-errno, "cannot import file descriptor %d: %m", dmabuf_fd);
	pthread_mutex_lock(&device->lock);
	err = import_locked(device, &fd, buffer);
	pthread_mutex_unlock(&device->lock);
	if (fd >= 0)
		close(fd);
	return err;
}

int npu_buffer_export(struct npu_buffer *buffer)
{
	struct drm_prime_handle args = { .handle = buffer->handle,
					 .flags = DRM_CLOEXEC | DRM_RDWR };
	struct npu_device *device = buffer->device;
	int err;

	pthread_mutex_lock(&device->lock);
	mark_shared(buffer);
	pthread_mutex_unlock(&device->lock);
	err = npu_device_call(device, DRM_IOCTL_PRIME_HANDLE_TO_FD, &args, "export a buffer");
	return err ? err : args.fd;
}

static int map_locked(struct npu_buffer *buffer)
{
	struct drm_npu_bo_mmap_offset args = { .handle = buffer->handle };
	int fd = buffer->dmabuf_fd, err;
	void *map;

	if (fd < 0) {
		fd = npu_device_fd(buffer->device);
		err = npu_ioctl(fd, DRM_IOCTL_NPU_BO_MMAP_OFFSET, &args);
		if (err)
			return err;
	}
	map = mmap64(NULL, buffer->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
		     (off64_t)args.offset);
	if (map == MAP_FAILED)
		return -errno;
	buffer->map = map;
	return 0;
}

void *npu_buffer_map(struct npu_buffer *buffer)
{
	int err;

	pthread_mutex_lock(&buffer->device->lock);
	err = buffer->map ? 0 : map_locked(buffer);
	pthread_mutex_unlock(&buffer->device->lock);
	if (!err)
		return buffer->map;
	errno = -npu_device_fail(buffer->device, err, "map a buffer");
	return NULL;
}

void npu_buffer_unmap(struct npu_buffer *buffer)
{
	if (buffer->map)
		munmap(buffer->map, buffer->size);
	buffer->map = NULL;
}

size_t npu_buffer_size(const struct npu_buffer *buffer)
{
	return buffer->size;
}

struct npu_buffer *npu_buffer_get(struct npu_buffer *buffer)
{
	pthread_mutex_lock(&buffer->device->lock);
	buffer->refs++;
	pthread_mutex_unlock(&buffer->device->lock);
	return buffer;
}

void npu_buffer_destroy(struct npu_buffer *buffer)
{
	struct npu_device *device;
	bool last;

	if (!buffer)
		return;

	/* The handle goes under the lock, or an import could get it just before it is closed. */
	device = buffer->device;
	pthread_mutex_lock(&device->lock);
	last = !--buffer->refs;
	if (last && buffer->shared)
		LIST_REMOVE(buffer, link);
	if (last)
		close_handle(device, buffer->handle);
	pthread_mutex_unlock(&device->lock);
	if (!last)
		return;

	npu_buffer_unmap(buffer);
	if (buffer->dmabuf_fd >= 0)
		close(buffer->dmabuf_fd);
	free(buffer);
	npu_device_close(device);
}
