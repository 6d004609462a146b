// SPDX-License-Identifier: MIT
/* A collector's unread samples. */
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "collector.h"
#include "util.h"

int npu_sample_buffer_init(struct npu_sample_buffer *buffer, size_t capacity)
{
	*buffer = (struct npu_sample_buffer){ .capacity = capacity, .fd = -1 };
	buffer->samples = reallocarray(NULL, capacity, sizeof(*buffer->samples));
	return buffer->samples ? 0 : npu_fail_nomem();
}

void npu_sample_buffer_fini(struct npu_sample_buffer *buffer)
{
	if (buffer->fd >= 0)
		close(buffer->fd);
	free(buffer->samples);
}

int npu_sample_buffer_fd(struct npu_sample_buffer *buffer)
{
	if (buffer->fd < 0)
		buffer->fd = eventfd(buffer->count > 0, EFD_CLOEXEC | EFD_NONBLOCK);
	return buffer->fd < 0 ? npu_fail(-errno, "cannot make an eventfd: %m") : buffer->fd;
}

/* @place counts from the oldest, up to the capacity. */
static struct npu_sample *sample_at(struct npu_sample_buffer *buffer, size_t place)
{
	place += buffer->first;
	return &buffer->samples[place < buffer->capacity ? place : place - buffer->capacity];
}

void npu_sample_buffer_push(struct npu_sample_buffer *buffer, const struct npu_sample *sample)
{
	struct npu_sample oldest;

	if (!buffer->count && buffer->fd >= 0)
		eventfd_write(buffer->fd, 1);
	if (buffer->count < buffer->capacity) {
		*sample_at(buffer, buffer->count++) = *sample;
		return;
	}

	oldest = *sample_at(buffer, 0);
	*sample_at(buffer, 0) = *sample;
	buffer->first = sample_at(buffer, 1) - buffer->samples;
	oldest.flags |= NPU_SAMPLE_OVERFLOW;
	oldest.merged_samples++;
	npu_sample_add(sample_at(buffer, 0), &oldest);
}

size_t npu_sample_buffer_pop(struct npu_sample_buffer *buffer, struct npu_sample *samples,
			     size_t max)
{
	size_t count = MIN(max, buffer->count);
	eventfd_t value;

	for (size_t i = 0; samples && i < count; i++)
		samples[i] = *sample_at(buffer, i);
	buffer->first = sample_at(buffer, count) - buffer->samples;
	buffer->count -= count;
	if (count && !buffer->count && buffer->fd >= 0)
		eventfd_read(buffer->fd, &value);
	return count;
}
