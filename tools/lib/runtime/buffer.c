// SPDX-License-Identifier: MIT
/* Buffers, and sharing them as dma-bufs. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <npu/annotate.h>

#include "runtime.h"

void npu_handle_close(int fd, uint32_t handle)
{
	struct drm_gem_close args = { .handle = handle };

	if (handle)
		npu_ioctl(fd, DRM_IOCTL_GEM_CLOSE, &args);
}

static int map_file(int fd, uint64_t offset, size_t size, void **map)
{
	void *mapped = mmap64(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off64_t)offset);

	if (mapped == MAP_FAILED)
		return -errno;
	*map = mapped;
	return 0;
}

int npu_handle_map(int fd, uint32_t handle, size_t size, void **map)
{
	struct drm_npu_bo_mmap_offset args = { .handle = handle };

	return npu_ioctl(fd, DRM_IOCTL_NPU_BO_MMAP_OFFSET, &args) ?:
		       map_file(fd, args.offset, size, map);
}

/* The buffer takes @handle over, and failure closes it. */
static int wrap_handle_locked(struct npu_device *device, uint32_t handle, size_t size,
			      bool keeps_contents, struct npu_buffer **buffer)
{
	*buffer = malloc(sizeof(**buffer));
	if (!*buffer) {
		npu_handle_close(npu_descriptor_get(&device->file), handle);
		return npu_fail_nomem();
	}
	**buffer = (struct npu_buffer){
		.device = npu_device_get(device),
		.refs = 1,
		.epoch = device->epoch,
		.handle = handle,
		.size = size,
		.keeps_contents = keeps_contents,
	};
	LIST_INSERT_HEAD(&device->buffers, *buffer, link);
	return 0;
}

static int create(struct npu_device *device, size_t size, bool keeps_contents,
		  struct npu_buffer **buffer)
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
	if (err)
		return err;
	pthread_mutex_lock(&device->lock);
	err = wrap_handle_locked(device, args.handle, args.size, keeps_contents, buffer);
	pthread_mutex_unlock(&device->lock);
	return err;
}

int npu_buffer_create(struct npu_device *device, size_t size, struct npu_buffer **buffer)
{
	return create(device, size, true, buffer);
}

int npu_buffer_create_internal(struct npu_device *device, size_t size, struct npu_buffer **buffer)
{
	return create(device, size, false, buffer);
}

/* The kernel gives a file one handle for a dma-buf, however often it is imported. */
static struct npu_buffer *find_shared_locked(struct npu_device *device, int fd, uint32_t handle)
{
	struct npu_buffer *buffer;

	LIST_FOREACH(buffer, &device->buffers, link) {
		if (npu_buffer_is_shared(buffer) && !npu_buffer_renew_locked(buffer, fd) &&
		    buffer->handle == handle)
			break;
	}
	return buffer;
}

/* A new buffer takes @dmabuf over. */
static int import_locked(struct npu_device *device, struct npu_descriptor *dmabuf,
			 struct npu_buffer **buffer)
{
	struct drm_prime_handle args = { .fd = dmabuf->number };
	int fd = npu_device_fd_locked(device), err;

	if (fd < 0)
		return fd;
	err = npu_ioctl(fd, DRM_IOCTL_PRIME_FD_TO_HANDLE, &args);
	if (err == -EINVAL)
		return npu_fail(err, "cannot import the file descriptor: it is not a dma-buf");
	if (err)
		return npu_device_fail(device, err, "import a dma-buf");

	*buffer = find_shared_locked(device, fd, args.handle);
	if (*buffer) {
		(*buffer)->refs++;
		return 0;
	}
	err = wrap_handle_locked(device, args.handle, lseek(args.fd, 0, SEEK_END), true, buffer);
	if (err)
		return err;
	(*buffer)->imported = true;
	(*buffer)->dmabuf = *dmabuf;
	*dmabuf = (struct npu_descriptor){};
	return 0;
}

int npu_buffer_import(struct npu_device *device, int dmabuf_fd, struct npu_buffer **buffer)
{
	struct npu_descriptor dmabuf;
	int err = npu_descriptor_adopt(&dmabuf, fcntl(dmabuf_fd, F_DUPFD_CLOEXEC, 0));

	*buffer = NULL;
	if (err)
		return npu_fail(err, "cannot import file descriptor %d: %m", dmabuf_fd);
	pthread_mutex_lock(&device->lock);
	err = import_locked(device, &dmabuf, buffer);
	pthread_mutex_unlock(&device->lock);
	npu_descriptor_close(&dmabuf);
	return err;
}

static int export_locked(struct npu_buffer *buffer)
{
	struct drm_prime_handle args = { .flags = DRM_CLOEXEC | DRM_RDWR };
	int fd = npu_device_fd_locked(buffer->device), err = npu_buffer_renew_locked(buffer, fd);

	if (err)
		return err;
	args.handle = buffer->handle;
	err = npu_ioctl(fd, DRM_IOCTL_PRIME_HANDLE_TO_FD, &args);
	if (!err && !npu_buffer_is_shared(buffer)) {
		err = npu_descriptor_adopt(&buffer->dmabuf, fcntl(args.fd, F_DUPFD_CLOEXEC, 0));
		if (err)
			close(args.fd);
	}
	return err ? npu_device_fail(buffer->device, err, "export a buffer") : args.fd;
}

int npu_buffer_export(struct npu_buffer *buffer)
{
	int fd;

	pthread_mutex_lock(&buffer->device->lock);
	fd = export_locked(buffer);
	pthread_mutex_unlock(&buffer->device->lock);
	return fd;
}

static int map_locked(struct npu_buffer *buffer)
{
	int fd = npu_device_fd_locked(buffer->device), err = npu_buffer_renew_locked(buffer, fd);

	if (err)
		return err;
	if (buffer->imported)
		err = map_file(npu_descriptor_get_shared(&buffer->dmabuf), 0, buffer->size,
			       &buffer->map);
	else
		err = npu_handle_map(fd, buffer->handle, buffer->size, &buffer->map);
	return err ? npu_device_fail(buffer->device, err, "map a buffer") : 0;
}

void *npu_buffer_map(struct npu_buffer *buffer)
{
	int err;

	pthread_mutex_lock(&buffer->device->lock);
	err = buffer->map ? 0 : map_locked(buffer);
	pthread_mutex_unlock(&buffer->device->lock);
	if (!err)
		return buffer->map;
	errno = -err;
	return NULL;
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
	if (last)
		LIST_REMOVE(buffer, link);
	if (last && buffer->epoch == device->epoch)
		npu_handle_close(npu_descriptor_get(&device->file), buffer->handle);
	pthread_mutex_unlock(&device->lock);
	if (!last)
		return;

	if (buffer->map)
		munmap(buffer->map, buffer->size);
	npu_descriptor_close(&buffer->dmabuf);
	free(buffer);
	npu_device_close(device);
}
