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
 * @info: As it was when @file was opened.
 * @lock: Covers the fields below, and those of programs and requests that say so.
 * @collected: Signalled when a thread leaves npu_device_collect().
 * @nr_collectors: Threads in there, which may hold results that they have not yet delivered.
 *	It rises without the lock.
 * @nr_in_flight: Requests in @in_flight.
 * @in_flight: Requests submitted and not yet collected, by ID.
 * @buffers: All its buffers.
 * @epoch: Rises when @file is lost, and with it every handle. It may be read without the lock.
 * @last_fence: The highest handle that a fence has had.
 * @link: Its place among the devices of the process.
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
	LIST_HEAD(, npu_buffer) buffers;
	atomic_uint epoch;
	uint32_t last_fence;
	LIST_ENTRY(npu_device) link;
};

/**
 * struct npu_buffer - A GEM object. The device's lock covers what changes.
 * @device: Its device.
 * @link: Its place in the device's list.
 * @refs: References of the application and of requests.
 * @epoch: The device's epoch in which @handle was made. It is written after that.
 * @handle: Its GEM handle.
 * @size: Its bytes, rounded up to pages.
 * @dmabuf: Its dma-buf, once it has been imported or exported.
 * @imported: It is mapped through @dmabuf.
 * @map: Its mapping, once it has one.
 * @keeps_contents: They must outlast an epoch, which weights and scratch need not.
 * @is_copy: @map is ordinary memory, with what the parent had at the fork().
 * @contents_lost: There was no memory for that copy.
 * @snapshot: That copy, while the fork() is under way.
 */
struct npu_buffer {
	struct npu_device *device;
	LIST_ENTRY(npu_buffer) link;
	unsigned int refs;
	atomic_uint epoch;
	_Atomic uint32_t handle;
	size_t size;
	struct npu_descriptor dmabuf;
	bool imported;
	void *map;
	bool keeps_contents;
	bool is_copy;
	bool contents_lost;
	void *snapshot;
};

/**
 * struct npu_program - A registered model.
 * @device: Its device.
 * @refs: The application's reference, and one for each request.
 * @model: The application's model.
 * @epoch: The device's epoch in which @id was made. It is written after that.
 * @id: The model ID.
 * @weights: NULL if there are none.
 * @scratch: Made at the first use of a priority. A client's requests of one priority run one after
 *	another, so they can share it.
 * @stream: Its own stream.
 * @spares: Idle requests of npu_program_run(), under the device's lock.
 */
struct npu_program {
	struct npu_device *device;
	atomic_uint refs;
	const struct npu_model *model;
	atomic_uint epoch;
	_Atomic uint64_t id;
	struct npu_buffer *weights;
	struct npu_buffer *_Atomic scratch[DRM_NPU_NR_PRIORITIES];
	struct npu_stream *stream;
	LIST_HEAD(, npu_request) spares;
};

/* The fences that a stream adds to a request. */
#define NPU_STREAM_SYNCS 2

/**
 * struct npu_stream - A copy of a model's state.
 * @program: Its program.
 * @refs: The application's reference, and one for each request.
 * @buffer: The state, mapped; NULL if the model has none.
 * @fence: That of its latest request.
 * @nr_in_flight: Its requests that have not been collected, under the device's lock.
 * @failed_id: The first that failed since the last reset, or 0; under that lock too.
 */
struct npu_stream {
	struct npu_program *program;
	atomic_uint refs;
	struct npu_buffer *buffer;
	uint32_t fence;
	unsigned int nr_in_flight;
	uint64_t failed_id;
};

/**
 * struct npu_slot - Where a request keeps the tensors of one slot.
 * @own_offset: Its place in the request's own buffer.
 * @bound: The application's buffer that stands in for that, or NULL.
 * @buffer: The buffer that is behind the slot now; NULL if the slot is empty.
 */
struct npu_slot {
	size_t own_offset;
	struct npu_buffer *bound;
	struct npu_buffer *buffer;
};

enum npu_request_state {
	NPU_REQUEST_NEW,
	NPU_REQUEST_IN_FLIGHT,
	NPU_REQUEST_COLLECTED,
};

/**
 * struct npu_request - A reusable run of a program.
 * @program: Its program.
 * @stream: Its stream; NULL if the model has no state.
 * @io: Its own inputs and outputs; NULL if the model has none.
 * @slots: One for each of the model's slots.
 * @bindings: One for each slot, as the driver takes them.
 * @next: The next submission, as the driver takes it.
 * @epoch: The device's epoch of all the handles in @next; 0 if they are of several.
 * @reserved_epoch: The device's epoch in which the ID in @next was reserved.
 * @syncs: The fences of @next.
 * @user_data: The application's own pointer.
 * @state: Changes under the device's lock, and may be read without.
 * @link: Its place in the device's table while in flight, or among the program's spares.
 * @id: Of the latest submission; changes under the device's lock.
 * @result: Of the latest submission, once it is collected.
 */
struct npu_request {
	struct npu_program *program;
	struct npu_stream *stream;
	struct npu_buffer *io;
	struct npu_slot *slots;
	struct drm_npu_binding *bindings;
	struct drm_npu_request next;
	unsigned int epoch;
	unsigned int reserved_epoch;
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

/* A buffer for weights or scratch, which comes back zeroed in a new epoch. */
int npu_buffer_create_internal(struct npu_device *device, size_t size, struct npu_buffer **buffer);

static inline bool npu_buffer_is_shared(const struct npu_buffer *buffer)
{
	return buffer->dmabuf.serial;
}

/* For GEM handles of the device file @fd. They set no message. */
int npu_handle_map(int fd, uint32_t handle, size_t size, void **map);
void npu_handle_close(int fd, uint32_t handle);

/* Upload the weights and register the model, through the device file @fd. */
int npu_program_install(struct npu_program *program, int fd);
void npu_program_put(struct npu_program *program);

/* 0, or -EBUSY with a message if the request is in flight. */
int npu_request_check_idle(const struct npu_request *request);

/* See that the request is not in flight, by cancelling and collecting it if it is. */
void npu_request_abandon(struct npu_request *request);

/* The ID that is reserved for the next submission; 0 for none. */
uint64_t npu_request_reserved_id(const struct npu_request *request);

/* End the requests in flight as cancelled, without the driver. The device's lock is held. */
void npu_device_write_off_all(struct npu_device *device);

/* stream.c: a stream that holds no reference to its program. */
int npu_stream_alloc(struct npu_program *program, struct npu_stream **made);
void npu_stream_free(struct npu_stream *stream);

/*
 * Add the fences of its stream to @next, the submission of @request, under the device's lock. It
 * @follows another of that stream in the same call, or not.
 */
int npu_stream_chain(struct npu_request *request, bool follows, struct drm_npu_request *next);

/* renew.c */

/* A device is on the list that fork() goes through for as long as it exists. */
void npu_device_enlist(struct npu_device *device);
void npu_device_delist(struct npu_device *device);

/* npu_device_fd() under the device's lock. Either opens the node if the process has no file. */
int npu_device_fd_locked(struct npu_device *device);

/* Submit or wait, with no system call to check the file first. -EBADF: npu_device_fd() is due. */
int npu_device_try(const struct npu_device *device, unsigned long command, void *arg);

/* Bring an object into the device's epoch. @fd is from npu_device_fd_locked(), and may be an error. */
int npu_buffer_renew_locked(struct npu_buffer *buffer, int fd);
int npu_program_renew_locked(struct npu_program *program, int fd);
int npu_request_renew_locked(struct npu_request *request, int fd);

#endif /* LIBNPU_RUNTIME_PRIVATE_H */
