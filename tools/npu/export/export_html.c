// SPDX-License-Identifier: MIT
/* The HTML report: the page, its style and its script around the capture's data in JSON. */
#include <string.h>
#include <sys/param.h>

#include "capture_activity.h"
#include "capture_models.h"
#include "capture_slowest.h"
#include "capture_tally.h"
#include "export.h"

#define TABLE_ROWS   200
#define NR_SLOWEST   10
#define LOAD_BUCKETS 1000

static const enum view views[] = { VIEW_PROCESS, VIEW_MODEL, VIEW_RANGE };

struct page {
	struct scan *scan;
	struct tally tallies[ARRAY_SIZE(views)];
	struct model_sums models;
	struct activity activity;
	struct slowest slowest;
	struct index loads;
};

/* How long a device was held in each equal part of the capture. */
struct load {
	struct key key;
	uint64_t busy_ns[LOAD_BUCKETS];
};

static void gather(struct page *page)
{
	const struct npu_capture_event *event;

	for (size_t i = 0; i < ARRAY_SIZE(views); i++)
		page->tallies[i] = (struct tally){ .view = views[i], .top = TABLE_ROWS };
	while ((event = scan_next(page->scan))) {
		for (size_t i = 0; i < ARRAY_SIZE(views); i++)
			tally_add(&page->tallies[i], page->scan, event);
		if (!event->request)
			continue;
		model_sums_add(&page->models, page->scan, event);
		activity_add(&page->activity, event);
		slowest_add(&page->slowest, event);
	}
}

static uint64_t bucket_ns(const struct scan *scan)
{
	return (scan->last_ns - scan->first_ns) / LOAD_BUCKETS + 1;
}

static void add_load(struct page *page, const struct drm_npu_request_record *request)
{
	struct load *load = index_get(&page->loads, (struct key){ request->device }, sizeof(*load),
				      NULL);
	uint64_t first = page->scan->first_ns, width = bucket_ns(page->scan);

	for (uint32_t i = 0; i < request->runs.count; i++) {
		const struct drm_npu_run *run = request_run(request, i);

		for (uint64_t bucket = (run->start_ns - first) / width;
		     bucket < LOAD_BUCKETS && first + bucket * width < run->end_ns; bucket++)
			load->busy_ns[bucket] += overlap(run->start_ns, run->end_ns,
							 first + bucket * width,
							 first + (bucket + 1) * width);
	}
}

/* What can be counted only once the capture's extent and its slowest requests are known. */
static void gather_again(struct page *page)
{
	const struct npu_capture_event *event;
	bool selected;

	scan_rewind(page->scan);
	while ((event = scan_next_any(page->scan, &selected))) {
		if (event->request)
			slowest_blame(&page->slowest, event);
		if (event->request && selected)
			add_load(page, event->request);
	}
}

static void put_loads(struct page *page, struct printer *json)
{
	const struct scan *scan = page->scan;
	const struct load *load;

	json_put_i64(json, "first_ns",
		     scan->last_ns ? (int64_t)(scan->first_ns - scan->info->start_ns) : 0);
	json_put_u64(json, "span_ns", bucket_ns(scan) * LOAD_BUCKETS);
	index_sort(&page->loads, NULL);
	json_begin_array(json, "loads");
	index_for_each(load, &page->loads) {
		json_begin_array(json, NULL);
		for (size_t i = 0; i < LOAD_BUCKETS; i++)
			json_put_u64(json, NULL, 100 * load->busy_ns[i] / bucket_ns(scan));
		json_end_array(json);
	}
	json_end_array(json);
}

static void put_model(const struct model_sum *model, struct printer *json)
{
	json_begin_object(json, NULL);
	json_put_string(json, "name", model->key.text);
	json_put_hash(json, "hash", model->key.major);
	json_put_target(json, "target", &model->target);
	json_put_counters(json, "total", &model->counters, NPU_ALL_COUNTER_MASK);
	json_begin_array(json, "layers");
	for (uint32_t i = 0; i < model->nr_layers; i++) {
		const struct layer_sum *sum = &model->layers[i];

		json_begin_object(json, NULL);
		json_put_i64(json, "id", sum->layer.id);
		json_put_string(json, "name", sum->layer.name);
		json_put_string(json, "op", sum->layer.op);
		json_put_string(json, "status", npu_layer_status_name(sum->layer.status));
		json_put_string(json, "input", sum->layer.input_shapes);
		json_put_string(json, "output", sum->layer.output_shapes);
		json_put_string(json, "bound", npu_bound_name(&sum->counters));
		for (int counter = 0; counter < NPU_NR_TASK_COUNTERS; counter++)
			json_put_u64(json, npu_counter_name(counter), sum->counters.v[counter]);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void put_data(struct scan *scan, FILE *out, enum detail detail)
{
	struct page page = { .scan = scan, .slowest.limit = NR_SLOWEST };
	const char *slash = strrchr(scan->path, '/');
	struct printer json = { .out = out };
	const struct model_sum *model;

	gather(&page);
	gather_again(&page);

	json_begin_object(&json, NULL);
	json_put_string(&json, "file", slash ? slash + 1 : scan->path);
	scan_put_summary(scan, &json);
	for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
		tally_finish(&page.tallies[i]);
		json_begin_object(&json, view_names[views[i]]);
		json_put_u64(&json, "more", page.tallies[i].dropped_rows);
		tally_print(&page.tallies[i], FORMAT_JSON, &json, "rows");
		json_end_object(&json);
		tally_free(&page.tallies[i]);
	}
	json_begin_array(&json, "models");
	index_for_each(model, &page.models.models)
		put_model(model, &json);
	json_end_array(&json);
	activity_print(&page.activity, FORMAT_JSON, &json);
	slowest_print(&page.slowest, scan, FORMAT_JSON, &json);
	put_loads(&page, &json);
	scan_rewind(scan);
	export_timeline(scan, &json, detail);
	json_end_object(&json);

	model_sums_free(&page.models);
	activity_free(&page.activity);
	slowest_free(&page.slowest);
	index_free(&page.loads, NULL);
}

/* Copy the page up to @mark, and say where it goes on. */
static const char *copy_to_mark(FILE *out, const char *page, const char *mark)
{
	const char *at = strstr(page, mark);

	fwrite(page, 1, at - page, out);
	return at + strlen(mark);
}

void export_html(struct scan *scan, FILE *out, enum detail detail)
{
	const char *rest = copy_to_mark(out, report_page, "/* style */");

	fputs(report_style, out);
	rest = copy_to_mark(out, rest, "/* data */");
	put_data(scan, out, detail);
	rest = copy_to_mark(out, rest, "/* script */");
	fputs(report_script, out);
	fputs(rest, out);
}
