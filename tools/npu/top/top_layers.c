// SPDX-License-Identifier: MIT
/* The costliest layers of one process: of its requests in the log, and of all that follow. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include <npu/profile.h>

#include "text.h"
#include "top.h"

#define LOG_LATENCY_MS 1000

/* The key is the program's hash and the model's name, so that loading it again adds no rows. */
struct model {
	struct key key;
	struct npu_layer_map *map;
	struct npu_layer_cost *costs;
	struct npu_target target;
};

struct ranked {
	const struct model *model;
	uint32_t row;
};

struct top_layers {
	uint32_t pid;
	int device;
	struct npu_log *log;
	bool sees_all;
	struct index models;
	uint64_t requests;
	uint64_t skipped;   /* lost, or recorded without tasks */
	uint64_t layerless; /* of a device whose driver gives no tasks */
	uint64_t cycles;
};

int top_layers_open(uint32_t pid, int device, struct top_layers **opened)
{
	NPU_OPTS(npu_log_opts, opts, .pid = pid, .latency_ms = LOG_LATENCY_MS,
		 .flags = DRM_NPU_LOG_TASKS | DRM_NPU_LOG_MODELS | DRM_NPU_LOG_FROM_OLDEST |
			  DRM_NPU_LOG_NONBLOCK);
	struct top_layers *layers = cli_calloc(1, sizeof(*layers));
	struct drm_npu_reader_status status = {};
	int err = npu_log_open(NULL, &opts, &layers->log) ?: npu_log_status(layers->log, &status);

	layers->pid = pid;
	layers->device = device;
	layers->sees_all = status.flags & DRM_NPU_READER_SEES_ALL;
	err = err ?: top_layers_drain(layers);
	if (err)
		top_layers_close(layers);
	*opened = err ? NULL : layers;
	return err;
}

static void release_model(void *item)
{
	struct model *model = item;

	npu_layer_map_free(model->map);
	free(model->costs);
}

void top_layers_close(struct top_layers *layers)
{
	if (!layers)
		return;
	npu_log_close(layers->log);
	index_free(&layers->models, release_model);
	free(layers);
}

int top_layers_fd(const struct top_layers *layers)
{
	return layers ? npu_log_fd(layers->log) : -1;
}

/* NULL on failure. A model whose @record never came is all Unknown. */
static struct model *get_model(struct top_layers *layers, uint64_t hash, const char *name,
			       const struct drm_npu_model_record *record)
{
	struct key key = { .major = hash, .text = name };
	struct model *model = cli_nonnull(index_get(&layers->models, key, sizeof(*model), NULL));

	if (model->map)
		return model;
	if (npu_layer_map_from_record(record, &model->map))
		return NULL;
	model->costs = cli_calloc(npu_layer_map_nr_rows(model->map), sizeof(*model->costs));
	return model;
}

static int count_request(struct top_layers *layers, const struct drm_npu_request_record *record)
{
	struct model *model;

	if (layers->device != NPU_DEVICE_ANY && record->device != layers->device)
		return 0;
	if (!(npu_counter_mask(record->counter_mask) & NPU_COUNTER_BIT(NPU_COUNTER_TASKS))) {
		layers->layerless++;
		return 0;
	}
	if (record->flags & DRM_NPU_RECORD_NO_TASKS) {
		layers->skipped++;
		return 0;
	}
	model = get_model(layers, record->model_hash, record->model_name, NULL);
	if (!model)
		return -ENOMEM;
	model->target = record->target;
	npu_layer_map_attribute(model->map, npu_record_element(&record->header, &record->tasks, 0),
				record->tasks.count, record->tasks.stride, model->costs);
	layers->requests++;
	layers->cycles += record->result.counters.v[NPU_COUNTER_BUSY_CYCLES];
	return 0;
}

int top_layers_drain(struct top_layers *layers)
{
	const struct drm_npu_record *record;
	int ret = 0;

	while (layers && ret >= 0 && (ret = npu_log_next(layers->log, &record)) > 0) {
		const struct drm_npu_model_record *model = (const void *)record;

		if (record->type == DRM_NPU_RECORD_REQUEST)
			ret = count_request(layers, (const void *)record);
		else if (record->type == DRM_NPU_RECORD_MODEL)
			ret = get_model(layers, model->hash, model->name, model) ? 0 : -ENOMEM;
		else if (record->type == DRM_NPU_RECORD_LOST)
			layers->skipped += ((const struct drm_npu_lost_record *)record)->requests;
	}
	return ret == -EAGAIN || ret == -EINTR ? 0 : ret;
}

char *top_layers_describe(const struct top_layers *layers)
{
	if (layers->skipped)
		return cli_asprintf(
			"Layers of process %u in %s requests; %s more aged out or had no tasks",
			layers->pid, TEXT_COUNT(layers->requests), TEXT_COUNT(layers->skipped));
	if (layers->requests)
		return cli_asprintf("Layers of process %u in %s requests", layers->pid,
				    TEXT_COUNT(layers->requests));
	if (layers->layerless)
		return cli_asprintf(
			"Process %u ran %s requests on a device whose driver gives no layers",
			layers->pid, TEXT_COUNT(layers->layerless));
	return cli_asprintf("No request of process %u is in the log%s", layers->pid,
			    layers->sees_all ? "" : "; another user's need CAP_PERFMON");
}

static const struct npu_counters *counters_of(const struct ranked *ranked)
{
	return &ranked->model->costs[ranked->row].counters;
}

static int costliest_first(const void *a, const void *b)
{
	const struct ranked *x = a, *y = b;

	return COMPARE(counters_of(y)->v[NPU_COUNTER_BUSY_CYCLES], counters_of(x)->v[NPU_COUNTER_BUSY_CYCLES]) ?:
		       COMPARE(x->row, y->row);
}

static const struct column columns[] = { { "id", "ID", COLUMN_ID, COLUMN_KEY },
					 { "name", "LAYER", COLUMN_LAYER },
					 { "op", "OP", COLUMN_NAME },
					 { "share", "SHARE", COLUMN_SHARE },
					 { NULL, "CYCLES", COLUMN_COUNT, COLUMN_OPTIONAL },
					 { "model", "MODEL", COLUMN_NAME, COLUMN_OPTIONAL },
					 { "mac_utilization", "MAC USE", COLUMN_SHARE,
					   COLUMN_OPTIONAL },
					 { "bound", "BOUND", COLUMN_WORD, COLUMN_OPTIONAL },
					 TABLE_COUNTER_COLUMNS };

static void print_layer(struct table *table, const struct ranked *ranked, uint64_t all_cycles)
{
	const struct npu_layer *layer = npu_layer_map_row(ranked->model->map, ranked->row);
	const struct npu_counters *counters = counters_of(ranked);

	table_i64(table, layer->id);
	table_layer(table, layer->name, layer->label);
	table_string(table, layer->op);
	table_double(table, (double)counters->v[NPU_COUNTER_BUSY_CYCLES] / all_cycles);
	table_u64(table, counters->v[NPU_COUNTER_BUSY_CYCLES]);
	table_string(table, ranked->model->key.text);
	table_double(table, npu_mac_utilization(counters, &ranked->model->target));
	table_string(table, npu_bound_name(counters));
	table_counters(table, counters, NPU_ALL_COUNTER_MASK);
}

void top_layers_print(struct top_layers *layers, enum format format, struct printer *printer,
		      size_t max_rows)
{
	struct table *table = table_begin(format, printer, "layers", columns, ARRAY_SIZE(columns));
	const struct model *model;
	struct ranked *ranking;
	size_t count = 0;

	index_for_each(model, &layers->models)
		count += npu_layer_map_nr_rows(model->map);
	ranking = cli_calloc(count, sizeof(*ranking));
	count = 0;
	index_for_each(model, &layers->models) {
		for (uint32_t row = 0; row < npu_layer_map_nr_rows(model->map); row++) {
			if (model->costs[row].nr_shares)
				ranking[count++] = (struct ranked){ model, row };
		}
	}
	qsort(ranking, count, sizeof(*ranking), costliest_first);
	for (size_t i = 0; i < MIN(count, max_rows); i++)
		print_layer(table, &ranking[i], layers->cycles);
	table_end(table);
	free(ranking);
}
