/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Run a model on the device's core, with no guest, and compare with reference outputs.
 *
 * A case is a folder with model.tflite and, for runs K = 0, 1..., inputK.bin and
 * outputK.bin. Several tensors stand end to end in that file, or in files
 * outputK.0.bin, outputK.1.bin and so on. The runs are successive steps of one stream.
 *
 * All return 0 or a negative errno, and say why in npu_last_error().
 */
#ifndef SELFTESTS_MODEL_CASE_H
#define SELFTESTS_MODEL_CASE_H

#include <string.h>

#include <npu/model.h>

#include "expect.h"

/* The size of all inputs, or of all outputs, end to end. */
size_t model_input_bytes(const struct npu_model *model);
size_t model_output_bytes(const struct npu_model *model);

/* @counters is NULL, or has NPU_NR_COUNTERS entries. */
int model_simulate(const struct npu_model *model, const void *inputs, void *outputs,
		   uint64_t *counters);

/* Check @model against every run in @folder. */
int model_case_compare(const struct npu_model *model, const char *folder);

/* The same, with @run in the place of model_simulate(). */
typedef int (*model_run_fn)(void *context, const void *inputs, void *outputs);
int model_case_compare_with(const struct npu_model *model, const char *folder, model_run_fn run,
			    void *context);

/* Compile the folder's model for @target, such as "sram-kib=16" or NULL, and compare. */
int model_case_check(const char *folder, const char *target);

#endif /* SELFTESTS_MODEL_CASE_H */
