// SPDX-License-Identifier: MIT
/* npu decode: one request from a raw profile, with no device. */
#include <errno.h>
#include <string.h>

#include "explain.h"
#include "request_row.h"

struct decode_args {
	const char *model; /* NULL for a request that had none */
	const char *raw;
	struct npu_profile *profile; /* of @raw, once that has been read */
	struct explain_opts explain;
};

/* Says why the second argument is no raw profile. */
static int fail_not_raw(const struct decode_args *args)
{
	char *reason = cli_nonnull(strdup(npu_last_error()));
	struct npu_profile *profile;
	int err = npu_profile_open(args->model, &profile);

	npu_profile_free(profile);
	if (!err || err == -EOPNOTSUPP || err == -EMSGSIZE || err == -EBADMSG)
		cli_error(
			"the arguments are swapped: %s is the raw profile, and the model comes first",
			args->model);
	else
		cli_error("%s", reason);
	free(reason);
	return EXIT_FAILURE;
}

/* Only the profile of a followed device's job stands without a model. */
static void take_lone_argument(struct argp_state *state, struct decode_args *args)
{
	if (!args->model || npu_profile_open(args->model, &args->profile) ||
	    request_has_model(npu_profile_record(args->profile)))
		cli_usage_error(state, "name the model and then the raw profile");
	args->raw = args->model;
	args->model = NULL;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct decode_args *args = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = &args->explain;
	else if (key == ARGP_KEY_ARG && state->arg_num == 0)
		args->model = arg;
	else if (key == ARGP_KEY_ARG && state->arg_num == 1)
		args->raw = arg;
	else if (key == ARGP_KEY_END && !args->raw)
		take_lone_argument(state, args);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp argp = {
	.parser = parse_option,
	.children = explain_argp_children,
	.args_doc = "[MODEL] RAW",
	.doc = "Show a raw profile as npu profile would, with no device. MODEL is the .npu file that "
	       "ran, or the .tflite file that it was compiled from. A job of a followed device has none.\v"
	       "Examples:\n"
	       "  npu profile 42 --level raw -o 42.raw  on the machine with the device\n"
	       "  npu decode kws.npu 42.raw             anywhere\n"
	       "  npu decode kws.tflite 42.raw --level task --format json",
};

static int cmd_decode(int argc, char **argv)
{
	struct decode_args args = {};
	const char *output;
	int err, status;

	cli_parse(&argp, argc, argv, &args);
	output = args.explain.output;
	if (output && ((args.model && cli_check_distinct(args.model, output)) ||
		       cli_check_distinct(args.raw, output)))
		return EXIT_FAILURE;
	err = args.profile ? 0 : npu_profile_open(args.raw, &args.profile);
	if (err)
		return err == -ENOEXEC ? fail_not_raw(&args) : cli_lib_error();
	args.explain.model = args.model;
	status = args.model ? explain_bind(args.profile, args.model) : 0;
	if (!status)
		status = explain(args.profile, &args.explain);
	npu_profile_free(args.profile);
	return status;
}

COMMAND(decode, COMMAND_PROFILE, cmd_decode, "Show a saved raw profile, with no device");
