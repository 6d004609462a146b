// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <string.h>

#include "model_choice.h"

enum {
	KEY_NAME = CLI_KEY_FIRST + 0x200,
	KEY_SIGNATURE,
	KEY_SHAPE,
	KEY_OUTPUT,
};

static void parse_shape(struct argp_state *state, const char *arg, struct npu_input_shape *shape)
{
	const char *equals = strrchr(arg, '='), *text = equals ? equals + 1 : arg;
	char *end;

	shape->name = equals ? cli_nonnull(strndup(arg, equals - arg)) : NULL;
	do {
		unsigned long size = strtoul(text, &end, 10);

		if (!isdigit((unsigned char)*text) || !size || size > NPU_MAX_TENSOR_BYTES ||
		    (*end && !strchr("x,", *end)) || shape->rank == NPU_MAX_RANK)
			cli_usage_error(state,
					"--shape must be up to %d sizes, as in 1x96x96x3 or "
					"image=1x96x96x3, not \"%s\"",
					NPU_MAX_RANK, arg);
		shape->shape[shape->rank++] = size;
		text = end + 1;
	} while (*end);
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct model_choice *choice = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		choice->opts.size = sizeof(choice->opts);
		choice->opts.shapes = choice->shapes = cli_calloc(state->argc,
								  sizeof(*choice->shapes));
		choice->opts.outputs = choice->outputs =
			(const char **)cli_calloc(state->argc, sizeof(*choice->outputs));
		break;
	case KEY_SIGNATURE:
		choice->opts.signature = arg;
		break;
	case KEY_SHAPE:
		parse_shape(state, arg, &choice->shapes[choice->opts.nr_shapes++]);
		break;
	case KEY_OUTPUT:
		choice->outputs[choice->opts.nr_outputs++] = arg;
		break;
	case KEY_NAME:
		choice->opts.name = arg;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp_option options[] = {
	{ "name", KEY_NAME, "NAME", 0, "The model's name in profiles" },
	{ "signature", KEY_SIGNATURE, "NAME", 0, "The signature to run (serving_default)" },
	{ "shape", KEY_SHAPE, "[INPUT=]SHAPE", 0,
	  "An input's shape, as in 1x96x96x3; may be repeated" },
	{ "output", KEY_OUTPUT, "TENSOR", 0,
	  "Cut the model at this tensor, which becomes an output; may be repeated" },
	{},
};

const struct argp model_choice_argp = { options, parse_option };
const struct argp_child model_choice_children[] = {
	{ &model_choice_argp, 0, "How to read the model:", 1 }, {}
};

void model_choice_set_target(struct argp_state *state, struct model_choice *choice,
			     const char *settings)
{
	char *before = choice->settings;
	struct npu_target trial;

	npu_target_default(&trial);
	if (npu_target_parse(&trial, settings))
		cli_usage_error(state, "%s", npu_last_error());
	choice->settings = cli_asprintf("%s%s%s", before ?: "", before ? "," : "", settings);
	free(before);
}

int model_choice_open(struct model_choice *choice, const char *path, const struct npu_target *base,
		      struct npu_model **model, struct npu_target *target)
{
	struct npu_compile_opts opts = choice->opts;
	int err;

	*model = NULL;
	npu_target_default(target);
	*target = *(base ?: target);
	opts.target = target;
	err = choice->settings ? npu_target_parse(target, choice->settings) : 0;
	err = err ?: npu_model_open(path, &opts, model);
	if (err)
		return err;
	*target = *npu_model_target(*model);
	return choice->settings ? npu_target_parse(target, choice->settings) : 0;
}

void model_choice_free(struct model_choice *choice)
{
	for (uint32_t i = 0; i < choice->opts.nr_shapes; i++)
		free((char *)choice->shapes[i].name);
	free(choice->shapes);
	free((void *)choice->outputs);
	free(choice->settings);
}
