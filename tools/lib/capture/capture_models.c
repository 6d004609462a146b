// SPDX-License-Identifier: MIT
/*
 * The log describes a model once, and never says that it has been unloaded, while every segment of
 * a capture needs the tables again. But a reader of the log remembers only DRM_NPU_READER_MODELS
 * models, so one that has been unused while that many others ran will be described again, and can be
 * forgotten. The others' tables are kept compressed, and once for all the processes that load them.
 */
#include <search.h>
#include <string.h>

#include "capture_models.h"
#include "index.h"
#include "util.h"

#define COMPRESSION_LEVEL 1

/* A model's record without its ID. */
struct tables {
	uint32_t nr_users;
	struct definition definition;
	size_t size;
	size_t packed_size;
	uint8_t packed[];
};

/* One registration of a model. */
struct model {
	uint64_t id;
	TAILQ_ENTRY(model) link;
	struct tables *tables;
	struct last_request last;
};

static int compare_tables(const void *a, const void *b)
{
	const struct tables *x = a, *y = b;

	return COMPARE(x->packed_size, y->packed_size) ?:
							 memcmp(x->packed, y->packed, x->packed_size);
}

static int compare_models(const void *a, const void *b)
{
	const struct model *x = a, *y = b;

	return COMPARE(x->id, y->id);
}

/* Gives NULL for want of memory, which is all that can fail a compression with this much room. */
static struct tables *pack(ZSTD_CCtx *zstd, const struct drm_npu_model_record *record)
{
	size_t size = record->header.size, bound = ZSTD_compressBound(size), packed_size;
	struct drm_npu_model_record *copy = malloc(size + bound);
	struct tables *tables = NULL;
	uint8_t *packed;

	if (!copy)
		return NULL;
	packed = mempcpy(copy, record, size);
	copy->id = 0;
	packed_size = ZSTD_compressCCtx(zstd, packed, bound, copy, size, COMPRESSION_LEVEL);
	if (!ZSTD_isError(packed_size))
		tables = malloc(sizeof(*tables) + packed_size);
	if (tables) {
		*tables = (struct tables){ .size = size, .packed_size = packed_size };
		memcpy(tables->packed, packed, packed_size);
	}
	free(copy);
	return tables;
}

static struct tables *get_tables(struct models *models, const struct drm_npu_model_record *record)
{
	struct tables *tables = pack(models->encoder->sink.zstd, record);
	struct tables **slot = tables ? tsearch(tables, &models->tables, compare_tables) : NULL;

	if (!slot || *slot != tables)
		free(tables);
	if (!slot)
		return npu_encoder_no_memory(models->encoder);
	(*slot)->nr_users++;
	return *slot;
}

static void put_tables(struct models *models, struct tables *tables)
{
	if (!tables || --tables->nr_users)
		return;
	tdelete(tables, &models->tables, compare_tables);
	free(tables);
}

static void forget(struct models *models, struct model *model)
{
	TAILQ_REMOVE(&models->by_age, model, link);
	tdelete(model, &models->by_id, compare_models);
	models->count--;
	put_tables(models, model->tables);
	free(model);
}

/* Find a model, and note that it has been used. */
static struct model *use(struct models *models, uint64_t id)
{
	struct model **found = tfind(&(struct model){ .id = id }, &models->by_id, compare_models);

	if (!found)
		return NULL;
	TAILQ_REMOVE(&models->by_age, *found, link);
	TAILQ_INSERT_TAIL(&models->by_age, *found, link);
	return *found;
}

static struct model *remember(struct models *models, uint64_t id)
{
	struct model *model = malloc(sizeof(*model));

	if (model)
		*model = (struct model){ .id = id };
	model = npu_encoder_insert(models->encoder, model, &models->by_id, compare_models);
	if (!model)
		return NULL;
	TAILQ_INSERT_TAIL(&models->by_age, model, link);
	if (++models->count > DRM_NPU_READER_MODELS)
		forget(models, TAILQ_FIRST(&models->by_age));
	return model;
}

void npu_models_add(struct models *models, const struct drm_npu_model_record *record)
{
	struct model *model = use(models, record->id) ?: remember(models, record->id);
	struct tables *old;

	if (!model)
		return;
	old = model->tables;
	model->tables = get_tables(models, record);
	put_tables(models, old);
}

static void define_tables(struct encoder *encoder, struct tables *tables)
{
	void *record = malloc(tables->size);

	if (record && ZSTD_decompress(record, tables->size, tables->packed, tables->packed_size) ==
			      tables->size)
		npu_encoder_define(encoder, &tables->definition, TAG_MODEL, 0, 0, record,
				   tables->size);
	else
		npu_encoder_no_memory(encoder);
	free(record);
}

uint32_t npu_models_define(struct models *models, uint64_t id, struct last_request **last)
{
	struct model *model = use(models, id);

	*last = model ? &model->last : &models->undescribed;
	if (!model || !model->tables)
		return 0;
	if (!is_defined(models->encoder, &model->tables->definition))
		define_tables(models->encoder, model->tables);
	return model->tables->definition.number;
}

void npu_models_init(struct models *models, struct encoder *encoder)
{
	*models = (struct models){ .encoder = encoder };
	TAILQ_INIT(&models->by_age);
}

void npu_models_fini(struct models *models)
{
	tdestroy(models->by_id, free);
	tdestroy(models->tables, free);
}
