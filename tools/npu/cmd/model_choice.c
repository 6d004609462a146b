// SPDX-License-Identifier: MIT
#include "model_choice.h"

enum {
	KEY_NAME = CLI_KEY_FIRST + 0x200,
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct model_choice *choice = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		choice->opts.size = sizeof(choice->opts);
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
	free(choice->settings);
}
