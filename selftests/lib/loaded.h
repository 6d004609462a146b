/* SPDX-License-Identifier: GPL-2.0-only */
/* A model on a device through libnpu, with one request. Errors are libnpu's. */
#ifndef SELFTESTS_LOADED_H
#define SELFTESTS_LOADED_H

#include <npu/profile.h>
#include <npu/runtime.h>

#include "expect.h"

/* For handmade_slow_model(): a request that is still running whenever a test looks. */
#define LOADED_LONG_MS 10000

/* Start from all zeroes. */
struct loaded {
	struct npu_device *device;
	struct npu_model *model;
	struct npu_program *program;
	struct npu_request *request;
};

/* Compile a model of reference.h for the device. @opts may be NULL, and its target is not used. */
int loaded_open(struct loaded *loaded, int device, const char *name,
		const struct npu_compile_opts *opts);

/* The same for a model that is open, which loaded_close() then closes. */
int loaded_adopt(struct loaded *loaded, int device, struct npu_model *model);
void loaded_close(struct loaded *loaded);

/* Run the request. Tensors stand end to end, and @context is a struct loaded, as for a model_run_fn. */
int loaded_run(void *context, const void *inputs, void *outputs);

/* Check that a profile's tasks, and its layers, each add up to the request. */
int profile_check_sums(const struct npu_profile *profile);

#endif /* SELFTESTS_LOADED_H */
