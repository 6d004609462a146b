/* SPDX-License-Identifier: MIT */
/* The options that say how to read a model, which every command that takes one shares. */
#ifndef NPU_MODEL_CHOICE_H
#define NPU_MODEL_CHOICE_H

#include <npu/model.h>

#include "cli.h"

/* Start from all zeroes. */
struct model_choice {
	struct npu_compile_opts opts;
	struct npu_input_shape *shapes;
	const char **outputs;
	char *settings; /* of the target, joined by commas; NULL for none */
};

/* For a parent that passes a &struct model_choice as this child's input. */
extern const struct argp model_choice_argp;
extern const struct argp_child model_choice_children[];

/* Check @settings, such as "sram-kib=64", and add them to those before. */
void model_choice_set_target(struct argp_state *state, struct model_choice *choice,
			     const char *settings);

/*
 * Open a model, and give the target to estimate it on: the settings, applied to a compiled model's
 * own target, or else to @base, or to the default if that is NULL. Gives an error of libnpu.
 */
int model_choice_open(struct model_choice *choice, const char *path, const struct npu_target *base,
		      struct npu_model **model, struct npu_target *target);
void model_choice_free(struct model_choice *choice);

#endif /* NPU_MODEL_CHOICE_H */
