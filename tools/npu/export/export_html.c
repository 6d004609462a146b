// SPDX-License-Identifier: MIT
/* The HTML report: the page, its style and its script around the capture's data in JSON. */
#include <math.h>
#include <string.h>

#include "export.h"
#include "summary.h"

#define TABLE_ROWS 200
#define NR_SLOWEST 10
#define NR_LOADS   1000

/* They are rounded down, so that two never add up to more than they did. */
static void put_percentages(const double *parts, struct printer *printer)
{
	json_begin_array(printer, NULL);
	for (size_t i = 0; i < NR_LOADS; i++)
		json_put_double(printer, NULL, floor(1000 * parts[i] + 1e-6) / 10);
	json_end_array(printer);
}

static void put_loads(const struct npu_scan_info *info, const struct npu_summary *summary,
		      struct printer *printer)
{
	const struct npu_activity *activity = npu_summary_activity(summary, 0);

	json_put_i64(printer, "first_ns",
		     info->last_ns ? (int64_t)(info->first_ns - info->capture->start_ns) : 0);
	json_put_u64(printer, "span_ns",
		     activity ? activity->load_step_ns * NR_LOADS :
				info->last_ns - info->first_ns + NR_LOADS);
	json_begin_array(printer, "loads");
	for (size_t i = 0; (activity = npu_summary_activity(summary, i)); i++)
		put_percentages(activity->load, printer);
	json_end_array(printer);
	json_begin_array(printer, "others_loads");
	for (size_t i = 0; (activity = npu_summary_activity(summary, i)); i++)
		put_percentages(activity->others_load, printer);
	json_end_array(printer);
}

static void put_layer(const struct npu_layer_sum *sum, struct printer *printer)
{
	const struct npu_layer *layer = sum->layer;

	json_begin_object(printer, NULL);
	json_put_i64(printer, "id", layer->id);
	json_put_string(printer, "name", layer->name);
	json_put_string(printer, "label", layer->label);
	json_put_string(printer, "op", layer->op);
	json_put_string(printer, "status", npu_layer_status_name(layer->status));
	json_put_string(printer, "input", layer->input_shapes);
	json_put_string(printer, "output", layer->output_shapes);
	json_put_string(printer, "bound", npu_bound_name(&sum->counters));
	for (int counter = 0; counter < NPU_NR_COUNTERS; counter++) {
		if (NPU_TASK_COUNTER_MASK & NPU_COUNTER_BIT(counter))
			json_put_u64(printer, npu_counter_name(counter), sum->counters.v[counter]);
	}
	json_put_causes(printer, "causes", &sum->causes);
	json_end_object(printer);
}

static void put_model(const struct npu_model_sum *model, struct printer *printer)
{
	const struct npu_layer_sum *layer;

	json_begin_object(printer, NULL);
	json_put_string(printer, "name", model->name);
	json_put_hash(printer, "hash", model->hash);
	json_put_target(printer, "target", &model->target);
	json_put_counters(printer, "total", &model->counters, model->counter_mask);
	json_put_u64(printer, "with_layers", model->nr_with_layers);
	json_begin_array(printer, "layers");
	for (size_t i = 0; (layer = npu_model_sum_layer(model, i)); i++)
		put_layer(layer, printer);
	json_end_array(printer);
	json_end_object(printer);
}

static int put_data(const struct export_job *job, const struct npu_summary *summary)
{
	const struct npu_scan_info *info = npu_scan_info(job->scan);
	struct printer printer = { .out = job->out };
	const struct npu_model_sum *model;
	int err;

	json_begin_object(&printer, NULL);
	json_put_string(&printer, "file", basename(job->path));
	selection_put_summary(job->scan, info->metric, &printer);
	json_put_u64(&printer, "recorded", info->capture->requests);
	json_begin_object(&printer, "cause_descriptions");
	for (int cause = 0; cause < NPU_NR_CAUSES; cause++)
		json_put_string(&printer, npu_cause_name(cause), npu_cause_description(cause));
	json_end_object(&printer);
	for (int view = 0; view < NPU_NR_VIEWS; view++) {
		if (!npu_summary_table(summary, view))
			continue;
		json_begin_object(&printer, view_names[view]);
		json_put_u64(&printer, "more", npu_summary_table(summary, view)->nr_dropped);
		summary_print_rows(summary, view, FORMAT_JSON, &printer);
		json_end_object(&printer);
	}
	json_begin_array(&printer, "models");
	for (size_t i = 0; (model = npu_summary_model(summary, i)); i++) {
		if (model->nr_with_layers)
			put_model(model, &printer);
	}
	json_end_array(&printer);
	summary_print_activity(summary, FORMAT_JSON, &printer);
	summary_put_slowest(summary, info->capture->start_ns, &printer);
	put_loads(info, summary, &printer);
	err = export_timeline(job, &printer);
	json_end_object(&printer);
	return err;
}

/* Copy the page up to @mark, and say where it goes on. */
static const char *copy_to_mark(FILE *out, const char *page, const char *mark)
{
	const char *at = strstr(page, mark);

	fwrite(page, 1, at - page, out);
	return at + strlen(mark);
}

int export_html(const struct export_job *job)
{
	NPU_OPTS(npu_summary_opts, opts,
		 .views = NPU_VIEW_BIT(NPU_VIEW_PROCESS) | NPU_VIEW_BIT(NPU_VIEW_MODEL) |
			  NPU_VIEW_BIT(NPU_VIEW_RANGE),
		 .models = true, .activity = true, .nr_loads = NR_LOADS, .top = TABLE_ROWS,
		 .slowest = NR_SLOWEST);
	struct npu_summary *summary;
	int err = npu_summary_create(job->scan, &opts, &summary);
	FILE *out = job->out;
	const char *rest;

	if (err)
		return err;
	rest = copy_to_mark(out, report_page, "/* style */");
	fputs(report_style, out);
	rest = copy_to_mark(out, rest, "/* data */");
	err = put_data(job, summary);
	rest = copy_to_mark(out, rest, "/* script */");
	fputs(report_script, out);
	fputs(rest, out);
	npu_summary_free(summary);
	return err;
}
