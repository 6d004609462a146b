// SPDX-License-Identifier: MIT
/*
 * A reading of a device's totals that equals the last is held back, so that an idle device adds
 * nothing to a capture and pushes nothing out of a limited one. The last such reading is written
 * when the totals move, and tells a reader how long the device was idle.
 */
#include <string.h>

#include "capture_devices.h"

struct device {
	struct key key; /* its index */
	struct drm_npu_source source;
	struct definition definition;
	bool held; /* the reading in @source has not been written */
};

_Static_assert((6 + NPU_MAX_COUNTERS) * VARINT_MAX_BYTES <= EVENT_MAX_BYTES, "a reading fits");

static uint32_t define_device(struct encoder *encoder, struct device *device)
{
	struct drm_npu_source description;

	if (is_defined(encoder, &device->definition))
		return device->definition.number;
	description = device->source;
	description.nr_active = 0;
	description.nr_unrecorded = 0;
	description.totals = (struct drm_npu_totals){};
	npu_encoder_define(encoder, &device->definition, TAG_DEVICE, 0, 0, &description,
			   sizeof(description));
	return device->definition.number;
}

static void write_reading(struct encoder *encoder, struct device *device)
{
	const struct drm_npu_totals *totals = &device->source.totals;
	uint8_t body[EVENT_MAX_BYTES], *out = body;
	size_t count = NPU_MAX_COUNTERS;

	while (count && !totals->counters.v[count - 1])
		count--;
	out = put_varint(out, define_device(encoder, device));
	out = put_time(encoder, out, totals->time_ns);
	out = put_varint(out, device->source.nr_active);
	out = put_varint(out, device->source.nr_unrecorded);
	out = put_varint(out, totals->resets);
	out = put_varint(out, count);
	for (size_t i = 0; i < count; i++)
		out = put_varint(out, totals->counters.v[i]);
	npu_encoder_event(encoder, TAG_TOTALS, body, out);
	device->held = false;
}

static bool has_moved(const struct drm_npu_source *old, const struct drm_npu_source *new)
{
	return old->serial != new->serial || old->nr_active != new->nr_active ||
	       old->nr_unrecorded != new->nr_unrecorded ||
	       old->totals.resets != new->totals.resets ||
	       memcmp(&old->totals.counters, &new->totals.counters, sizeof(old->totals.counters)) !=
		       0;
}

void npu_devices_add(struct index *devices, struct encoder *encoder,
		     const struct drm_npu_source *source)
{
	struct key key = { source->index };
	struct device *device;
	bool added, moved;

	if (devices->count == CAPTURE_MAX_DEVICES && !index_find(devices, key))
		return;
	device = index_get(devices, key, sizeof(*device), &added);
	if (!device) {
		npu_encoder_no_memory(encoder);
		return;
	}

	moved = added || has_moved(&device->source, source);
	if (moved && device->held)
		write_reading(encoder, device);
	if (device->source.serial != source->serial)
		device->definition = (struct definition){};
	device->source = *source;
	device->held = true;
	if (moved)
		write_reading(encoder, device);
}

void npu_devices_define(struct index *devices, struct encoder *encoder, uint32_t index)
{
	struct device *device = index_find(devices, (struct key){ index });

	if (device)
		define_device(encoder, device);
}

void npu_devices_finish(struct index *devices, struct encoder *encoder)
{
	struct device *device;

	/* An idle device's first reading may have made room under a size limit. */
	index_for_each(device, devices) {
		if (device->held || !is_defined(encoder, &device->definition))
			write_reading(encoder, device);
	}
}
