// SPDX-License-Identifier: MIT
/*
 * Giving a process objects of its own, after fork() or after it has closed our descriptors.
 *
 * Either way a device loses its file, and with it all that the driver knew by handle. The device
 * then begins a new epoch. Each object notes the epoch of its handles, and is made again from what
 * the process has when it is next needed: a program from its model, a buffer from its mapping.
 *
 * A mapping is shared with the parent and is written with no call to us, so that cannot wait. It is
 * copied before the fork(), while the parent cannot yet have moved on, and the child puts the copy
 * in its place.
 */
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "runtime.h"

/* The lock is taken outside those of the devices. */
static pthread_mutex_t devices_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, npu_device) devices;

void npu_device_enlist(struct npu_device *device)
{
	pthread_mutex_lock(&devices_lock);
	LIST_INSERT_HEAD(&devices, device, link);
	pthread_mutex_unlock(&devices_lock);
}

void npu_device_delist(struct npu_device *device)
{
	pthread_mutex_lock(&devices_lock);
	LIST_REMOVE(device, link);
	pthread_mutex_unlock(&devices_lock);
}

static void end_epoch(struct npu_device *device)
{
	npu_device_write_off_all(device);
	npu_descriptor_close(&device->file);
	device->epoch++;
}

/* The application still has the old fences' handles, which must not come to mean other fences. */
static int make_fences_again(const struct npu_device *device, int fd)
{
	struct drm_syncobj_create args = {};
	int err = 0;

	while (!err && args.handle < device->last_fence)
		err = npu_ioctl(fd, DRM_IOCTL_SYNCOBJ_CREATE, &args);
	return err;
}

int npu_device_fd_locked(struct npu_device *device)
{
	struct drm_npu_query query = { .type = DRM_NPU_QUERY_INFO,
				       .data = NPU_ARRAY(&device->info, 1) };
	int fd = npu_descriptor_get(&device->file), err;

	if (fd >= 0)
		return fd;
	if (device->file.serial)
		end_epoch(device);
	fd = npu_node_open(device->info.index);
	if (fd < 0)
		return fd;
	err = npu_descriptor_adopt(&device->file, fd);
	fd = device->file.number;
	err = err ?: npu_ioctl(fd, DRM_IOCTL_NPU_QUERY, &query);
	err = err ?: make_fences_again(device, fd);
	if (!err)
		return fd;
	npu_descriptor_close(&device->file);
	return npu_device_fail(device, err, "open a client");
}

int npu_device_fd(const struct npu_device *constant)
{
	struct npu_device *device = (struct npu_device *)constant;
	int fd = npu_descriptor_get(&device->file);

	if (fd >= 0)
		return fd;
	pthread_mutex_lock(&device->lock);
	fd = npu_device_fd_locked(device);
	pthread_mutex_unlock(&device->lock);
	return fd;
}

int npu_device_try(const struct npu_device *device, unsigned long command, void *arg)
{
	struct drm_npu_call call = { device->info.client_id, (uintptr_t)arg, command };
	int err = npu_ioctl(npu_descriptor_guess(&device->file), NPU_CLIENT_IOCTL_CALL, &call);

	return err && err != -ETIME && npu_descriptor_get(&device->file) < 0 ? -EBADF : err;
}

/* Put the pages at @from where the application knows the buffer to be. */
static bool replace_mapping(struct npu_buffer *buffer, void *from)
{
	return mremap(from, buffer->size, buffer->size, MREMAP_MAYMOVE | MREMAP_FIXED,
		      buffer->map) != MAP_FAILED;
}

static int create_again(struct npu_buffer *buffer, int fd)
{
	struct drm_npu_bo_create args = { .size = buffer->size };
	void *map = NULL;
	int err;

	if (buffer->keeps_contents && (!buffer->map || buffer->contents_lost))
		return -ENODATA;
	err = npu_ioctl(fd, DRM_IOCTL_NPU_BO_CREATE, &args);
	if (!err && buffer->map)
		err = npu_handle_map(fd, args.handle, buffer->size, &map);
	if (map && !replace_mapping(buffer, memcpy(map, buffer->map, buffer->size))) {
		err = -errno;
		munmap(map, buffer->size);
	}
	if (err) {
		npu_handle_close(fd, args.handle);
		return err;
	}
	buffer->handle = args.handle;
	buffer->is_copy = false;
	return 0;
}

static int import_again(struct npu_buffer *buffer, int fd)
{
	struct drm_prime_handle args = { .fd = npu_descriptor_get_shared(&buffer->dmabuf) };
	int err = args.fd < 0 ? args.fd : npu_ioctl(fd, DRM_IOCTL_PRIME_FD_TO_HANDLE, &args);

	if (!err)
		buffer->handle = args.handle;
	return err;
}

int npu_buffer_renew_locked(struct npu_buffer *buffer, int fd)
{
	struct npu_device *device = buffer->device;
	int err;

	if (fd < 0 || buffer->epoch == device->epoch)
		return MIN(fd, 0);
	err = npu_buffer_is_shared(buffer) ? import_again(buffer, fd) : create_again(buffer, fd);
	if (err == -ENODATA)
		return npu_fail(err, "a buffer's contents were lost with its device's descriptor");
	if (err)
		return npu_device_fail(device, err, "make a buffer again");
	buffer->epoch = device->epoch;
	return 0;
}

int npu_program_renew_locked(struct npu_program *program, int fd)
{
	int err;

	if (fd < 0 || program->epoch == program->device->epoch)
		return MIN(fd, 0);
	err = npu_device_check_model(program->device, program->model);
	if (!err && program->weights)
		err = npu_buffer_renew_locked(program->weights, fd);
	return err ?: npu_program_install(program, fd);
}

int npu_request_renew_locked(struct npu_request *request, int fd)
{
	struct npu_program *program = request->program;
	int err = npu_program_renew_locked(program, fd);

	for (uint32_t slot = 0; !err && slot < request->next.bindings.count; slot++) {
		struct npu_buffer *buffer = request->slots[slot].buffer;

		if (!buffer)
			continue;
		err = npu_buffer_renew_locked(buffer, fd);
		request->bindings[slot].handle = buffer->handle;
	}
	if (err)
		return err;
	request->next.id = npu_request_reserved_id(request);
	request->next.model_id = program->id;
	request->epoch = program->epoch;
	return 0;
}

static void *map_anonymous(void *address, size_t size, int flags)
{
	void *map = mmap(address, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags,
			 -1, 0);

	return map == MAP_FAILED ? NULL : map;
}

/* A dma-buf has other users, and stays shared like any shared memory. */
static bool child_needs_copy(const struct npu_buffer *buffer)
{
	return buffer->keeps_contents && !buffer->is_copy && !npu_buffer_is_shared(buffer);
}

static void take_snapshot(struct npu_buffer *buffer)
{
	const struct npu_device *device = buffer->device;

	if (!buffer->map && buffer->epoch == device->epoch)
		npu_handle_map(npu_descriptor_get(&device->file), buffer->handle, buffer->size,
			       &buffer->map);
	buffer->snapshot = buffer->map ? map_anonymous(NULL, buffer->size, 0) : NULL;
	if (buffer->snapshot)
		memcpy(buffer->snapshot, buffer->map, buffer->size);
}

static void before_fork(void)
{
	struct npu_device *device;
	struct npu_buffer *buffer;

	pthread_mutex_lock(&devices_lock);
	LIST_FOREACH(device, &devices, link) {
		pthread_mutex_lock(&device->lock);
		LIST_FOREACH(buffer, &device->buffers, link) {
			if (child_needs_copy(buffer))
				take_snapshot(buffer);
		}
	}
}

static void after_fork_in_parent(void)
{
	struct npu_device *device;
	struct npu_buffer *buffer;

	LIST_FOREACH(device, &devices, link) {
		LIST_FOREACH(buffer, &device->buffers, link) {
			if (buffer->snapshot)
				munmap(buffer->snapshot, buffer->size);
			buffer->snapshot = NULL;
		}
		pthread_mutex_unlock(&device->lock);
	}
	pthread_mutex_unlock(&devices_lock);
}

/* If there was no memory for a copy, the child must still not reach the parent's pages. */
static void adopt_snapshot(struct npu_buffer *buffer)
{
	if (!buffer->snapshot || !replace_mapping(buffer, buffer->snapshot)) {
		map_anonymous(buffer->map, buffer->size, MAP_FIXED | MAP_NORESERVE);
		buffer->contents_lost = true;
	}
	buffer->snapshot = NULL;
	buffer->is_copy = true;
}

static void after_fork_in_child(void)
{
	struct npu_device *device;
	struct npu_buffer *buffer;

	LIST_FOREACH(device, &devices, link) {
		LIST_FOREACH(buffer, &device->buffers, link) {
			if (buffer->map && child_needs_copy(buffer))
				adopt_snapshot(buffer);
		}
		end_epoch(device);
		device->nr_collectors = 0;
		pthread_cond_init(&device->collected, NULL);
		pthread_mutex_unlock(&device->lock);
	}
	pthread_mutex_unlock(&devices_lock);
}

static void __attribute__((constructor(NPU_INIT_RUNTIME))) renew_init(void)
{
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
