// SPDX-License-Identifier: MIT
/* A request's tensors and settings. submit.c takes it from there. */
#include <inttypes.h>

#include <npu/annotate.h>

#include "runtime.h"

#define SLOT_ALIGNMENT 64

static void bind_slot(struct npu_request *request, uint32_t slot, struct npu_buffer *buffer,
		      size_t offset)
{
	struct drm_npu_binding *binding = &request->bindings[slot];

	if (!binding->size)
		return;
	if (buffer->epoch != request->epoch)
		request->epoch = 0;
	request->slots[slot].buffer = buffer;
	binding->handle = buffer->handle;
	binding->offset = offset;
}

/* Give each slot its role and size, and those of tensors a place. Returns the room that they take. */
static uint64_t lay_out_slots(struct npu_request *request)
{
	const struct npu_model *model = request->program->model;
	uint64_t size = 0;

	for (uint32_t slot = 0; slot < model->nr_slots; slot++) {
		request->bindings[slot].role = npu_model_slot_role(model, slot);
		request->bindings[slot].size = npu_model_slot_bytes(model, slot);
		if (slot < NPU_SLOT_FIRST_IO ||
		    request->bindings[slot].role == DRM_NPU_ROLE_SCRATCH)
			continue;
		request->slots[slot].own_offset = size;
		size += request->bindings[slot].size + SLOT_ALIGNMENT - 1;
		size -= size % SLOT_ALIGNMENT;
	}
	return size;
}

static int make_slots(struct npu_request *request)
{
	const struct npu_program *program = request->program;
	uint32_t nr_slots = program->model->nr_slots;
	uint64_t size;
	int err;

	request->slots = calloc(nr_slots, sizeof(*request->slots));
	request->bindings = calloc(nr_slots, sizeof(*request->bindings));
	if (!request->slots || !request->bindings)
		return npu_fail_nomem();
	request->next.bindings = NPU_ARRAY(request->bindings, nr_slots);

	size = lay_out_slots(request);
	bind_slot(request, NPU_SLOT_WEIGHTS, program->weights, 0);
	if (!size)
		return 0;
	if (size > DRM_NPU_MAX_BO_SIZE)
		return npu_fail(-E2BIG,
				"the inputs and outputs of %s are above the limit of %llu MiB",
				program->model->name, DRM_NPU_MAX_BO_SIZE >> 20);
	err = npu_buffer_create(program->device, size, &request->io);
	if (err)
		return err;
	for (uint32_t slot = NPU_SLOT_FIRST_IO; slot < nr_slots - !!program->model->nr_states;
	     slot++)
		bind_slot(request, slot, request->io, request->slots[slot].own_offset);
	return npu_buffer_map(request->io) ? 0 : -errno;
}

int npu_request_create(struct npu_program *program, struct npu_request **created)
{
	struct npu_request *request = calloc(1, sizeof(*request));
	int err;

	*created = NULL;
	if (!request)
		return npu_fail_nomem();
	program->refs++;
	request->program = program;
	request->epoch = program->epoch;
	request->next.model_id = program->id;
	request->next.syncs = NPU_ARRAY(request->syncs, 0);

	err = make_slots(request);
	if (!err)
		err = npu_request_set_priority(request, NPU_PRIORITY_NORMAL);
	if (!err)
		err = npu_request_set_stream(request, program->stream);
	if (err)
		npu_request_destroy(request);
	else
		*created = request;
	return err;
}

void npu_request_destroy(struct npu_request *request)
{
	if (!request)
		return;
	npu_request_abandon(request);
	for (uint32_t slot = 0; slot < request->next.bindings.count; slot++)
		npu_buffer_destroy(request->slots[slot].bound);
	npu_buffer_destroy(request->io);
	npu_stream_destroy(request->stream);
	npu_program_put(request->program);
	free(request->bindings);
	free(request->slots);
	free(request);
}

int npu_request_check_idle(const struct npu_request *request)
{
	if (request->state != NPU_REQUEST_IN_FLIGHT)
		return 0;
	return npu_fail(-EBUSY, "request %" PRIu64 " is in flight; wait for it first", request->id);
}

/* The inputs or the outputs of a model. */
struct side {
	const char *name;
	const struct npu_model_io *ios;
	uint32_t count;
};

static struct side inputs_of(const struct npu_request *request)
{
	const struct npu_model *model = request->program->model;

	return (struct side){ "input", model->inputs, model->nr_inputs };
}

static struct side outputs_of(const struct npu_request *request)
{
	const struct npu_model *model = request->program->model;

	return (struct side){ "output", model->outputs, model->nr_outputs };
}

static int check_index(const struct npu_request *request, struct side side, uint32_t index)
{
	if (index < side.count)
		return 0;
	return npu_fail(-EINVAL, "%s has no %s %u; it has %u, counted from 0",
			request->program->model->name, side.name, index, side.count);
}

static void *tensor_address(struct npu_request *request, struct side side, uint32_t index)
{
	const struct npu_model_io *io;
	struct npu_buffer *bound;
	char *map;

	if (check_index(request, side, index)) {
		errno = EINVAL;
		return NULL;
	}
	io = &side.ios[index];
	bound = request->slots[io->slot].bound;
	map = bound ? npu_buffer_map(bound) : request->io->map;
	return map ? map + request->bindings[io->slot].offset + io->offset : NULL;
}

void *npu_request_input(struct npu_request *request, uint32_t index)
{
	return tensor_address(request, inputs_of(request), index);
}

const void *npu_request_output(struct npu_request *request, uint32_t index)
{
	return tensor_address(request, outputs_of(request), index);
}

static int prepare_copy(struct npu_request *request, struct side side, uint32_t index, size_t size,
			void **address)
{
	const struct npu_tensor_info *info;

	*address = tensor_address(request, side, index);
	if (!*address)
		return -errno;
	info = &side.ios[index].info;
	if (size != info->bytes)
		return npu_fail(-EINVAL, "%s %u (%s) of %s has %zu bytes, not %zu", side.name,
				index, info->name, request->program->model->name, info->bytes,
				size);
	return npu_request_check_idle(request);
}

int npu_request_set_input(struct npu_request *request, uint32_t index, const void *data,
			  size_t size)
{
	NPU_RANGE(NPU_EVENT_COPY, size);
	struct side side = inputs_of(request);
	void *address;
	int err = prepare_copy(request, side, index, size, &address);

	if (!err)
		npu_model_io_to_device(&side.ios[index], address, data);
	return err;
}

int npu_request_get_output(struct npu_request *request, uint32_t index, void *data, size_t size)
{
	NPU_RANGE(NPU_EVENT_COPY, size);
	struct side side = outputs_of(request);
	void *address;
	int err = prepare_copy(request, side, index, size, &address);

	if (!err)
		npu_model_io_from_device(&side.ios[index], data, address);
	return err;
}

static int check_binding(const struct npu_request *request, struct side side, uint32_t index,
			 const struct npu_buffer *buffer, size_t offset)
{
	const struct npu_model_io *io = &side.ios[index];
	size_t size = io->info.device_bytes;

	if (request->bindings[io->slot].size != size)
		return npu_fail(-EOPNOTSUPP, "%s %u shares its slot with others; copy it instead",
				side.name, index);
	if (buffer->device != request->program->device)
		return npu_fail(-EXDEV,
				"the buffer belongs to another open device; export and import it");
	if (offset > buffer->size || size > buffer->size - offset)
		return npu_fail(-EINVAL,
				"%s %u needs %zu bytes at offset %zu, and the buffer has %zu",
				side.name, index, size, offset, buffer->size);
	return 0;
}

static int bind_tensor(struct npu_request *request, struct side side, uint32_t index,
		       struct npu_buffer *buffer, size_t offset)
{
	int err = check_index(request, side, index);
	struct npu_buffer *previous;
	struct npu_slot *slot;

	if (!err)
		err = npu_request_check_idle(request);
	if (!err && buffer)
		err = check_binding(request, side, index, buffer, offset);
	if (err)
		return err;

	slot = &request->slots[side.ios[index].slot];
	previous = slot->bound;
	slot->bound = buffer ? npu_buffer_get(buffer) : NULL;
	bind_slot(request, side.ios[index].slot, buffer ? buffer : request->io,
		  buffer ? offset : slot->own_offset);
	npu_buffer_destroy(previous);
	return 0;
}

int npu_request_bind_input(struct npu_request *request, uint32_t index, struct npu_buffer *buffer,
			   size_t offset)
{
	return bind_tensor(request, inputs_of(request), index, buffer, offset);
}

int npu_request_bind_output(struct npu_request *request, uint32_t index, struct npu_buffer *buffer,
			    size_t offset)
{
	return bind_tensor(request, outputs_of(request), index, buffer, offset);
}

int npu_request_set_stream(struct npu_request *request, struct npu_stream *stream)
{
	int err = npu_request_check_idle(request);

	if (stream->program != request->program)
		return npu_fail(-EXDEV, "the stream belongs to another program");
	if (err || !stream->buffer)
		return err;
	stream->refs++;
	bind_slot(request, request->program->model->states->slot, stream->buffer, 0);
	npu_stream_destroy(request->stream);
	request->stream = stream;
	return 0;
}

static int bind_scratch(struct npu_request *request, enum drm_npu_priority priority)
{
	struct npu_program *program = request->program;
	struct npu_buffer *scratch = program->scratch[priority], *made;
	int err;

	if (!scratch && program->model->scratch_bytes) {
		err = npu_buffer_create_internal(program->device, program->model->scratch_bytes,
						 &made);
		if (err)
			return err;
		if (atomic_compare_exchange_strong(&program->scratch[priority], &scratch, made))
			scratch = made;
		else
			npu_buffer_destroy(made);
	}
	if (scratch)
		bind_slot(request, NPU_SLOT_SCRATCH, scratch, 0);
	return 0;
}

int npu_request_set_priority(struct npu_request *request, enum npu_priority priority)
{
	enum drm_npu_priority number;
	int err;

	if (priority < NPU_PRIORITY_LOW || priority > NPU_PRIORITY_HIGH)
		return npu_fail(-EINVAL, "%d is not a priority; use an NPU_PRIORITY_* value",
				priority);
	number = (int)DRM_NPU_PRIORITY_NORMAL + (int)priority;
	err = bind_scratch(request, number);
	if (!err)
		request->next.priority = number;
	return err;
}

void npu_request_set_user_data(struct npu_request *request, void *data)
{
	request->user_data = data;
}

void *npu_request_user_data(const struct npu_request *request)
{
	return request->user_data;
}

void npu_request_keep_tasks(struct npu_request *request, bool keep)
{
	if (keep)
		request->next.flags |= DRM_NPU_REQUEST_TASKS;
	else
		request->next.flags &= ~DRM_NPU_REQUEST_TASKS;
}

void npu_request_set_deadline(struct npu_request *request, uint64_t deadline_ns)
{
	request->next.deadline_ns = deadline_ns;
}

static int add_sync(struct npu_request *request, struct drm_npu_sync sync)
{
	uint32_t limit = DRM_NPU_MAX_SYNCS - (request->stream ? NPU_STREAM_SYNCS : 0);

	if (request->next.syncs.count == limit)
		return npu_fail(-E2BIG, "the limit is %u fences for a request", limit);
	request->syncs[request->next.syncs.count++] = sync;
	return 0;
}

int npu_request_wait_fence(struct npu_request *request, uint32_t fence, uint64_t point)
{
	return add_sync(request, (struct drm_npu_sync){ fence, 0, point });
}

int npu_request_signal_fence(struct npu_request *request, uint32_t fence, uint64_t point)
{
	return add_sync(request, (struct drm_npu_sync){ fence, DRM_NPU_SYNC_SIGNAL, point });
}

void npu_request_clear_fences(struct npu_request *request)
{
	request->next.syncs.count = 0;
}

uint64_t npu_request_reserved_id(const struct npu_request *request)
{
	return request->reserved_epoch == request->program->device->epoch ? request->next.id : 0;
}

int npu_request_reserve_id(struct npu_request *request)
{
	struct drm_npu_reserve args = {};
	int err;

	if (npu_request_reserved_id(request))
		return 0;
	err = npu_ioctl(npu_device_fd(request->program->device), DRM_IOCTL_NPU_RESERVE, &args);
	if (err == -ENOSPC)
		return npu_fail(err, "the limit is %d reserved request IDs; submit some first",
				DRM_NPU_MAX_RESERVED);
	if (err)
		return npu_device_fail(request->program->device, err, "reserve a request ID");
	request->next.id = args.id;
	request->reserved_epoch = request->program->device->epoch;
	return 0;
}

uint64_t npu_request_id(const struct npu_request *request)
{
	return npu_request_reserved_id(request) ?: request->id;
}

const struct drm_npu_result *npu_request_result(const struct npu_request *request)
{
	return request->state == NPU_REQUEST_COLLECTED ? &request->result : NULL;
}
