// SPDX-License-Identifier: MIT
/* A collector's unread samples. */
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "collector.h"
#include "util.h"

int npu_sample_buffer_init(struct npu_sample_buffer *buffer, size_t capacity)
{
	*buffer = (struct npu_sample_buffer){ .capacity = capacity };
	buffer->samples = reallocarray(NULL, capacity, sizeof(*buffer->samples));
	return buffer->samples ? 0 : npu_fail_nomem();
}

void npu_sample_buffer_fini(struct npu_sample_buffer *buffer)
{
	npu_descriptor_close(&buffer->ready);
	free(buffer->samples);
}

int npu_sample_buffer_fd(struct npu_sample_buffer *buffer)
{
	int err = 0;

	if (npu_descriptor_get(&buffer->ready) < 0)
		err = npu_descriptor_adopt(&buffer->ready,
					   eventfd(buffer->count > 0, EFD_CLOEXEC | EFD_NONBLOCK));
	return err ? npu_fail(err, "cannot make an eventfd: %s", strerror(-err)) :
		     buffer->ready.number;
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

	if (!buffer->count && buffer->ready.serial)
		eventfd_write(npu_descriptor_get(&buffer->ready), 1);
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
	if (count && !buffer->count && buffer->ready.serial)
		eventfd_read(npu_descriptor_get(&buffer->ready), &value);
	return count;
}
