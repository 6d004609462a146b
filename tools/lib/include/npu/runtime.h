/* SPDX-License-Identifier: MIT */
/*
 * Running models on a device.
 *
 * A device is one client of the driver. A program is a model loaded on it, and a request holds
 * the inputs, outputs and result of one run. A request can be submitted again and again, and
 * doing so allocates nothing.
 *
 * Threads may share devices, buffers and programs. A request belongs to one thread at a time,
 * but any thread may cancel it. An object keeps alive what it was made from, so objects may be
 * released in any order. Release functions accept NULL.
 *
 * A child of fork() may go on using what it inherits, and never touches its parent's: it becomes a
 * client of its own, with a copy of each buffer that is not a dma-buf. Requests that were in flight
 * count as cancelled there, and fences start afresh. The same holds for a process that has closed
 * libnpu's descriptors.
 *
 * Timeouts are relative nanoseconds: 0 does not wait, and NPU_FOREVER has no limit. A timeout
 * gives -ETIME, and a signal never ends a wait.
 */
#ifndef LIBNPU_RUNTIME_H
#define LIBNPU_RUNTIME_H

#include <npu/base.h>
#include <npu/model.h>

#include "npu_accel.h"

#ifdef __cplusplus
extern "C" {
#endif

#define NPU_FOREVER	INT64_MAX
#define NPU_MAX_DEVICES 256
#define NPU_DEVICE_ANY	(-1)

struct npu_buffer;
struct npu_device;
struct npu_program;
struct npu_request;
struct npu_stream;

/* Zero is the default here, so these are not the numbers of &enum drm_npu_priority. */
enum npu_priority {
	NPU_PRIORITY_LOW = -1,
	NPU_PRIORITY_NORMAL = 0,
	NPU_PRIORITY_HIGH = 1, /* needs CAP_SYS_NICE */
};

/* Names for the numbers in the driver's structures; "unknown" for one that is not known. */
NPU_API const char *npu_priority_name(enum drm_npu_priority priority);
NPU_API const char *npu_status_name(enum drm_npu_status status);
NPU_API const char *npu_state_name(enum drm_npu_state state);
NPU_API const char *npu_client_state_name(enum drm_npu_client_state state);

/* Devices */

/*
 * Store N of each /dev/accel/accelN that is an NPU, ascending, up to @max of them. Returns how many
 * there are, or -ENODEV if there is none. Needs no permission.
 */
NPU_API int npu_device_list(int *indices, size_t max);

/**
 * struct npu_device_opts - Which device NPU_DEVICE_ANY may choose, and what any must satisfy.
 * @size: sizeof(struct npu_device_opts).
 * @min_tops: The least peak rate, in 10^12 operations a second.
 * @model: A model that must fit the device.
 */
struct npu_device_opts {
	size_t size;
	double min_tops;
	const struct npu_model *model;
};

/*
 * Open /dev/accel/accel@index. NPU_DEVICE_ANY takes the least busy device: the one with the fewest
 * active requests, then the fewest clients. -ENODEV: there is no such device. -EACCES: no
 * permission.
 */
NPU_API int npu_device_open(int index, const struct npu_device_opts *opts,
			    struct npu_device **device);
NPU_API void npu_device_close(struct npu_device *device);

NPU_API int npu_device_index(const struct npu_device *device);
NPU_API const struct npu_target *npu_device_target(const struct npu_device *device);

/*
 * Readable for poll() and epoll while a request waits to be collected. Do not close it, and ask
 * again in a child of fork(), where opening it can fail.
 */
NPU_API int npu_device_fd(const struct npu_device *device);

/* @size is the caller's sizeof() of one structure. None of these wakes the device. */
NPU_API int npu_device_info(struct npu_device *device, struct drm_npu_info *info, size_t size);
NPU_API int npu_device_totals(struct npu_device *device, struct drm_npu_totals *totals,
			      size_t size);

/* The clients that the caller may see, in an array for free(). Returns how many. */
NPU_API int npu_device_clients(struct npu_device *device, struct drm_npu_client **clients,
			       size_t size);

/* Buffers. A request has its own; these are for sharing data without a copy. */

/* A new buffer is zeroed. Its size is rounded up to pages. */
NPU_API int npu_buffer_create(struct npu_device *device, size_t size, struct npu_buffer **buffer);

/* The caller keeps @dmabuf_fd, and may close it after the call. */
NPU_API int npu_buffer_import(struct npu_device *device, int dmabuf_fd, struct npu_buffer **buffer);

/* Returns a new dma-buf file descriptor. */
NPU_API int npu_buffer_export(struct npu_buffer *buffer);

/* The mapping lasts as long as the buffer. NULL on failure, with errno set. */
NPU_API void *npu_buffer_map(struct npu_buffer *buffer);
NPU_API size_t npu_buffer_size(const struct npu_buffer *buffer);
NPU_API void npu_buffer_destroy(struct npu_buffer *buffer);

/* Fences are DRM syncobj handles of one device. Point 0 is a binary fence, others a timeline's. */

NPU_API int npu_fence_create(struct npu_device *device, uint32_t *fence);
NPU_API void npu_fence_destroy(struct npu_device *device, uint32_t fence);
NPU_API int npu_fence_signal(struct npu_device *device, uint32_t fence, uint64_t point);

/* Also waits for a request that will signal @point to be submitted. */
NPU_API int npu_fence_wait(struct npu_device *device, uint32_t fence, uint64_t point,
			   int64_t timeout_ns);

/* Share the syncobj itself with another device or process. Export returns a file descriptor. */
NPU_API int npu_fence_export(struct npu_device *device, uint32_t fence);
NPU_API int npu_fence_import(struct npu_device *device, int fd, uint32_t *fence);

/* Take a binary fence's present state out as a pollable sync_file, or replace it by one. */
NPU_API int npu_fence_export_sync_file(struct npu_device *device, uint32_t fence);
NPU_API int npu_fence_import_sync_file(struct npu_device *device, uint32_t fence, int fd);

/* Programs */

/*
 * Register @model and upload its weights. @model must stay open until the program and its requests
 * are released. -ENOEXEC: it was compiled for a target that the device cannot run.
 */
NPU_API int npu_program_load(struct npu_device *device, const struct npu_model *model,
			     struct npu_program **program);
NPU_API void npu_program_unload(struct npu_program *program);

/* The model ID of tracepoints, the log and perf's "model" filter. */
NPU_API uint64_t npu_program_id(const struct npu_program *program);

/*
 * Streams. A stream is one copy of a model's state, in device memory. Its requests run in the order
 * of their submission, and each goes on from the one before. A request starts in its program's own.
 *
 * A request that fails or is cancelled may leave the state half changed. Those that are queued
 * behind it fail too, and the stream gives -ENOTRECOVERABLE until it is reset. A model without state
 * has none of this.
 */

NPU_API int npu_stream_create(struct npu_program *program, struct npu_stream **stream);
NPU_API void npu_stream_destroy(struct npu_stream *stream);
NPU_API struct npu_stream *npu_program_stream(struct npu_program *program);

/* Go back to the state before the first request. These three give -EBUSY while one is in flight. */
NPU_API int npu_stream_reset(struct npu_stream *stream);

/* Copy the tensor that npu_model_state() describes. */
NPU_API int npu_stream_get_state(struct npu_stream *stream, uint32_t index, void *data,
				 size_t size);
NPU_API int npu_stream_set_state(struct npu_stream *stream, uint32_t index, const void *data,
				 size_t size);

/* Requests */

NPU_API int npu_request_create(struct npu_program *program, struct npu_request **request);

/* A request in flight is cancelled and waited for first. */
NPU_API void npu_request_destroy(struct npu_request *request);

/*
 * Copy an input in or an output out, converting at a float edge. @size must be the tensor's
 * &npu_tensor_info.bytes. Inputs keep their values from run to run. -EBUSY while in flight.
 */
NPU_API int npu_request_set_input(struct npu_request *request, uint32_t index, const void *data,
				  size_t size);
NPU_API int npu_request_get_output(struct npu_request *request, uint32_t index, void *data,
				   size_t size);

/* The tensor where the device has it, in its &npu_tensor_info.device_type. NULL on failure. */
NPU_API void *npu_request_input(struct npu_request *request, uint32_t index);
NPU_API const void *npu_request_output(struct npu_request *request, uint32_t index);

/*
 * Keep a tensor at @offset in @buffer from now on; a NULL @buffer goes back to the request's own.
 * -EOPNOTSUPP in a model with so many tensors that this one shares its slot.
 */
NPU_API int npu_request_bind_input(struct npu_request *request, uint32_t index,
				   struct npu_buffer *buffer, size_t offset);
NPU_API int npu_request_bind_output(struct npu_request *request, uint32_t index,
				    struct npu_buffer *buffer, size_t offset);

/* These settings last until they are changed. */
NPU_API int npu_request_set_stream(struct npu_request *request, struct npu_stream *stream);
NPU_API int npu_request_set_priority(struct npu_request *request, enum npu_priority priority);
NPU_API void npu_request_set_user_data(struct npu_request *request, void *data);
NPU_API void *npu_request_user_data(const struct npu_request *request);

/* Keep the task records in the profile log, whatever the module's profile_level is. */
NPU_API void npu_request_keep_tasks(struct npu_request *request, bool keep);

/* These apply to the next submission only. @deadline_ns is on the clock of npu_now_ns(). */
NPU_API void npu_request_set_deadline(struct npu_request *request, uint64_t deadline_ns);
NPU_API int npu_request_wait_fence(struct npu_request *request, uint32_t fence, uint64_t point);
NPU_API int npu_request_signal_fence(struct npu_request *request, uint32_t fence, uint64_t point);

/* Drop the fences of the next submission, such as after it was refused. */
NPU_API void npu_request_clear_fences(struct npu_request *request);

/* Fix the ID of the next submission now; npu_request_id() gives it. */
NPU_API int npu_request_reserve_id(struct npu_request *request);

/* The reserved ID, else that of the latest submission, else 0. */
NPU_API uint64_t npu_request_id(const struct npu_request *request);

/* -EBUSY: the request has not been collected, or DRM_NPU_MAX_IN_FLIGHT others are in flight. */
NPU_API int npu_request_submit(struct npu_request *request);

/*
 * Submit requests of one device in order, many to a system call. Returns how many
 * were accepted, or an error if the first was not. Submitting the rest again gives the reason.
 */
NPU_API int npu_request_submit_batch(struct npu_request *const *requests, size_t count);

/*
 * Wait until the request has ended, and collect it if nobody has. Call this after its fence has
 * signalled, too. Returns 0 if it succeeded; -ETIME if it is still in flight; -ECANCELED;
 * -ETIMEDOUT past its deadline; -ENODEV if the device went away; or -EIO if it failed otherwise.
 */
NPU_API int npu_request_wait(struct npu_request *request, int64_t timeout_ns);

/* Submit and wait. */
NPU_API int npu_request_run(struct npu_request *request);

/*
 * Collect up to @max requests that have ended, oldest first, waiting for the first. Returns how
 * many; -ETIME; or -ENOENT if none is in flight. npu_request_wait() then says at once how each
 * ended. Every submission is collected exactly once, here or there.
 */
NPU_API int npu_device_collect(struct npu_device *device, struct npu_request **requests, size_t max,
			       int64_t timeout_ns);

/* Status, times and counters of the latest submission; NULL until it is collected. */
NPU_API const struct drm_npu_result *npu_request_result(const struct npu_request *request);

/* How a request ended, as npu_request_wait() gives it, with the reason in npu_last_error(). */
NPU_API int npu_result_error(const struct drm_npu_result *result);

/* Stop one request, or all of the device's. They must still be collected. Returns how many. */
NPU_API int npu_request_cancel(struct npu_request *request);
NPU_API int npu_device_cancel(struct npu_device *device);

/*
 * Run once and wait. @inputs and @outputs have an entry for each tensor of the model, of its
 * &npu_tensor_info.bytes. @id, if not NULL, receives the request's ID.
 */
NPU_API int npu_program_run(struct npu_program *program, const void *const *inputs,
			    void *const *outputs, uint64_t *id);

#ifdef __cplusplus
}
#endif

#endif /* LIBNPU_RUNTIME_H */
