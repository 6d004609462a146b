// SPDX-License-Identifier: MIT
/*
 * The state of a model, from one request to the next.
 *
 * A request changes its stream's buffer in place. One that is submitted while another of the stream
 * is in flight waits for that one's fence. So they run in order at any priority, and none runs on
 * what a failure has left half done.
 */
#include <inttypes.h>
#include <string.h>

#include "runtime.h"

void npu_stream_free(struct npu_stream *stream)
{
	if (!stream)
		return;
	npu_fence_destroy(stream->program->device, stream->fence);
	npu_buffer_destroy(stream->buffer);
	free(stream);
}

int npu_stream_alloc(struct npu_program *program, struct npu_stream **made)
{
	struct npu_stream *stream = calloc(1, sizeof(*stream));
	int err = 0;

	*made = NULL;
	if (!stream)
		return npu_fail_nomem();
	stream->program = program;
	stream->refs = 1;
	if (program->model->nr_states) {
		err = npu_buffer_create(program->device, program->model->state_bytes,
					&stream->buffer);
		err = err ?: npu_buffer_map(stream->buffer) ? 0 : -errno;
		err = err ?: npu_fence_create(program->device, &stream->fence);
		err = err ?: npu_stream_reset(stream);
	}
	if (err)
		npu_stream_free(stream);
	else
		*made = stream;
	return err;
}

int npu_stream_create(struct npu_program *program, struct npu_stream **stream)
{
	int err = npu_stream_alloc(program, stream);

	program->refs += !err;
	return err;
}

/* The program's own stream lives as long as the program, and does not keep it alive. */
void npu_stream_destroy(struct npu_stream *stream)
{
	struct npu_program *program = stream ? stream->program : NULL;

	if (!stream || stream == program->stream || --stream->refs)
		return;
	npu_stream_free(stream);
	npu_program_put(program);
}

struct npu_stream *npu_program_stream(struct npu_program *program)
{
	return program->stream;
}

static int check_idle(const struct npu_stream *stream)
{
	if (!stream->nr_in_flight)
		return 0;
	return npu_fail(-EBUSY, "the stream has a request in flight; wait for it first");
}

static int check_whole(const struct npu_stream *stream)
{
	if (!stream->failed_id)
		return 0;
	return npu_fail(-ENOTRECOVERABLE,
			"request %" PRIu64
			" failed, and may have left the state of %s half changed; "
			"reset the stream",
			stream->failed_id, stream->program->model->name);
}

int npu_stream_reset(struct npu_stream *stream)
{
	const struct npu_model *model = stream->program->model;
	pthread_mutex_t *lock = &stream->program->device->lock;
	int err;

	pthread_mutex_lock(lock);
	err = check_idle(stream);
	if (!err && stream->buffer) {
		memcpy(stream->buffer->map, model->first_state, model->state_bytes);
		stream->failed_id = 0;
	}
	pthread_mutex_unlock(lock);
	return err;
}

/* Copy state @index out to @to, or else in from @from. */
static int copy_state(struct npu_stream *stream, uint32_t index, void *to, const void *from,
		      size_t size)
{
	const struct npu_model *model = stream->program->model;
	const struct npu_tensor_info *info = npu_model_state(model, index);
	pthread_mutex_t *lock = &stream->program->device->lock;
	char *place;
	int err;

	if (!info)
		return npu_fail(-EINVAL, "%s has no state %u; it has %u, counted from 0",
				model->name, index, model->nr_states);
	if (size != info->bytes)
		return npu_fail(-EINVAL, "state %u (%s) of %s has %zu bytes, not %zu", index,
				info->name, model->name, info->bytes, size);
	place = (char *)stream->buffer->map + model->states[index].offset;
	pthread_mutex_lock(lock);
	err = check_idle(stream) ?: check_whole(stream);
	if (!err && to)
		memcpy(to, place, size);
	else if (!err && from)
		memcpy(place, from, size);
	pthread_mutex_unlock(lock);
	return err;
}

int npu_stream_get_state(struct npu_stream *stream, uint32_t index, void *data, size_t size)
{
	return copy_state(stream, index, data, NULL, size);
}

int npu_stream_set_state(struct npu_stream *stream, uint32_t index, const void *data, size_t size)
{
	return copy_state(stream, index, NULL, data, size);
}

int npu_stream_chain(struct npu_request *request, bool follows, struct drm_npu_request *next)
{
	const struct npu_stream *stream = request->stream;

	if (follows || stream->nr_in_flight)
		request->syncs[next->syncs.count++] = (struct drm_npu_sync){ stream->fence };
	request->syncs[next->syncs.count++] = (struct drm_npu_sync){ stream->fence,
								     DRM_NPU_SYNC_SIGNAL };
	return check_whole(stream);
}
