// SPDX-License-Identifier: MIT
/* The message for a sound model that the device cannot run. */
#include <stdio.h>
#include <string.h>

#include "tflite.h"
#include "util.h"

#define HOW_TO_QUANTISE                                                                         \
	"The NPU computes in 8-bit integers: convert the model with full integer quantisation " \
	"(give the converter a representative_dataset)"

/* A longer list would push the advice out of the error message. */
#define MAX_LIST_BYTES 3000

void npu_tflite_refuse(struct tflite_refusals *refusals, uint32_t index, const char *op,
		       const char *reason)
{
	typeof(refusals->kinds[0]) kind = { .first = index, .count = 1 };

	snprintf(kind.op, sizeof(kind.op), "%s", op);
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

int npu_tflite_explain(const struct tflite_refusals *refusals, bool quantised)
{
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
	if (fclose(out)) {
		free(list);
		return npu_fail_nomem();
	}

	npu_set_error("unsupported operator%s: %s. To leave %s to the CPU and run the rest on the "
		      "NPU, use TensorFlow Lite with the delegate, libnpu_delegate.so",
		      refusals->total > 1 ? "s" : "", list, refusals->total > 1 ? "them" : "it");
	free(list);
	return -EOPNOTSUPP;
}
