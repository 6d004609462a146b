/* SPDX-License-Identifier: MIT */
/*
 * Summarising and comparing captures, as npu report, export and diff do. Nothing here needs a
 * device, and an object is for one thread at a time.
 *
 * A scan chooses what counts in a capture. A summary, a diff or a walk of the stacks reads scans
 * from their start, and the scans must stay open for as long as the result is used.
 *
 * Results belong to the object that gave them, and may grow at their end. A function that takes a
 * @place gives NULL past the last one. A real number that is not known is NaN.
 */
#ifndef LIBNPU_ANALYSIS_H
#define LIBNPU_ANALYSIS_H

#include <npu/capture.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NPU_MAX_SLOWEST 1000

struct npu_diff;
struct npu_scan;
struct npu_summary;

/* Scans */

/**
 * struct npu_scan_opts - What counts in a capture. By default, everything.
 * @size: sizeof(struct npu_scan_opts).
 * @metric: What a request costs: a counter's name, "modelled_ns", "peak_sram_bytes", or "latency_ns"
 *	for the time from its submission to its end. By default busy_cycles, or busy_ns where a device counts no cycles.
 * @model: Only requests of the model with this name.
 * @pid: Only this process.
 * @one_device: Only requests on the device whose index is @device.
 * @device: See @one_device.
 * @start_ns: Only what began this long or longer after the recording did.
 * @end_ns: Only what began less than this long after the recording did.
 * @skip: Drop each process's first so many requests of each model, and as many of each range.
 * @progress: Called now and then with the number of the pass, from 1, and the part of it done.
 * @context: For @progress.
 * @cgroup: Only this cgroup and those below it, named as for npu_cgroup_path(). Annotations have no
 *	path, so those count whose cgroup has a request in the capture.
 * @range: Only what happened in a range of this name or path, or in one inside it.
 */
struct npu_scan_opts {
	size_t size;
	const char *metric;
	const char *model;
	uint32_t pid;
	bool one_device;
	uint32_t device;
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t skip;
	void (*progress)(void *context, unsigned int pass, double done);
	void *context;
	const char *cgroup;
	const char *range;
	size_t : 0;
};

/**
 * struct npu_scan_info - What a scan chose. It is final once the scan has reached the end.
 * @capture: The capture as a whole.
 * @metric: The name of the metric in use.
 * @unit: The unit of @metric.
 * @counter_mask: The counters that any chosen request has; see npu_has_counter().
 * @total: The sum over the chosen requests.
 * @without_metric: Chosen requests whose device lacks the metric that was asked for.
 * @without_layers: Chosen requests whose driver reports no layers or tasks.
 * @without_tasks: Chosen requests that had tasks but were recorded without, and count as Unknown.
 * @first_ns: When the first chosen event began, on CLOCK_MONOTONIC; 0 if there is none.
 * @last_ns: When the last chosen event ended.
 * @elapsed_ns: The length of the chosen part of the recording.
 * @ops_while_busy: Operations, two to a MAC, for each second that the requests ran.
 * @dram_while_busy: Bytes to and from DRAM for each second that the requests ran.
 * @dram_over_elapsed: Bytes to and from DRAM for each second of @elapsed_ns.
 * @causes: Those of the chosen requests whose driver reports tasks.
 *
 * "While busy" goes by modelled time where a device has it, and by observed time elsewhere.
 */
struct npu_scan_info {
	const struct npu_capture_info *capture;
	const char *metric;
	const char *unit;
	uint64_t counter_mask;
	struct npu_counters total;
	uint64_t without_metric;
	uint64_t without_layers;
	uint64_t without_tasks;
	uint64_t first_ns;
	uint64_t last_ns;
	uint64_t elapsed_ns;
	double ops_while_busy;
	double dram_while_busy;
	double dram_over_elapsed;
	struct npu_causes causes;
};

/**
 * struct npu_scan_device - A device, and the chosen requests that it ran.
 * @index: Its number in records.
 * @time_kind: What its busy_ns measures, if @driver is known.
 * @name: Such as "accel0" or "renderD128".
 * @driver: NULL if the capture does not say.
 * @target: Its properties; see npu_has_target().
 * @counter_mask: The counters that it has.
 * @counters: The sum over the requests, as npu_modelled_ns() and npu_emulation_ns() take it.
 */
struct npu_scan_device {
	uint32_t index;
	enum drm_npu_time_kind time_kind;
	const char *name;
	const char *driver;
	struct npu_target target;
	uint64_t counter_mask;
	struct npu_counters counters;
};

/**
 * struct npu_scan_request - What a scan works out for a request, beyond its record.
 * @device: Where it ran.
 * @model: Its model's name. The jobs of a driver that has no models count as one, "[DRIVER]".
 * @has_model: It has a model of its own.
 * @estimated: It was preempted more often than its record could list. The later of @runs then add
 *	up to the true time, and are placed where no other recorded request ran.
 * @nr_runs: Entries of @runs.
 * @runs: When it held the device, or on a device with occupancy time, when it was in flight.
 */
struct npu_scan_request {
	const struct npu_scan_device *device;
	const char *model;
	bool has_model;
	bool estimated;
	uint32_t nr_runs;
	const struct drm_npu_run *runs;
};

/* Errors: -EINVAL, an unknown metric; and those of npu_capture_open(). */
NPU_API int npu_scan_open(const char *path, const struct npu_scan_opts *opts,
			  struct npu_scan **scan);

/* Scan the one request of npu_profile_estimate(), whose errors this has too. */
NPU_API int npu_scan_estimate(const struct npu_model *model, const struct npu_target *target,
			      const struct npu_scan_opts *opts, struct npu_scan **scan);
NPU_API void npu_scan_close(struct npu_scan *scan);
NPU_API const struct npu_scan_info *npu_scan_info(const struct npu_scan *scan);

/* The devices that ran chosen requests, by ascending index, once the scan has reached the end. */
NPU_API const struct npu_scan_device *npu_scan_device(const struct npu_scan *scan, size_t place);

/* Get the next chosen event, as npu_capture_next() does. */
NPU_API int npu_scan_next(struct npu_scan *scan, const struct npu_capture_event **event);
NPU_API void npu_scan_rewind(struct npu_scan *scan);

/* More about the request that npu_scan_next() has just given. It lasts as long as that event. */
NPU_API const struct npu_scan_request *npu_scan_request(const struct npu_scan *scan);

/* Summaries */

/* What a table has a row for. */
enum npu_table_view {
	NPU_VIEW_PROCESS,
	NPU_VIEW_CGROUP,
	NPU_VIEW_DEVICE,
	NPU_VIEW_MODEL, /* a model is a name together with a program */
	NPU_VIEW_REQUEST,
	NPU_VIEW_LAYER,
	NPU_VIEW_OP,
	NPU_VIEW_STEP,
	NPU_VIEW_RANGE,
	NPU_VIEW_USER,
	NPU_NR_VIEWS
};

#define NPU_VIEW_BIT(view) (1U << (view))

/**
 * struct npu_summary_opts - What a summary holds. By default, the table by model alone.
 * @size: sizeof(struct npu_summary_opts).
 * @views: NPU_VIEW_BIT() of each table.
 * @in_order: Sort rows by ID or name, and not by cost.
 * @models: Include npu_summary_model().
 * @activity: Include npu_summary_activity(), for which the capture is read twice.
 * @nr_loads: With @activity, give each device's load in this many equal steps of time.
 * @top: Keep this many rows of each table; 0 for all.
 * @slowest: Explain this many requests of the highest latency, NPU_MAX_SLOWEST at most.
 */
struct npu_summary_opts {
	size_t size;
	uint32_t views;
	bool in_order;
	bool models;
	bool activity;
	uint32_t nr_loads;
	size_t top;
	size_t slowest;
	size_t : 0;
};

/**
 * struct npu_table - A view as a whole.
 * @metric: What its costs measure. Layers have no time, so theirs is busy_cycles by default.
 * @unit: The unit of @metric.
 * @nr_rows: The rows that it has.
 * @nr_dropped: The rows that missed the top.
 * @several_models: Its rows are layers of more than one model.
 */
struct npu_table {
	const char *metric;
	const char *unit;
	size_t nr_rows;
	uint64_t nr_dropped;
	bool several_models;
};

/* Some values in brief. This never grows. Percentiles are values that occurred, under 0.8% high. */
struct npu_statistics {
	uint64_t count;
	uint64_t total;
	uint64_t mean;
	uint64_t p50;
	uint64_t p99;
	uint64_t max;
};

/**
 * struct npu_row - A row of a table.
 * @name: The process's, model's, layer's and so on.
 * @label: A layer's short name; otherwise @name.
 * @id: The ID of a request, a layer or a user.
 * @op: A layer's operator.
 * @status: The name of a request's or a layer's status.
 * @pid: The process of the row's first event.
 * @comm: The command name of that process.
 * @model: The model of the row's first request; NULL if it has none.
 * @hash: The hash of that model's program.
 * @latency_ns: The latency of the row's first request.
 * @count: Requests, or runs of a layer.
 * @has_cost: The row's devices have the table's metric. If not, @cost is empty.
 * @cost: The metric, of each request or run that has it.
 * @wall: The length of each range or step, in nanoseconds.
 * @share: The row's part of the cost of all rows, dropped ones included.
 * @cumulative_share: The part of this row and those before it.
 * @mac_utilization: The part of the MAC array's peak that was used while it ran.
 * @bound: As npu_bound_name() gives it.
 * @counter_mask: The counters that any of its requests has.
 * @counters: Their sums.
 * @causes: Those of the requests whose driver reports tasks.
 */
struct npu_row {
	const char *name;
	const char *label;
	int64_t id;
	const char *op;
	const char *status;
	uint32_t pid;
	const char *comm;
	const char *model;
	uint64_t hash;
	uint64_t latency_ns;
	uint64_t count;
	bool has_cost;
	struct npu_statistics cost;
	struct npu_statistics wall;
	double share;
	double cumulative_share;
	double mac_utilization;
	const char *bound;
	uint64_t counter_mask;
	struct npu_counters counters;
	struct npu_causes causes;
};

/* An engine's work in the chosen requests. This never grows. */
struct npu_engine_activity {
	uint64_t cycles;
	uint64_t modelled_ns;		      /* may be NPU_TIME_ABSENT */
	double share;			      /* of the busy cycles */
	uint64_t with_cycles[NPU_NR_ENGINES]; /* in which each other engine ran too */
};

/**
 * struct npu_activity - How a device spent the span from its first chosen request to its last.
 * @device: The device, whose counters have the chosen requests' busy_ns.
 * @span_ns: The length of the span.
 * @has_totals: The capture has the device's own totals. If not, work that was not recorded is
 *	missing from @others_ns and @utilization, and counts in @idle_ns.
 * @others_ns: The time that other requests held the device, whether they were recorded or not.
 * @idle_ns: The time that none did.
 * @share: The part of the span for which the chosen requests held it.
 * @utilization: The part of the span for which any request held it.
 * @gaps: The pauses between chosen requests, in nanoseconds.
 * @has_engines: The device counts each engine's cycles, so @engines is filled in.
 * @has_overlaps: Some requests were recorded with tasks, so each engine's with_cycles is too.
 * @engines: By &enum npu_engine.
 * @load_step_ns: The length of a step of the loads, which begin at the scan's first_ns.
 * @load: The part of each step for which the chosen requests held the device; NULL if not wanted.
 * @others_load: The part of each step for which others did. The two add up to 1 at most.
 */
struct npu_activity {
	const struct npu_scan_device *device;
	uint64_t span_ns;
	bool has_totals;
	uint64_t others_ns;
	uint64_t idle_ns;
	double share;
	double utilization;
	struct npu_statistics gaps;
	bool has_engines;
	bool has_overlaps;
	struct npu_engine_activity engines[NPU_NR_ENGINES];
	uint64_t load_step_ns;
	const double *load;
	const double *others_load;
};

/**
 * struct npu_slow_request - One of the requests with the highest latency.
 * @record: Its record, with empty spans.
 * @model: Its model's name; NULL if it has none.
 * @latency_ns: The time from its submission to its end.
 * @has_totals: The capture has its device's totals, and so the next figure.
 * @unrecorded_ns: The most of its wait for which work that was not recorded can have held the device.
 */
struct npu_slow_request {
	const struct drm_npu_request_record *record;
	const char *model;
	uint64_t latency_ns;
	bool has_totals;
	uint64_t unrecorded_ns;
};

/**
 * struct npu_blocker - Recorded requests, chosen or not, that held the device as a slow one waited.
 * @pid: Their process.
 * @comm: Its command name.
 * @model: Their model's name; NULL if they have none.
 * @requests: How many they were.
 * @last_id: The ID of the last.
 * @busy_ns: How long they held the device during the wait.
 */
struct npu_blocker {
	uint32_t pid;
	const char *comm;
	const char *model;
	uint64_t requests;
	uint64_t last_id;
	uint64_t busy_ns;
};

/**
 * struct npu_model_sum - What a model's successful requests cost.
 * @name: As in &struct npu_scan_request.
 * @has_model: It is a model, and not the jobs of a driver that has none.
 * @hash: The hash of its program.
 * @target: The properties of the device that ran its first request.
 * @counter_mask: The counters that all its requests have.
 * @counters: Their sums.
 * @nr_failed: Its requests that did not succeed, and are in no sum.
 * @nr_with_layers: The requests that were recorded with tasks, and so are in its layers' sums.
 */
struct npu_model_sum {
	const char *name;
	bool has_model;
	uint64_t hash;
	struct npu_target target;
	uint64_t counter_mask;
	struct npu_counters counters;
	uint64_t nr_failed;
	uint64_t nr_with_layers;
};

/* A layer of such a model, with the sums of its compute and memory counters. */
struct npu_layer_sum {
	const struct npu_layer *layer;
	struct npu_counters counters;
	struct npu_causes causes;
};

/* -EINVAL: a view by layer or op, and a metric that layers do not have. */
NPU_API int npu_summary_create(struct npu_scan *scan, const struct npu_summary_opts *opts,
			       struct npu_summary **summary);
NPU_API void npu_summary_free(struct npu_summary *summary);

/* NULL for a view that was not asked for. */
NPU_API const struct npu_table *npu_summary_table(const struct npu_summary *summary,
						  enum npu_table_view view);
NPU_API const struct npu_row *npu_summary_row(const struct npu_summary *summary,
					      enum npu_table_view view, size_t place);

/* In the order of npu_scan_device(). */
NPU_API const struct npu_activity *npu_summary_activity(const struct npu_summary *summary,
							size_t place);

/* The slowest request comes first, and so does the blocker that held the device longest. */
NPU_API const struct npu_slow_request *npu_summary_slowest(const struct npu_summary *summary,
							   size_t place);
NPU_API const struct npu_blocker *npu_slow_request_blocker(const struct npu_slow_request *request,
							   size_t place);

/* Models stand as they first appeared, and layers as in a layer map. */
NPU_API const struct npu_model_sum *npu_summary_model(const struct npu_summary *summary,
						      size_t place);
NPU_API const struct npu_layer_sum *npu_model_sum_layer(const struct npu_model_sum *model,
							size_t place);

/* Advice */

#define NPU_MAX_LOSSES	    3
#define NPU_MAX_LOSS_LAYERS 3
#define NPU_MAX_CURES	    2

/**
 * struct npu_loss - A cause, other than useful work, that takes much of a request. This never grows.
 * @cause: The cause.
 * @cycles: The cycles at stake.
 * @share: Their part of the request.
 * @nr_layers: How many layers have some.
 * @rows: Those with the most, as far as there are any; most first.
 * @rows_cycles: The part of @cycles that is theirs.
 * @text: Why it is so in those layers, in a sentence or two.
 */
struct npu_loss {
	enum npu_cause cause;
	uint64_t cycles;
	double share;
	uint32_t nr_layers;
	uint32_t rows[NPU_MAX_LOSS_LAYERS];
	uint64_t rows_cycles;
	char text[320];
};

/**
 * struct npu_cure - A larger target on which a request is faster. This never grows.
 * @setting: What differs, for npu_target_parse().
 * @cycles: The busy_cycles that are estimated there.
 * @saved_cycles: How many fewer those are.
 * @saved_share: Their part of the request.
 */
struct npu_cure {
	char setting[48];
	uint64_t cycles;
	uint64_t saved_cycles;
	double saved_share;
};

/* Get the largest losses of a profile, largest first, and return how many there are. */
NPU_API int npu_profile_losses(const struct npu_profile *profile,
			       struct npu_loss losses[NPU_MAX_LOSSES]);

/*
 * If the request waits much for DMA, estimate its model with more SRAM and with more bandwidth, and
 * return how many of those help. @path and @opts are as for npu_model_open(), but for the target.
 */
NPU_API int npu_profile_cures(const struct npu_profile *profile, const char *path,
			      const struct npu_compile_opts *opts,
			      struct npu_cure cures[NPU_MAX_CURES]);

/* Stacks */

enum npu_frame_kind {
	NPU_FRAME_ROOT,
	NPU_FRAME_PROCESS,
	NPU_FRAME_RANGE,
	NPU_FRAME_MODEL,
	NPU_FRAME_LAYER,
};

/* The root, a process, its ranges, a model and a layer. */
#define NPU_MAX_FRAMES (NPU_CAPTURE_MAX_DEPTH + 4)

/**
 * struct npu_frame - A node in the tree of a capture's cost.
 * @kind: What it stands for.
 * @depth: The number of frames between it and the root, plus one; 0 for the root.
 * @max_depth: The greatest depth in the tree.
 * @name: Its name, which may hold any bytes.
 * @position: Its place among its parent's children.
 * @offset: Where it starts in a flame graph: the cost of everything to its left.
 * @total: Its cost, in the scan's metric.
 * @self: The part of @total that belongs to none of its children.
 */
struct npu_frame {
	enum npu_frame_kind kind;
	unsigned int depth;
	unsigned int max_depth;
	const char *name;
	size_t position;
	uint64_t offset;
	uint64_t total;
	uint64_t self;
};

/*
 * Read all of @scan, and then call @visit for each frame, parents before their children. A frame
 * lasts for its call. Layers are left out unless @with_layers is set and they have the metric.
 */
NPU_API int npu_scan_stacks(struct npu_scan *scan, bool with_layers,
			    void (*visit)(void *context, const struct npu_frame *frame),
			    void *context);

/* Diffs */

/**
 * struct npu_diff_opts - The gate of a diff. By default there is none, and every row passes.
 * @size: sizeof(struct npu_diff_opts).
 * @gate: Give verdicts.
 * @total_only: Apply @threshold to each model's total, and not to its layers.
 * @threshold: The percentage by which a cost may grow.
 * @floor: Let a layer's growth pass if it is under this percentage of its model. The default is
 *	0.1, and a negative number lets none pass.
 * @removed: Names of models that are gone on purpose, up to a NULL.
 */
struct npu_diff_opts {
	size_t size;
	bool gate;
	bool total_only;
	double threshold;
	double floor;
	const char *const *removed;
	size_t : 0;
};

enum npu_verdict {
	NPU_VERDICT_PASSED,
	NPU_VERDICT_REGRESSED, /* the cost grew by more than the threshold */
	NPU_VERDICT_FAILED,    /* none of the model's requests succeeded afterwards */
	NPU_VERDICT_MISSING,   /* the model, or its metric, is gone */
};

/**
 * struct npu_diff_row - The mean cost of a successful request, or of some layers in one.
 * @model: The model's name.
 * @name: The layer's name, or "(total)".
 * @label: The short form of @name.
 * @ids: The layers' IDs, such as "4" or "4+5"; "" for a total.
 * @op: Their operators, joined in the same way.
 * @metric: What is compared. By default that is busy_cycles if both sides have it, else busy_ns.
 * @before: The cost in the first capture.
 * @after: The cost in the second.
 * @change: The growth, as a part of @before.
 * @note: What else differs, in a few words; may be "".
 * @verdict: What the gate makes of it.
 */
struct npu_diff_row {
	const char *model;
	const char *name;
	const char *label;
	const char *ids;
	const char *op;
	const char *metric;
	double before;
	double after;
	double change;
	const char *note;
	enum npu_verdict verdict;
};

/**
 * struct npu_diff_info - A diff as a whole.
 * @metric: The metric of the rows; busy_cycles if only some fell back to busy_ns.
 * @mixed_metrics: Only some rows fell back.
 * @nr_compared: Models that have a cost on both sides.
 * @nr_missing: Models that are gone, or whose metric is, and were not removed on purpose.
 * @nr_failed: Models none of whose requests succeeded afterwards.
 * @nr_refused: Rows whose verdict is not NPU_VERDICT_PASSED.
 */
struct npu_diff_info {
	const char *metric;
	bool mixed_metrics;
	size_t nr_compared;
	size_t nr_missing;
	size_t nr_failed;
	size_t nr_refused;
};

/*
 * Errors: -EINVAL, the scans ask for different metrics or for latency_ns; -ENODATA, one of them has
 * no successful request.
 */
NPU_API int npu_diff_create(struct npu_scan *before, struct npu_scan *after,
			    const struct npu_diff_opts *opts, struct npu_diff **diff);
NPU_API void npu_diff_free(struct npu_diff *diff);
NPU_API const struct npu_diff_info *npu_diff_info(const struct npu_diff *diff);

/* Each model's layers come before its total. */
NPU_API const struct npu_diff_row *npu_diff_row(const struct npu_diff *diff, size_t place);

/* The verdict: 0; -ERANGE if the gate refused a row; -ENODATA if nothing could be compared. */
NPU_API int npu_diff_check(const struct npu_diff *diff);

#ifdef __cplusplus
}
#endif

#endif /* LIBNPU_ANALYSIS_H */
