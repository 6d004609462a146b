// SPDX-License-Identifier: MIT
/*
 * summarise CAPTURE [BASELINE]: prints what each model cost, and exits with 1 if that is over 5%
 * more than in the baseline.
 *
 *	cc summarise.c $(pkg-config --cflags --libs libnpu) -o summarise
 */
#include <inttypes.h>
#include <stdio.h>

#include <npu/analysis.h>

static int summarise(struct npu_scan *scan)
{
	struct npu_summary *summary;
	const struct npu_row *row;
	int err = npu_summary_create(scan, NULL, &summary);

	if (err)
		return err;
	for (size_t i = 0; (row = npu_summary_row(summary, NPU_VIEW_MODEL, i)); i++)
		printf("%s: %" PRIu64 " requests of %" PRIu64 " %s\n", row->name, row->count,
		       row->cost.mean, npu_summary_table(summary, NPU_VIEW_MODEL)->unit);
	npu_summary_free(summary);
	return 0;
}

static int compare(struct npu_scan *baseline, struct npu_scan *scan)
{
	NPU_OPTS(npu_diff_opts, opts, .gate = true, .threshold = 5);
	const struct npu_diff_row *row;
	struct npu_diff *diff;
	int err = npu_diff_create(baseline, scan, &opts, &diff);

	if (err)
		return err;
	for (size_t i = 0; (row = npu_diff_row(diff, i)); i++) {
		if (row->verdict != NPU_VERDICT_PASSED)
			printf("%s, %s: from %.0f to %.0f\n", row->model, row->label, row->before,
			       row->after);
	}
	err = npu_diff_check(diff);
	npu_diff_free(diff);
	return err;
}

int main(int argc, char **argv)
{
	struct npu_scan *scan = NULL, *baseline = NULL;
	int err;

	if (argc < 2 || argc > 3) {
		fputs("usage: summarise CAPTURE [BASELINE]\n", stderr);
		return 2;
	}
	err = npu_scan_open(argv[1], NULL, &scan);
	if (!err)
		err = summarise(scan);
	if (!err && argc == 3)
		err = npu_scan_open(argv[2], NULL, &baseline);
	if (!err && baseline)
		err = compare(baseline, scan);
	if (err)
		fprintf(stderr, "summarise: %s\n", npu_last_error());
	npu_scan_close(baseline);
	npu_scan_close(scan);
	return err ? 1 : 0;
}
