// SPDX-License-Identifier: MIT
/* The message for a sound model that the device cannot run. */
#include <stdio.h>
#include <string.h>

#include "reader.h"

#define HOW_TO_QUANTISE                                                                   \
	"The NPU computes in integers: convert the model with full integer quantisation " \
	"(give the converter a representative_dataset)"

/* A longer list would push the advice out of the error message. */
#define MAX_LIST_BYTES 2000
#define MAX_CUT_BYTES  1500

/* A vendor's compiler leaves one custom operator that only its own hardware can run. */
static const struct {
	const char *op;
	const char *hardware;
} vendors[] = {
	{ "edgetpu-custom-op", "the Edge TPU" },
	{ "ethos-u", "Ethos-U, by Vela" },
	{ "NeutronGraph", "Neutron" },
	{ "vsi-npu", "VeriSilicon's NPU" },
	{ "DISPATCH_OP", "one vendor's NPU, by LiteRT" },
	{ "XC_", "xcore" },
};

int npu_tflite_check_model(struct reader *r)
{
	struct fb_vector metadata = fb_tables(r->model, MODEL_METADATA);
	char name[TFLITE_NAME_SIZE];

	for (uint32_t i = 0; i < metadata.count && !r->fb.damaged; i++) {
		fb_string(fb_table_at(metadata, i), METADATA_NAME, name, sizeof(name));
		if (!strcmp(name, "COMPRESSION_METADATA"))
			return npu_fail(-EOPNOTSUPP,
					"its weights are compressed for TensorFlow Lite Micro. "
					"Use the file from before the compression");
	}
	for (uint32_t i = 0; i < r->main.ops.count && !r->fb.damaged; i++) {
		tflite_op_type(r, fb_table_at(r->main.ops, i), name);
		for (size_t k = 0; k < ARRAY_SIZE(vendors); k++)
			if (!strncmp(name, vendors[k].op, strlen(vendors[k].op)))
				return npu_fail(
					-EOPNOTSUPP,
					"it is already compiled for %s (operator %u is %s). "
					"Use the file from before that compiler",
					vendors[k].hardware, i, name);
	}
	for (uint32_t i = 0; i < r->main.tensors.count && !r->fb.damaged; i++)
		if (fb_table(fb_table_at(r->main.tensors, i), TENSOR_SPARSITY).present)
			return npu_fail(-EOPNOTSUPP,
					"its weights are compressed as sparse tensors. Convert the "
					"model again without EXPERIMENTAL_SPARSITY");
	return 0;
}

bool npu_tflite_is_lost(struct reader *r, struct fb_table op, enum npu_op_type type, bool refused)
{
	struct fb_vector inputs = fb_ints(op, OPERATOR_INPUTS),
			 outputs = fb_ints(op, OPERATOR_OUTPUTS);
	struct tflite_tensor *tensor;
	bool lost = false;

	for (uint32_t i = 0; i < inputs.count && i < NPU_MAX_OP_INPUTS; i++)
		lost |= (tensor = tflite_known(&r->main, inputs, i)) && tensor->lost;
	r->refusals.needed_later |= lost &&
				    ((type >= NPU_OP_CONV_2D && type <= NPU_OP_FULLY_CONNECTED) ||
				     type == NPU_OP_TRANSPOSE_CONV || type == NPU_OP_BATCH_MATMUL);
	if (!lost && !refused)
		return false;
	for (uint32_t i = 0; i < NPU_MAX_OP_INPUTS && (i < inputs.count || i < outputs.count);
	     i++) {
		tensor = tflite_known(&r->main, inputs, i);
		if (tensor)
			tensor->frontier = true;
		tensor = tflite_known(&r->main, outputs, i);
		if (tensor)
			tensor->lost = true;
	}
	return true;
}

static int input_type(struct reader *r, struct fb_table op, uint32_t i)
{
	const struct tflite_tensor *tensor = tflite_known(&r->main, fb_ints(op, OPERATOR_INPUTS),
							  i);

	return tensor ? fb_u8(tflite_table(&r->main, tensor), TENSOR_TYPE) : -1;
}

void npu_tflite_refuse(struct reader *r, struct fb_table op, uint32_t index, const char *name,
		       const char *reason)
{
	struct tflite_refusals *refusals = &r->refusals;
	typeof(refusals->kinds[0]) kind = { .first = index, .count = 1 };
	int data = input_type(r, op, 0), weights = input_type(r, op, 1);

	if (data == TYPE_FLOAT32 || data == TYPE_FLOAT16) {
		refusals->float_ops++;
		refusals->hybrid_ops += weights == TYPE_INT8 || weights == TYPE_UINT8;
	}
	snprintf(kind.op, sizeof(kind.op), "%s", name);
	snprintf(kind.reason, sizeof(kind.reason), "%s", reason);
	refusals->total++;

	for (uint32_t i = 0; i < refusals->nr_kinds; i++) {
		if (!strcmp(refusals->kinds[i].op, kind.op) &&
		    !strcmp(refusals->kinds[i].reason, kind.reason)) {
			refusals->kinds[i].count++;
			return;
		}
	}
	if (refusals->nr_kinds < TFLITE_MAX_REFUSALS)
		refusals->kinds[refusals->nr_kinds++] = kind;
}

static void list_refusals(const struct tflite_refusals *refusals, FILE *out)
{
	uint32_t left = refusals->total;

	for (uint32_t i = 0; i < refusals->nr_kinds && ftell(out) < MAX_LIST_BYTES; i++) {
		const typeof(refusals->kinds[0]) *kind = &refusals->kinds[i];

		fprintf(out, "%s%s (operator %u", i ? ", " : "", kind->op, kind->first);
		if (kind->count > 1)
			fprintf(out, " and %u more", kind->count - 1);
		fprintf(out, "%s%s)", kind->reason[0] ? ": " : "", kind->reason);
		left -= kind->count;
	}
	if (left)
		fprintf(out, ", and %u others", left);
}

/* Whether the device would compute something in integers. */
static bool has_quantised_op(const struct npu_graph *graph)
{
	for (uint32_t i = 0; i < graph->nr_ops; i++) {
		const struct npu_op *op = &graph->ops[i];

		if (op->placement == NPU_PLACE_DEVICE && npu_op_kind(op) != NPU_KIND_VIEW &&
		    npu_op_kind(op) != NPU_KIND_MOVE &&
		    npu_tensor_is_quantised(&graph->tensors[op->inputs[0]]))
			return true;
	}
	return false;
}

static void put_shell_word(const char *word, FILE *out)
{
	const char *plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_/:.-";

	if (!word[strspn(word, plain)]) {
		fputs(word, out);
		return;
	}
	fputc('\'', out);
	for (; *word; word++)
		*word == '\'' ? fputs("'\\''", out) : fputc(*word, out);
	fputc('\'', out);
}

/* Give the options that cut off the refused operators and what follows. False if none would do. */
static bool list_cut(struct reader *r, FILE *out)
{
	char name[NPU_MAX_TENSOR_NAME + 1];
	long start = ftell(out);

	for (uint32_t i = 0; i < r->nr_outputs; i++)
		if ((uint32_t)r->outputs[i] < r->main.tensors.count)
			r->main.known[r->outputs[i]].frontier = true;
	for (uint32_t i = 0; i < r->main.tensors.count && !r->refusals.needed_later; i++) {
		const struct tflite_tensor *known = &r->main.known[i];
		const struct npu_tensor *tensor = known->number ?
							  &r->graph->tensors[known->number - 1] :
							  NULL;

		if (!known->frontier || known->lost || !tensor || tensor->producer < 0 ||
		    tensor->data)
			continue;
		tflite_tensor_label(r, i, name);
		fputs(" --output ", out);
		put_shell_word(name, out);
		if (ftell(out) - start > MAX_CUT_BYTES)
			return false;
	}
	return ftell(out) > start;
}

int npu_tflite_explain(struct reader *r)
{
	const struct tflite_refusals *refusals = &r->refusals;
	bool quantised = has_quantised_op(r->graph), cuts;
	const char *them = refusals->total > 1 ? "them" : "it";
	int end;
	char *list = NULL;
	size_t length;
	FILE *out;

	if (!quantised && refusals->hybrid_ops)
		return npu_fail(-EOPNOTSUPP,
				"this is a hybrid (dynamic-range) model, with integer weights "
				"but float activations. " HOW_TO_QUANTISE);
	if (!quantised && refusals->float_ops)
		return npu_fail(-EOPNOTSUPP, "this is a float model. " HOW_TO_QUANTISE);

	out = open_memstream(&list, &length);
	if (!out)
		return npu_fail_nomem();
	list_refusals(refusals, out);
	end = (int)ftell(out);
	cuts = quantised && list_cut(r, out);
	if (fclose(out)) {
		free(list);
		return npu_fail_nomem();
	}

	npu_set_error(
		"unsupported operator%s: %.*s. %s%s%s leave %s to the CPU and run the rest on "
		"the NPU, use TensorFlow Lite with the delegate, libnpu_delegate.so",
		refusals->total > 1 ? "s" : "", end, list,
		cuts ? "To run the model up to there, add" : "", cuts ? list + end : "",
		cuts ? " . Or, to" : "To", them);
	free(list);
	return -EOPNOTSUPP;
}
