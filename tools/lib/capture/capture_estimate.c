// SPDX-License-Identifier: MIT
/* An estimate as a capture, so that whatever analyses captures takes models too. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "capture_chunks.h"
#include "model.h"
#include "util.h"

static struct drm_npu_span append(struct drm_npu_record *record, const void *data, uint32_t count,
				  uint32_t stride)
{
	struct drm_npu_span span = { record->size, count, stride };

	if (count)
		memcpy((char *)record + span.offset, data, (size_t)count * stride);
	record->size += roundup(count * stride, 8);
	return span;
}

static int write_model(struct npu_capture_writer *writer, const struct npu_model *model,
		       uint64_t id)
{
	struct drm_npu_model_record *record =
		calloc(1, sizeof(*record) + model->nr_layers * sizeof(*model->layers) +
				  model->nr_map_entries * sizeof(*model->map) +
				  model->string_bytes + 3 * 8);
	int err;

	if (!record)
		return npu_fail_nomem();
	*record = (struct drm_npu_model_record){
		.header = { sizeof(*record), DRM_NPU_RECORD_MODEL, sizeof(*record) },
		.id = id,
		.hash = model->hash,
		.nr_tasks = model->nr_tasks,
		.sram_bytes = model->sram_bytes,
	};
	snprintf(record->name, sizeof(record->name), "%s", model->name);
	record->layers = append(&record->header, model->layers, model->nr_layers,
				sizeof(*model->layers));
	record->map = append(&record->header, model->map, model->nr_map_entries,
			     sizeof(*model->map));
	record->strings = append(&record->header, model->strings, model->string_bytes, 1);
	err = npu_capture_write(writer, &record->header);
	free(record);
	return err;
}

static int write_capture(int fd, const struct npu_model *model,
			 const struct drm_npu_request_record *request)
{
	NPU_OPTS(npu_capture_opts, opts, .start_ns = 1, .description = "an estimate");
	const struct drm_npu_source source = {
		.time_kind = DRM_NPU_TIME_DEVICE,
		.counter_mask = request->counter_mask,
		.driver = "npu",
		.node = "estimate",
		.target = request->target,
		.totals.time_ns = 1,
	};
	struct npu_capture_writer *writer;
	int err = npu_capture_create_fd(fd, model->name, &opts, &writer);

	if (err)
		return err;
	err = npu_capture_write_source(writer, &source, sizeof(source));
	err = err ?: write_model(writer, model, request->model_id);
	err = err ?: npu_capture_write(writer, &request->header);
	err = err ?: npu_capture_finish(writer, request->result.end_ns + 1);
	npu_capture_writer_free(writer);
	return err;
}

int npu_capture_estimate(const struct npu_model *model, const struct npu_target *target,
			 struct npu_capture **result)
{
	int fd = memfd_create("npu-estimate", MFD_CLOEXEC), err;
	struct npu_profile *profile;

	if (fd < 0)
		return npu_fail(-errno, "cannot make a file in memory: %m");
	err = npu_profile_estimate(model, target, &profile);
	err = err ?: write_capture(fd, model, npu_profile_record(profile));
	err = err ?: npu_capture_open_fd(fd, model->name, result);
	npu_profile_free(profile);
	close(fd);
	return err;
}
