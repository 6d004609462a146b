// SPDX-License-Identifier: MIT
/* A flame graph in SVG. It is complete as an image; in a browser, its script zooms it. */
#include <string.h>

#include "capture_stacks.h"
#include "export.h"
#include "scopes.h"
#include "text.h"

#define WIDTH		1200
#define MARGIN		12
#define HEADING_HEIGHT	60
#define ROW_HEIGHT	22
#define CHARACTER_WIDTH 7.3
#define PADDING		4
#define MIN_COLUMNS	5
#define LAYER_COLUMNS	32

/* Narrower frames are left out, which bounds the size of the image. */
#define MIN_SHARE 2e-5

static const struct {
	const char *name;
	int hue;
	int saturation;
} kinds[] = {
	[FRAME_ROOT] = { "all", 220, 10 },    [FRAME_PROCESS] = { "process", 215, 70 },
	[FRAME_RANGE] = { "range", 160, 50 }, [FRAME_MODEL] = { "model", 265, 65 },
	[FRAME_LAYER] = { "layer", 28, 90 },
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

/* @scopes has the names of the layers of the latest model. */
static void print_label(FILE *out, const struct frame *frame, struct index *scopes, double columns)
{
	char *label;

	if (columns < MIN_COLUMNS)
		return;
	label = cli_asprintf("%s", frame->name);
	if (frame->key.major == FRAME_LAYER)
		scopes_fit(scopes, label, (size_t)columns);
	else
		text_fit(label, (size_t)columns);
	print_xml(out, label);
	free(label);
}

static void gather_scopes(struct index *scopes, const struct frame *model)
{
	const struct frame *layer;

	index_free(scopes, NULL);
	index_for_each(layer, &model->children)
		scopes_add(scopes, layer->name);
}

static void print_frame(FILE *out, const struct frame *frame, struct index *scopes, uint64_t total,
			int bottom, const char *unit)
{
	double start = ratio(frame->offset, total), share = ratio(frame->total, total);
	double x = MARGIN + start * (WIDTH - 2 * MARGIN), width = share * (WIDTH - 2 * MARGIN);
	int y = bottom - (int)(frame->depth + 1) * ROW_HEIGHT, shade = (int)(frame->position % 3);

	fprintf(out,
		"<g class=\"frame\" data-start=\"%.9f\" data-share=\"%.9f\" data-depth=\"%u\" data-name=\"",
		start, share, frame->depth);
	if (frame->key.major == FRAME_LAYER)
		print_label(out, frame, scopes, LAYER_COLUMNS);
	else
		print_xml(out, frame->name);
	fputs("\"><title>", out);
	print_xml(out, frame->name);
	fprintf(out, ": %s %s, %.2f%%</title>", TEXT_COUNT(frame->total), unit, 100 * share);
	fprintf(out,
		"<rect x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\" rx=\"2\" fill=\"hsl(%d,%d%%,%d%%)\"/>",
		x, y, width, ROW_HEIGHT - 1, kinds[frame->key.major].hue + 7 * shade,
		kinds[frame->key.major].saturation, 72 + 4 * shade);
	fprintf(out, "<text x=\"%.2f\" y=\"%d\">", x + PADDING, y + ROW_HEIGHT - 7);
	print_label(out, frame, scopes, (width - 2 * PADDING) / CHARACTER_WIDTH);
	fputs("</text></g>\n", out);
}

static void print_heading(FILE *out, const struct scan *scan, int height)
{
	char *description = text_escape(scan->info->description);

	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %d\" data-margin=\"%d\" "
		"preserveAspectRatio=\"xMidYMin\" font-family=\"monospace\" font-size=\"12\">\n"
		"<style>.frame{cursor:pointer}.frame rect{stroke:#fff;stroke-width:.4}"
		".frame:hover rect{stroke:#222;stroke-width:1}</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		"<text x=\"%d\" y=\"24\" font-size=\"16\" font-weight=\"bold\">NPU %s: ",
		WIDTH, height, MARGIN, MARGIN, metric_name(scan->selection->metric));
	text_fit(description, 80);
	print_xml(out, description);
	fprintf(out,
		"</text>\n<text x=\"%d\" y=\"44\" fill=\"#666\">%s requests, %s lost. "
		"Click a frame to zoom, and the bottom one to go back.</text>\n",
		MARGIN, TEXT_COUNT(scan->total.v[NPU_COUNTER_REQUESTS]),
		TEXT_COUNT(scan->info->lost_requests));
	for (int kind = FRAME_PROCESS; kind <= FRAME_LAYER; kind++) {
		int x = WIDTH - 80 * (FRAME_LAYER - kind + 1);

		fprintf(out,
			"<rect x=\"%d\" y=\"34\" width=\"11\" height=\"11\" fill=\"hsl(%d,%d%%,72%%)\"/>"
			"<text x=\"%d\" y=\"44\" fill=\"#666\">%s</text>\n",
			x, kinds[kind].hue, kinds[kind].saturation, x + 15, kinds[kind].name);
	}
	free(description);
}

void export_flamegraph(struct scan *scan, FILE *out, enum detail detail)
{
	struct frame *root = stacks_build(scan, detail != DETAIL_REQUEST);
	struct index scopes = {};
	unsigned int depth = 0;
	int bottom;

	for (const struct frame *frame = root; frame; frame = stacks_next(frame))
		depth = frame->depth > depth ? frame->depth : depth;
	bottom = HEADING_HEIGHT + (int)(depth + 1) * ROW_HEIGHT;

	print_heading(out, scan, bottom + MARGIN);
	for (const struct frame *frame = root; frame; frame = stacks_next(frame)) {
		if (frame->key.major == FRAME_MODEL)
			gather_scopes(&scopes, frame);
		if (ratio(frame->total, root->total) >= MIN_SHARE)
			print_frame(out, frame, &scopes, root->total, bottom,
				    metric_unit(scan->selection->metric));
	}
	fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flamegraph_script);
	index_free(&scopes, NULL);
	stacks_free(root);
}
