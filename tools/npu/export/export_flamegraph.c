// SPDX-License-Identifier: MIT
/* A flame graph in SVG. It is complete as an image; in a browser, its script zooms it. */
#include <string.h>

#include "export.h"
#include "text.h"

#define WIDTH		1200
#define MARGIN		12
#define HEADING_HEIGHT	60
#define ROW_HEIGHT	22
#define CHARACTER_WIDTH 7.3
#define PADDING		4
#define MIN_COLUMNS	5

/* Narrower frames are left out, which bounds the size of the image. */
#define MIN_SHARE 2e-5

static const struct {
	const char *name;
	int hue;
	int saturation;
} kinds[] = {
	[NPU_FRAME_ROOT] = { "all", 220, 10 },	  [NPU_FRAME_PROCESS] = { "process", 215, 70 },
	[NPU_FRAME_RANGE] = { "range", 160, 50 }, [NPU_FRAME_MODEL] = { "model", 265, 65 },
	[NPU_FRAME_LAYER] = { "layer", 28, 90 },
};

struct graph {
	FILE *out;
	const struct npu_scan_info *info;
	double total;
};

/* @escaped has no controls left, but XML also forbids U+FFFE and U+FFFF. */
static void print_xml(FILE *out, const char *escaped)
{
	while (*escaped) {
		uint32_t c = text_next(&escaped);

		if (c < 0x80 && !strchr("<>&\"'", (int)c))
			fputc((int)c, out);
		else
			fprintf(out, "&#%u;", c == 0xfffe || c == 0xffff ? 0xfffd : c);
	}
}

static void print_fitted(FILE *out, const char *text, size_t columns)
{
	char *escaped = text_escape(text);

	text_fit(escaped, columns);
	print_xml(out, escaped);
	free(escaped);
}

static void print_frame(const struct graph *graph, const struct npu_frame *frame)
{
	double start = (double)frame->offset / graph->total;
	double share = (double)frame->total / graph->total;
	double x = MARGIN + start * (WIDTH - 2 * MARGIN), width = share * (WIDTH - 2 * MARGIN);
	int y = HEADING_HEIGHT + (int)(frame->max_depth - frame->depth) * ROW_HEIGHT;
	double columns = (width - 2 * PADDING) / CHARACTER_WIDTH;
	int shade = (int)(frame->position % 3);
	FILE *out = graph->out;

	if (share < MIN_SHARE)
		return;
	fprintf(out,
		"<g class=\"frame\" data-start=\"%.9f\" data-share=\"%.9f\" data-depth=\"%u\" data-name=\"",
		start, share, frame->depth);
	print_fitted(out, frame->name, SIZE_MAX);
	fputs("\"><title>", out);
	print_fitted(out, frame->name, SIZE_MAX);
	fprintf(out, ": %s %s, %.2f%%</title>", TEXT_COUNT(frame->total), graph->info->unit,
		100 * share);
	fprintf(out,
		"<rect x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\" rx=\"2\" fill=\"hsl(%d,%d%%,%d%%)\"/>",
		x, y, width, ROW_HEIGHT - 1, kinds[frame->kind].hue + 7 * shade,
		kinds[frame->kind].saturation, 72 + 4 * shade);
	fprintf(out, "<text x=\"%.2f\" y=\"%d\">", x + PADDING, y + ROW_HEIGHT - 7);
	if (columns >= MIN_COLUMNS)
		print_fitted(out, frame->name, (size_t)columns);
	fputs("</text></g>\n", out);
}

static void print_heading(FILE *out, const struct npu_scan_info *info, int height)
{
	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %d\" data-margin=\"%d\" "
		"preserveAspectRatio=\"xMidYMin\" font-family=\"monospace\" font-size=\"12\">\n"
		"<style>.frame{cursor:pointer}.frame rect{stroke:#fff;stroke-width:.4}"
		".frame:hover rect,.frame:focus rect{stroke:#222;stroke-width:1.5}.frame:focus{outline:0}"
		".match rect{fill:#f06ae6}</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		"<text x=\"%d\" y=\"24\" font-size=\"16\" font-weight=\"bold\">NPU %s: ",
		WIDTH, height, MARGIN, MARGIN, info->metric);
	print_fitted(out, info->capture->description, 80);
	fprintf(out,
		"</text>\n<text x=\"%d\" y=\"44\" fill=\"#666\">%s requests, %s lost. "
		"<tspan id=\"status\">Click or Enter zooms, arrows move, / searches and Esc goes back.</tspan></text>\n",
		MARGIN, TEXT_COUNT(info->total.v[NPU_COUNTER_REQUESTS]),
		TEXT_COUNT(info->capture->lost_requests));
	for (int kind = NPU_FRAME_PROCESS; kind <= NPU_FRAME_LAYER; kind++) {
		int x = WIDTH - 80 * (NPU_FRAME_LAYER - kind + 1);

		fprintf(out,
			"<rect x=\"%d\" y=\"34\" width=\"11\" height=\"11\" fill=\"hsl(%d,%d%%,72%%)\"/>"
			"<text x=\"%d\" y=\"44\" fill=\"#666\">%s</text>\n",
			x, kinds[kind].hue, kinds[kind].saturation, x + 15, kinds[kind].name);
	}
}

static void visit(void *context, const struct npu_frame *frame)
{
	struct graph *graph = context;

	if (frame->kind == NPU_FRAME_ROOT) {
		graph->total = (double)frame->total;
		print_heading(graph->out, graph->info,
			      HEADING_HEIGHT + (int)(frame->max_depth + 1) * ROW_HEIGHT + MARGIN);
	}
	if (frame->total)
		print_frame(graph, frame);
}

int export_flamegraph(const struct export_job *job)
{
	struct graph graph = { .out = job->out, .info = npu_scan_info(job->scan) };
	int err = export_stacks(job, visit, &graph);

	if (!err)
		fprintf(job->out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flamegraph_script);
	return err;
}
