/* SPDX-License-Identifier: MIT */
/* The writer's memory of the models that the log has described. */
#ifndef NPU_CAPTURE_MODELS_H
#define NPU_CAPTURE_MODELS_H

#include <sys/queue.h>

#include "capture_encoder.h"

struct blob;
struct tables;

/* What the writer stored for a model's last request, in @segment. The next will likely equal it. */
struct last_request {
	uint64_t segment;
	struct blob *tasks;
	struct blob *context;
};

struct models {
	struct encoder *encoder;
	void *by_id;
	TAILQ_HEAD(, model) by_age; /* the one that has been unused for longest comes first */
	uint32_t count;
	void *tables;
	struct last_request undescribed; /* serves the requests that have no model record */
};

void npu_models_init(struct models *models, struct encoder *encoder);
void npu_models_fini(struct models *models);
void npu_models_add(struct models *models, const struct drm_npu_model_record *record);

/* Define the tables of model @id in the current segment, and give their number; 0 for none. */
uint32_t npu_models_define(struct models *models, uint64_t id, struct last_request **last);

#endif /* NPU_CAPTURE_MODELS_H */
