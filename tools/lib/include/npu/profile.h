/* SPDX-License-Identifier: MIT */
/*
 * What a request cost, by layer and by task. Only npu_profile_lookup() and npu_request_profile()
 * need a device. Threads may share an object as long as they only pass it as const.
 */
#ifndef LIBNPU_PROFILE_H
#define LIBNPU_PROFILE_H

#include <npu/log.h>
#include <npu/model.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The layer that takes the cost of tasks with no layer, and of IDs missing from the table. */
#define NPU_LAYER_UNKNOWN (-1)

#define NPU_RAW_VERSION_MAJOR 1
#define NPU_RAW_VERSION_MINOR 1
#define NPU_MAX_RAW_BYTES     (256u << 20)

struct npu_decoder;
struct npu_layer_map;
struct npu_profile;
struct npu_request;

/* The first three are &enum drm_npu_layer_status. */
enum npu_layer_status {
	NPU_LAYER_EXECUTED,
	NPU_LAYER_FUSED,
	NPU_LAYER_OPTIMIZED_OUT,
	NPU_LAYER_NOT_RUN, /* the request stopped before any of its tasks finished */
};

NPU_API const char *npu_layer_status_name(enum npu_layer_status status);

/**
 * struct npu_layer - A row of a layer map. It belongs to the map, and may grow at its end.
 * @id: The operator's index in the source model, or NPU_LAYER_UNKNOWN.
 * @status: As compiled; never NPU_LAYER_NOT_RUN.
 * @nr_shares: How many shares in the program's tasks it has.
 * @name: Its name in the source model, which may be long and need not be distinct.
 * @op: Its operator, such as "CONV_2D".
 * @input_shapes: Such as "1x8x8x4,1x8x8x4".
 * @output_shapes: Its outputs' shapes, in the form of @input_shapes.
 * @label: The name to show: of at most NPU_MAX_LABEL_LENGTH bytes, and no other row's.
 */
struct npu_layer {
	int32_t id;
	enum npu_layer_status status;
	uint32_t nr_shares;
	const char *name;
	const char *op;
	const char *input_shapes;
	const char *output_shapes;
	const char *label;
};

/**
 * struct npu_layer_share - A layer's share in a task.
 * @row: Its row in the map; that of Unknown if the table lacks @id.
 * @id: The ID that the model gave.
 * @weight: Its weight among the task's shares.
 */
struct npu_layer_share {
	uint32_t row;
	int32_t id;
	uint32_t weight;
};

/**
 * struct npu_layer_cost - What the tasks of a layer cost. Start from all zeroes.
 * @nr_shares: How many shares in finished tasks it had.
 * @start: The first cycle of those tasks.
 * @end: The cycle after their last.
 * @counters: The compute and memory counters; the others are left alone.
 */
struct npu_layer_cost {
	uint64_t nr_shares;
	uint64_t start;
	uint64_t end;
	struct npu_counters counters;
};

/* What a cycle was spent on. Each entry is X(name, NAME, description). */
#define NPU_CAUSES(X)                                                                \
	X(useful, USEFUL, "MACs, at the array's full rate")                          \
	X(array_fill, ARRAY_FILL, "the wavefront crossing the array")                \
	X(idle_rows, IDLE_ROWS, "lanes of the array with no pixel")                  \
	X(idle_columns, IDLE_COLUMNS, "lanes of the array with no channel")          \
	X(vector, VECTOR, "the vector engine")                                       \
	X(wait_weights, WAIT_WEIGHTS, "waiting for weights to come from DRAM")       \
	X(wait_activations, WAIT_ACTIVATIONS, "waiting for activations to be moved") \
	X(other, OTHER, "what the stored profile cannot tell")

#define NPU_CAUSE_ENUMERATOR(name, NAME, description) NPU_CAUSE_##NAME,

enum npu_cause {
	NPU_CAUSES(NPU_CAUSE_ENUMERATOR) NPU_NR_CAUSES
};

/* Some busy_cycles, split exactly by &enum npu_cause. This never grows. */
struct npu_causes {
	uint64_t v[8];
};

/* NULL for a number that is no cause. */
NPU_API const char *npu_cause_name(enum npu_cause cause);
NPU_API const char *npu_cause_description(enum npu_cause cause);

/*
 * A layer map is a copy of a model's layer table and task-to-layer map, indexed for attribution.
 * @record has passed npu_record_check(); NULL gives a map in which everything is Unknown.
 */
NPU_API int npu_layer_map_from_record(const struct drm_npu_model_record *record,
				      struct npu_layer_map **map);
NPU_API int npu_layer_map_from_model(const struct npu_model *model, struct npu_layer_map **map);
NPU_API void npu_layer_map_free(struct npu_layer_map *map);

/* Rows ascend by ID, but for the last, which is always Unknown. NULL past the end. */
NPU_API uint32_t npu_layer_map_nr_rows(const struct npu_layer_map *map);
NPU_API const struct npu_layer *npu_layer_map_row(const struct npu_layer_map *map, uint32_t row);

/* The shares in the task at @index of the program, main layer first. Returns how many: 1 or more. */
NPU_API uint32_t npu_layer_map_shares(const struct npu_layer_map *map, uint32_t index,
				      const struct npu_layer_share **shares);

/*
 * Add the cost of @count task records, @stride bytes apart, to @costs, which has an entry for each
 * row. The rule is that of npu_share.h, so the rows gain exactly the tasks' sum. Allocates nothing.
 */
NPU_API void npu_layer_map_attribute(const struct npu_layer_map *map,
				     const struct npu_task_record *tasks, size_t count,
				     size_t stride, struct npu_layer_cost *costs);

/* Cycles as time at a device's clock; NPU_TIME_ABSENT for a device that has no target. */
NPU_API uint64_t npu_cycles_ns(uint64_t cycles, const struct npu_target *target);

/* NPU_TIME_MODELLED and NPU_TIME_EMULATION for a sum of requests of one device. */
NPU_API uint64_t npu_modelled_ns(const struct npu_counters *counters, uint64_t counter_mask,
				 const struct npu_target *target);
NPU_API uint64_t npu_emulation_ns(const struct npu_counters *counters, uint64_t counter_mask,
				  const struct npu_target *target);

/* Whether @target is nowhere larger or faster than @other, yet differs, and takes no longer. */
NPU_API bool npu_target_beats(const struct npu_target *target, uint64_t cycles,
			      const struct npu_target *other, uint64_t other_cycles);

/* The part of the array's peak that @counters used while it ran; NaN if it did not run. */
NPU_API double npu_mac_utilization(const struct npu_counters *counters,
				   const struct npu_target *target);

/* "memory" if the DMA engine ran longer than the other two, else "compute"; NULL if none ran. */
NPU_API const char *npu_bound_name(const struct npu_counters *counters);

/*
 * Get the profile of any visible request of any device; @device may be NULL. Errors: -EINPROGRESS,
 * still running; -ESTALE, aged out; -ENOENT, never existed; -EACCES, not the caller's to see.
 */
NPU_API int npu_profile_lookup(struct npu_device *device, uint64_t id,
			       struct npu_profile **profile);

/* npu_profile_lookup() for a request's latest submission. */
NPU_API int npu_request_profile(struct npu_request *request, struct npu_profile **profile);

/*
 * The profile that an idle device of @target would give for @model; NULL stands for the model's own
 * target. The request has no ID, process or time of day. -ENOEXEC: the model does not fit.
 */
NPU_API int npu_profile_estimate(const struct npu_model *model, const struct npu_target *target,
				 struct npu_profile **profile);
NPU_API void npu_profile_free(struct npu_profile *profile);

/* The request level: who, what, when, the counters and the footprint. */
NPU_API const struct drm_npu_request_record *npu_profile_record(const struct npu_profile *profile);

/* 0, or -ENODATA if the request was recorded without tasks, and so has neither level below. */
NPU_API int npu_profile_check_tasks(const struct npu_profile *profile);

/* The task level, in execution order. NULL past the end. */
NPU_API uint32_t npu_profile_nr_tasks(const struct npu_profile *profile);
NPU_API const struct npu_task_record *npu_profile_task(const struct npu_profile *profile,
						       uint32_t order);

/* The layer level: a cost and a status for each row of the map. */
NPU_API const struct npu_layer_map *npu_profile_layers(const struct npu_profile *profile);
NPU_API const struct npu_layer_cost *npu_profile_layer_cost(const struct npu_profile *profile,
							    uint32_t row);
NPU_API enum npu_layer_status npu_profile_layer_status(const struct npu_profile *profile,
						       uint32_t row);

/* The causes of the request, which are the sum of its rows'. NULL if its device has no tasks. */
NPU_API const struct npu_causes *npu_profile_causes(const struct npu_profile *profile);
NPU_API const struct npu_causes *npu_profile_layer_causes(const struct npu_profile *profile,
							  uint32_t row);

/*
 * Take the layers from @model, which is not needed after the call. -EXDEV: the request ran another
 * program.
 */
NPU_API int npu_profile_bind(struct npu_profile *profile, const struct npu_model *model);

/* The raw profile: the device's records behind a versioned header. Free @data with free(). */
NPU_API int npu_profile_encode(const struct npu_profile *profile, void **data, size_t *size);
NPU_API int npu_profile_save(const struct npu_profile *profile, const char *path);

/* The version of the raw profile that it was decoded from, else the one that it encodes to. */
NPU_API uint32_t npu_profile_raw_version(const struct npu_profile *profile);

/* Read a raw profile's file. All of it is Unknown until npu_profile_bind(). Errors as for decoding. */
NPU_API int npu_profile_open(const char *path, struct npu_profile **profile);

/* A decoder reads raw profiles of one model, which must stay open. NULL leaves all Unknown. */
NPU_API int npu_decoder_create(const struct npu_model *model, struct npu_decoder **decoder);
NPU_API void npu_decoder_destroy(struct npu_decoder *decoder);

/* Versions are major << 16 | minor. A decoder reads every minor version of its major one. */
NPU_API uint32_t npu_decoder_version(void);
NPU_API int npu_raw_version(const void *data, size_t size, uint32_t *version);

/*
 * Errors: -ENOEXEC, not a raw profile; -EOPNOTSUPP, another major version; -EMSGSIZE, truncated;
 * -EBADMSG, damaged; -EXDEV, of another model.
 */
NPU_API int npu_decoder_decode(const struct npu_decoder *decoder, const void *data, size_t size,
			       struct npu_profile **profile);

#ifdef __cplusplus
}
#endif

#endif /* LIBNPU_PROFILE_H */
