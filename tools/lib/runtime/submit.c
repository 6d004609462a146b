// SPDX-License-Identifier: MIT
/*
 * Submitting, collecting and cancelling requests.
 *
 * The driver hands out each result once, to whichever thread asks first, and knows requests only by
 * ID. So the device keeps a table of those in flight. Its lock is held across the submit call, and
 * a thread that collects a result therefore always finds the request in the table.
 */
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include <npu/annotate.h>

#include "held.h"
#include "runtime.h"

/* Requests or results in one system call; they are on the stack. */
#define CALL_SIZE 64

static void enter_flight(struct npu_device *device, struct npu_request *request, uint64_t id)
{
	request->id = id;
	request->next.id = 0;
	request->next.deadline_ns = 0;
	request->next.syncs.count = 0;
	LIST_INSERT_HEAD(&device->in_flight[id % NPU_FLIGHT_BUCKETS], request, link);
	device->nr_in_flight++;
	if (request->stream)
		request->stream->nr_in_flight++;
	request->state = NPU_REQUEST_IN_FLIGHT;
}

static void leave_flight(struct npu_device *device, struct npu_request *request,
			 const struct drm_npu_result *result)
{
	request->result = *result;
	LIST_REMOVE(request, link);
	device->nr_in_flight--;
	if (request->stream) {
		request->stream->nr_in_flight--;
		if (result->status != DRM_NPU_STATUS_OK && !request->stream->failed_id)
			request->stream->failed_id = result->id;
	}
	request->state = NPU_REQUEST_COLLECTED;
}

/* End a request whose result the driver can no longer give. */
static void write_off(struct npu_device *device, struct npu_request *request,
		      enum drm_npu_status status)
{
	const struct drm_npu_result result = {
		.id = request->id,
		.status = status,
		.fault_task = NPU_NO_TASK,
		.fault_slot = NPU_NO_SLOT,
		.counters.v = { [NPU_COUNTER_REQUESTS] = 1, [NPU_COUNTER_ERRORS] = 1 },
	};

	leave_flight(device, request, &result);
}

void npu_device_write_off_all(struct npu_device *device)
{
	for (size_t bucket = 0; bucket < NPU_FLIGHT_BUCKETS && device->nr_in_flight; bucket++) {
		while (!LIST_EMPTY(&device->in_flight[bucket]))
			write_off(device, LIST_FIRST(&device->in_flight[bucket]),
				  DRM_NPU_STATUS_CANCELLED);
	}
}

static int fail_submit(const struct npu_request *request, int err)
{
	if (err == -EBUSY)
		return npu_fail(err, "the limit is %d requests in flight; collect some first",
				DRM_NPU_MAX_IN_FLIGHT);
	if ((err == -EACCES || err == -EPERM) && request->next.priority == DRM_NPU_PRIORITY_HIGH)
		return npu_fail(err, "high priority needs CAP_SYS_NICE; grant it, or use normal");
	if ((err == -EINVAL || err == -ENOENT) && request->next.syncs.count)
		return npu_fail(
			err,
			"cannot submit: a fence does not exist, or nothing that signals it has been submitted yet");
	return npu_device_fail(request->program->device, err, "submit a request");
}

static int check_submit(const struct npu_device *device, struct npu_request *const *requests,
			size_t index)
{
	if (requests[index]->program->device != device)
		return npu_fail(-EXDEV, "the requests of a batch must be of one open device");
	for (size_t i = 0; i < index; i++) {
		if (requests[i] == requests[index])
			return npu_fail(-EBUSY, "a request is in the batch twice");
	}
	/* Past this, the driver would drop results. */
	if (device->nr_in_flight + index >= DRM_NPU_MAX_UNCOLLECTED)
		return npu_fail(-EBUSY, "the limit is %d uncollected requests; collect some first",
				DRM_NPU_MAX_UNCOLLECTED);
	return npu_request_check_idle(requests[index]);
}

static bool follows_in_stream(struct npu_request *const *requests, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (requests[i]->stream == requests[index]->stream)
			return true;
	return false;
}

/* Bring a request into the device's epoch, unless that is over too. */
static int renew_or_restart(struct npu_request *request)
{
	int fd = npu_descriptor_get(&request->program->device->file);

	return fd < 0 ? -EBADF : npu_request_renew_locked(request, fd);
}

/* One system call for 1 to CALL_SIZE requests. Returns how many were accepted. */
static int try_submit_locked(struct npu_device *device, struct npu_request *const *requests,
			     size_t count)
{
	struct drm_npu_request batch[CALL_SIZE];
	struct drm_npu_submit args = { .requests = NPU_ARRAY(batch, 0) };
	uint64_t range, step;
	int err = 0;

	npu_annotation_context(&range, &step);
	for (size_t i = 0; i < count; i++) {
		err = check_submit(device, requests, i);
		if (!err && requests[i]->epoch != device->epoch)
			err = renew_or_restart(requests[i]);
		batch[i] = requests[i]->next;
		if (!err && requests[i]->stream)
			err = npu_stream_chain(requests[i], follows_in_stream(requests, i),
					       &batch[i]);
		if (err)
			break;
		batch[i].range = range;
		batch[i].step = step;
		args.requests.count++;
	}
	if (!args.requests.count)
		return err;

	err = npu_device_try(device, DRM_IOCTL_NPU_SUBMIT, &args);
	if (err == -EBADF)
		return err;
	if (err)
		return fail_submit(requests[0], err);
	for (uint32_t i = 0; i < args.submitted; i++)
		enter_flight(device, requests[i], batch[i].id);
	return (int)args.submitted;
}

static int submit_locked(struct npu_device *device, struct npu_request *const *requests,
			 size_t count)
{
	int ret = try_submit_locked(device, requests, count);

	if (ret != -EBADF)
		return ret;
	ret = npu_device_fd_locked(device);
	if (ret < 0)
		return ret;
	ret = try_submit_locked(device, requests, count);
	return ret == -EBADF ? fail_submit(requests[0], ret) : ret;
}

/* If the file has been lost, so have its requests, and the new one has none to wait for. */
static int call_wait(struct npu_device *device, struct drm_npu_wait *args)
{
	int err = npu_device_try(device, DRM_IOCTL_NPU_WAIT, args);

	return err == -EBADF ? npu_ioctl(npu_device_fd(device), DRM_IOCTL_NPU_WAIT, args) : err;
}

/* Inlined, so that a profile's stacks name the function that the application called. */
static __always_inline int submit(struct npu_request *const *requests, size_t count,
				  bool wait_follows)
{
	struct npu_device *device;
	uint64_t range, first_id;
	size_t done = 0;
	int ret;

	if (!count)
		return 0;
	device = requests[0]->program->device;
	range = npu_range_begin(NPU_EVENT_SUBMIT, 0);
	pthread_mutex_lock(&device->lock);
	do {
		ret = submit_locked(device, requests + done, MIN(count - done, CALL_SIZE));
		done += MAX(ret, 0);
	} while (ret == CALL_SIZE && done < count);
	first_id = done ? requests[0]->id : 0;
	pthread_mutex_unlock(&device->lock);
	if (done && wait_follows)
		npu_range_end_held(range, first_id);
	else
		npu_range_end_item(range, first_id);
	return done ? (int)done : ret;
}

int npu_request_submit_batch(struct npu_request *const *requests, size_t count)
{
	return submit(requests, count, false);
}

int npu_request_submit(struct npu_request *request)
{
	int ret = npu_request_submit_batch(&request, 1);

	return MIN(ret, 0);
}

static int fail_fault(const struct drm_npu_result *result)
{
	const char *description = npu_fault_description(result->fault);
	char task[32] = "", place[64] = "";

	if (result->fault_task != NPU_NO_TASK)
		snprintf(task, sizeof(task), " in task %u", result->fault_task);
	if (result->fault_slot != NPU_NO_SLOT)
		snprintf(place, sizeof(place), " (slot %u, offset %#llx)", result->fault_slot,
			 result->fault_address);
	else if (result->fault_address)
		snprintf(place, sizeof(place), " (address %#llx)", result->fault_address);
	return npu_fail(-EIO, "request %llu faulted%s: %s%s", result->id, task,
			description ? description : "an unknown fault", place);
}

int npu_result_error(const struct drm_npu_result *result)
{
	static const struct {
		int err;
		const char *text;
	} endings[] = {
		[DRM_NPU_STATUS_CANCELLED] = { -ECANCELED, "was cancelled" },
		[DRM_NPU_STATUS_DEADLINE] = { -ETIMEDOUT, "missed its deadline" },
		[DRM_NPU_STATUS_HANG] = { -EIO,
					  "hung the device, which was reset; see \"npu coredump\"" },
		[DRM_NPU_STATUS_TIMEOUT] = { -EIO, "ran past the driver's maximum run time" },
		[DRM_NPU_STATUS_DEVICE_ERROR] = { -EIO,
						  "failed with a device error; see the kernel log" },
		[DRM_NPU_STATUS_REMOVED] = { -ENODEV, "failed: the device has been removed" },
		[DRM_NPU_STATUS_DEPENDENCY] = { -EIO,
						"did not run: a fence that it waited for failed" },
	};

	if (result->status == DRM_NPU_STATUS_OK)
		return 0;
	if (result->status == DRM_NPU_STATUS_FAULT)
		return fail_fault(result);
	if (result->status >= ARRAY_SIZE(endings))
		return npu_fail(-EIO, "request %llu failed with status %u", result->id,
				result->status);
	return npu_fail(endings[result->status].err, "request %llu %s", result->id,
			endings[result->status].text);
}

/* On success the request has been collected, by this thread or another. */
static int collect_one(struct npu_request *request, int64_t timeout_ns)
{
	struct npu_device *device = request->program->device;
	struct drm_npu_result result;
	struct drm_npu_wait args = {
		.id = request->id,
		.deadline_ns = npu_deadline(timeout_ns),
		.results = NPU_ARRAY(&result, 1),
	};
	int err = call_wait(device, &args);

	/* It was written off if the device's file turned out to be lost. */
	if (err && request->state != NPU_REQUEST_IN_FLIGHT)
		return 0;
	if (err == -ETIME)
		return npu_fail(err, "request %" PRIu64 " has not ended yet", request->id);
	if (err && err != -ENOENT && err != -ENODEV)
		return npu_device_fail(device, err, "wait for a request");

	pthread_mutex_lock(&device->lock);
	/* Another thread may hold the result, and be about to deliver it. */
	while (err && request->state == NPU_REQUEST_IN_FLIGHT && device->nr_collectors)
		pthread_cond_wait(&device->collected, &device->lock);
	if (request->state == NPU_REQUEST_IN_FLIGHT) {
		if (!err)
			leave_flight(device, request, &result);
		else if (err == -ENODEV)
			write_off(device, request, DRM_NPU_STATUS_REMOVED);
		else
			write_off(device, request, DRM_NPU_STATUS_DEVICE_ERROR);
		if (err == -ENOENT)
			err = npu_fail(err, "request %" PRIu64 " was collected outside libnpu",
				       request->id);
	} else {
		err = 0;
	}
	pthread_mutex_unlock(&device->lock);
	return err == -ENOENT ? err : 0;
}

int npu_request_wait(struct npu_request *request, int64_t timeout_ns)
{
	if (request->state == NPU_REQUEST_NEW)
		return npu_fail(-EINVAL, "the request has not been submitted");
	if (request->state == NPU_REQUEST_IN_FLIGHT) {
		NPU_RANGE(NPU_EVENT_WAIT, request->id);
		int err = collect_one(request, timeout_ns);

		if (err)
			return err;
	}
	return npu_result_error(&request->result);
}

int npu_request_run(struct npu_request *request)
{
	int ret = submit(&request, 1, true);

	return ret < 0 ? ret : npu_request_wait(request, NPU_FOREVER);
}

/* Results of requests that libnpu did not submit are dropped. Returns how many were its own. */
static int deliver(struct npu_device *device, const struct drm_npu_result *results, uint32_t count,
		   struct npu_request **requests)
{
	int delivered = 0;

	for (uint32_t i = 0; i < count; i++) {
		struct npu_request *request;

		request = LIST_FIRST(&device->in_flight[results[i].id % NPU_FLIGHT_BUCKETS]);
		while (request && request->id != results[i].id)
			request = LIST_NEXT(request, link);
		if (request) {
			leave_flight(device, request, &results[i]);
			requests[delivered++] = request;
		}
	}
	return delivered;
}

static int deliver_removed(struct npu_device *device, struct npu_request **requests, size_t max)
{
	size_t count = 0;

	for (size_t bucket = 0; bucket < NPU_FLIGHT_BUCKETS; bucket++) {
		while (count < max && !LIST_EMPTY(&device->in_flight[bucket])) {
			requests[count] = LIST_FIRST(&device->in_flight[bucket]);
			write_off(device, requests[count++], DRM_NPU_STATUS_REMOVED);
		}
	}
	return count ? (int)count : -ENODEV;
}

/* One system call. @first_id receives the ID of the first request collected. */
static int collect_any(struct npu_device *device, struct npu_request **requests, size_t max,
		       uint64_t deadline_ns, uint64_t *first_id)
{
	struct drm_npu_result results[CALL_SIZE];
	struct drm_npu_wait args = {
		.deadline_ns = deadline_ns,
		.results = NPU_ARRAY(results, MIN(max, CALL_SIZE)),
	};
	int ret;

	device->nr_collectors++;
	ret = call_wait(device, &args);

	pthread_mutex_lock(&device->lock);
	if (!ret)
		ret = deliver(device, results, args.count, requests);
	else if (ret == -ENODEV)
		ret = deliver_removed(device, requests, max);
	if (ret > 0)
		*first_id = requests[0]->id;
	device->nr_collectors--;
	pthread_cond_broadcast(&device->collected);
	pthread_mutex_unlock(&device->lock);
	return ret;
}

int npu_device_collect(struct npu_device *device, struct npu_request **requests, size_t max,
		       int64_t timeout_ns)
{
	uint64_t deadline_ns = npu_deadline(timeout_ns), first_id = 0, range;
	int ret;

	if (!max)
		return npu_fail(-EINVAL, "there must be room to collect at least one request");
	range = npu_range_begin(NPU_EVENT_WAIT, 0);
	do {
		ret = collect_any(device, requests, max, deadline_ns, &first_id);
	} while (!ret);
	npu_range_end_item(range, first_id);

	if (ret == -ETIME)
		return npu_fail(ret, "no request has ended yet");
	if (ret == -ENOENT)
		return npu_fail(ret, "no request is in flight");
	return ret < 0 ? npu_device_fail(device, ret, "wait for requests") : ret;
}

static int cancel(struct npu_device *device, uint64_t id)
{
	struct drm_npu_cancel args = { .id = id };
	int err = npu_ioctl(npu_device_fd(device), DRM_IOCTL_NPU_CANCEL, &args);

	/* It has ended meanwhile. */
	if (err == -ENOENT)
		return 0;
	return err ? npu_device_fail(device, err, "cancel a request") : (int)args.count;
}

int npu_request_cancel(struct npu_request *request)
{
	struct npu_device *device = request->program->device;
	uint64_t id;

	pthread_mutex_lock(&device->lock);
	id = request->state == NPU_REQUEST_IN_FLIGHT ? request->id : 0;
	pthread_mutex_unlock(&device->lock);
	return id ? cancel(device, id) : 0;
}

int npu_device_cancel(struct npu_device *device)
{
	return cancel(device, 0);
}

void npu_request_abandon(struct npu_request *request)
{
	struct npu_device *device = request->program->device;

	if (request->state != NPU_REQUEST_IN_FLIGHT)
		return;
	npu_request_cancel(request);
	collect_one(request, NPU_FOREVER);

	/* Even if the driver refused the wait, the table must not point at freed memory. */
	pthread_mutex_lock(&device->lock);
	if (request->state == NPU_REQUEST_IN_FLIGHT)
		write_off(device, request, DRM_NPU_STATUS_CANCELLED);
	pthread_mutex_unlock(&device->lock);
}
