// SPDX-License-Identifier: MIT
/*
 * Feeds a scan to the analyses that make up a summary. A second pass counts what depends on the
 * first: who held the device during its span, and while the slowest requests waited.
 */
#include "models.h"
#include "slowest.h"
#include "tally.h"

#define LAYER_VIEWS (NPU_VIEW_BIT(NPU_VIEW_LAYER) | NPU_VIEW_BIT(NPU_VIEW_OP))

struct npu_summary {
	struct npu_scan *scan;
	struct npu_summary_opts opts;
	struct tally tallies[NPU_NR_VIEWS];
	struct model_sums models;
	struct activity activity;
	struct slowest slowest;
};

static bool has_view(const struct npu_summary *summary, unsigned int view)
{
	return view < NPU_NR_VIEWS && (summary->opts.views & NPU_VIEW_BIT(view));
}

/* The slowest requests need the devices' totals, which the activity keeps. */
static bool reads_twice(const struct npu_summary *summary)
{
	return summary->opts.activity || summary->opts.slowest;
}

static void reset(void *context)
{
	struct npu_summary *summary = context;
	const struct npu_scan *scan = summary->scan;

	for (int view = 0; view < NPU_NR_VIEWS; view++) {
		bool in_cycles = scan->default_metric && (NPU_VIEW_BIT(view) & LAYER_VIEWS);

		npu_tally_free(&summary->tallies[view]);
		summary->tallies[view] = (struct tally){
			.view = view,
			.metric = in_cycles ? NPU_COUNTER_BUSY_CYCLES : scan->metric,
			.top = summary->opts.top,
			.in_order = summary->opts.in_order,
		};
	}
	npu_model_sums_free(&summary->models);
	npu_activity_free(&summary->activity);
	npu_slowest_free(&summary->slowest);
}

static int add(void *context)
{
	struct npu_summary *summary = context;
	const struct npu_scan *scan = summary->scan;
	int err = reads_twice(summary) ? npu_activity_add(&summary->activity, scan) : 0;

	if (!scan->chosen)
		return err;
	for (int view = 0; !err && view < NPU_NR_VIEWS; view++) {
		if (has_view(summary, view))
			err = npu_tally_add(&summary->tallies[view], scan);
	}
	if (err || !scan->event->request)
		return err;
	if (summary->opts.models)
		err = npu_model_sums_add(&summary->models, scan);
	return err ?: npu_slowest_add(&summary->slowest, scan);
}

static int add_again(void *context)
{
	struct npu_summary *summary = context;
	int err;

	if (!summary->scan->event->request)
		return 0;
	err = npu_activity_add_again(&summary->activity, summary->scan);
	return err ?: npu_slowest_blame(&summary->slowest, summary->scan);
}

static int gather(struct npu_summary *summary)
{
	struct npu_scan *scan = summary->scan;
	int err = npu_scan_read(scan, add, reset, summary);

	if (err)
		return err;
	for (int view = 0; view < NPU_NR_VIEWS; view++)
		npu_tally_finish(&summary->tallies[view], scan);
	if (!reads_twice(summary))
		return 0;

	err = npu_activity_settle(&summary->activity, scan, summary->opts.nr_loads);
	err = err ?: npu_scan_read(scan, add_again, NULL, summary);
	if (err)
		return err;
	npu_activity_finish(&summary->activity);
	npu_slowest_finish(&summary->slowest, &summary->activity);
	return 0;
}

static int check_opts(const struct npu_scan *scan, const struct npu_summary_opts *opts)
{
	if (opts->views >> NPU_NR_VIEWS)
		return npu_fail(-EINVAL, "a view is newer than libnpu %s", npu_version());
	if ((opts->views & LAYER_VIEWS) && !scan->default_metric && !is_layer_metric(scan->metric))
		return npu_fail(
			-EINVAL,
			"layers have no %s; choose a compute or memory counter, such as busy_cycles",
			scan->info.metric);
	if (opts->slowest > NPU_MAX_SLOWEST)
		return npu_fail(-EINVAL, "a summary explains %d slow requests at most",
				NPU_MAX_SLOWEST);
	return 0;
}

int npu_summary_create(struct npu_scan *scan, const struct npu_summary_opts *their_opts,
		       struct npu_summary **result)
{
	struct npu_summary *summary;
	struct npu_summary_opts opts;
	int err = npu_opts_copy(&opts, sizeof(opts), their_opts) ?: check_opts(scan, &opts);

	*result = NULL;
	if (err)
		return err;
	summary = calloc(1, sizeof(*summary));
	if (!summary)
		return npu_fail_nomem();
	summary->scan = scan;
	summary->opts = opts;
	summary->opts.views = opts.views ?: NPU_VIEW_BIT(NPU_VIEW_MODEL);
	summary->slowest.limit = opts.slowest;
	reset(summary);

	err = gather(summary);
	if (err)
		npu_summary_free(summary);
	else
		*result = summary;
	return err;
}

void npu_summary_free(struct npu_summary *summary)
{
	if (!summary)
		return;
	for (int view = 0; view < NPU_NR_VIEWS; view++)
		npu_tally_free(&summary->tallies[view]);
	npu_model_sums_free(&summary->models);
	npu_activity_free(&summary->activity);
	npu_slowest_free(&summary->slowest);
	free(summary);
}

const struct npu_table *npu_summary_table(const struct npu_summary *summary,
					  enum npu_table_view view)
{
	return has_view(summary, view) ? &summary->tallies[view].api : NULL;
}

const struct npu_row *npu_summary_row(const struct npu_summary *summary, enum npu_table_view view,
				      size_t place)
{
	return has_view(summary, view) ? npu_tally_row(&summary->tallies[view], place) : NULL;
}

const struct npu_activity *npu_summary_activity(const struct npu_summary *summary, size_t place)
{
	const struct npu_scan_device *device = npu_scan_device(summary->scan, place);

	return device && summary->opts.activity ? npu_activity_of(&summary->activity, device) :
						  NULL;
}

const struct npu_slow_request *npu_summary_slowest(const struct npu_summary *summary, size_t place)
{
	return npu_slowest_at(&summary->slowest, place);
}

const struct npu_model_sum *npu_summary_model(const struct npu_summary *summary, size_t place)
{
	const struct model_sum *model = index_at(&summary->models.models, place);

	return model ? &model->api : NULL;
}
