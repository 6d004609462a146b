/* SPDX-License-Identifier: MIT */
/* The runtime's objects. Each holds a reference to the one that it was made from. */
#ifndef LIBNPU_RUNTIME_PRIVATE_H
#define LIBNPU_RUNTIME_PRIVATE_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include <npu/runtime.h>

#include "model.h"
#include "node.h"
#include "util.h"

/* IDs count up, so their low bits spread requests well. */
#define NPU_FLIGHT_BUCKETS 1024

/**
 * struct npu_device - An open device file.
 * @file: The file. It comes first, for npu_device_file().
 * @refs: The application's reference, and one for each buffer and program.
 * @info: As it was at the open.
 * @lock: Covers the fields below, and those of programs and requests that say so.
 * @collected: Signalled when a thread leaves npu_device_collect().
 * @nr_collectors: Threads in there, which may hold results that they have not yet delivered.
 *	It rises without the lock.
 * @nr_in_flight: Requests in @in_flight.
 * @in_flight: Requests submitted and not yet collected, by ID.
 * @shared: Buffers that are dma-bufs. The kernel gives a file one handle for each, however often it
 *	is imported, so importing one again must find the same buffer.
 */
struct npu_device {
	struct npu_descriptor file;
	atomic_uint refs;
	struct drm_npu_info info;

	pthread_mutex_t lock;
	pthread_cond_t collected;
	atomic_uint nr_collectors;
	unsigned int nr_in_flight;
	LIST_HEAD(, npu_request) in_flight[NPU_FLIGHT_BUCKETS];
	LIST_HEAD(, npu_buffer) shared;
};

/**
 * struct npu_buffer - A GEM object. The device's lock covers @refs, @map, @shared and @link.
 * @device: Its device.
 * @refs: References of the application and of requests.
 * @handle: Its GEM handle.
 * @size: Its size.
 * @dmabuf_fd: What to map, if it was imported; else -1.
 * @map: Its mapping, once it has one.
 * @shared: Whether it is in the device's list.
 * @link: Its place there.
 */
struct npu_buffer {
	struct npu_device *device;
	unsigned int refs;
	uint32_t handle;
	size_t size;
	int dmabuf_fd;
	void *map;
	bool shared;
	LIST_ENTRY(npu_buffer) link;
};

/**
 * struct npu_program - A registered model.
 * @device: Its device.
 * @refs: The application's reference, and one for each request.
 * @model: The application's model.
 * @id: The model ID.
 * @weights: NULL if there are none.
 * @scratch: Made at the first use of a priority. A client's requests of one priority run one after
 *	another, so they can share it.
 * @spares: Idle requests of npu_program_run(), under the device's lock.
 */
struct npu_program {
	struct npu_device *device;
	atomic_uint refs;
	const struct npu_model *model;
	uint64_t id;
	struct npu_buffer *weights;
	struct npu_buffer *_Atomic scratch[DRM_NPU_NR_PRIORITIES];
	LIST_HEAD(, npu_request) spares;
};

/**
 * struct npu_slot - Where a request keeps the tensors of one slot.
 * @own_offset: Its place in the request's own buffer.
 * @bound: The application's buffer that stands in for that, or NULL.
 */
struct npu_slot {
	size_t own_offset;
	struct npu_buffer *bound;
};

enum npu_request_state {
	NPU_REQUEST_NEW,
	NPU_REQUEST_IN_FLIGHT,
	NPU_REQUEST_COLLECTED,
};

/**
 * struct npu_request - A reusable run of a program.
 * @program: Its program.
 * @io: Its own inputs and outputs; NULL if the model has none.
 * @slots: One for each of the model's slots.
 * @bindings: Likewise, as the driver takes them.
 * @next: The next submission, as the driver takes it.
 * @syncs: The fences of @next.
 * @user_data: The application's.
 * @state: Changes under the device's lock, and may be read without.
 * @link: Its place in the device's table while in flight, or among the program's spares.
 * @id: Of the latest submission; changes under the device's lock.
 * @result: Of the latest submission, once it is collected.
 */
struct npu_request {
	struct npu_program *program;
	struct npu_buffer *io;
	struct npu_slot *slots;
	struct drm_npu_binding *bindings;
	struct drm_npu_request next;
	struct drm_npu_sync syncs[DRM_NPU_MAX_SYNCS];
	void *user_data;

	_Atomic enum npu_request_state state;
	LIST_ENTRY(npu_request) link;
	uint64_t id;
	struct drm_npu_result result;
};

#define NPU_ARRAY(array, n) ((struct drm_npu_array){ (uintptr_t)(array), (n), sizeof(*(array)) })

/* Set the message for a call to the driver that failed to @action, and give @err. */
int npu_device_fail(const struct npu_device *device, int err, const char *action);

/* npu_ioctl(), with that message if it fails. */
int npu_device_call(const struct npu_device *device, unsigned long command, void *arg,
		    const char *action);

/* A timeout as the driver takes it. */
uint64_t npu_deadline(int64_t timeout_ns);

/* npu_device_close() drops the reference. */
struct npu_device *npu_device_get(struct npu_device *device);

/* 0, or -ENOEXEC with a message that names both targets. */
int npu_device_check_model(const struct npu_device *device, const struct npu_model *model);

/* npu_buffer_destroy() drops the reference. */
struct npu_buffer *npu_buffer_get(struct npu_buffer *buffer);

/* Give up the mapping of a buffer that no other thread knows. */
void npu_buffer_unmap(struct npu_buffer *buffer);

void npu_program_put(struct npu_program *program);

/* 0, or -EBUSY with a message if the request is in flight. */
int npu_request_check_idle(const struct npu_request *request);

/* See that the request is not in flight, by cancelling and collecting it if it is. */
void npu_request_abandon(struct npu_request *request);

#endif /* LIBNPU_RUNTIME_PRIVATE_H */
