// SPDX-License-Identifier: MIT
/* npu decode: one request from a raw profile, with no device. */
#include <errno.h>
#include <string.h>

#include "explain.h"

struct decode_args {
	const char *model;
	const char *raw;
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
		cli_usage_error(state, "name the model and then the raw profile");
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp argp = {
	.parser = parse_option,
	.children = explain_argp_children,
	.args_doc = "MODEL RAW",
	.doc = "Show a raw profile as npu profile would, with no device. MODEL is the .npu file that "
	       "ran, or the .tflite file that it was compiled from.\v"
	       "Examples:\n"
	       "  npu profile 42 --level raw -o 42.raw  on the machine with the device\n"
	       "  npu decode kws.npu 42.raw             anywhere\n"
	       "  npu decode kws.tflite 42.raw --level task --format json",
};

static int cmd_decode(int argc, char **argv)
{
	struct decode_args args = {};
	struct npu_profile *profile;
	const char *output;
	int err, status;

	cli_parse(&argp, argc, argv, &args);
	output = args.explain.output;
	if (output &&
	    (cli_check_distinct(args.model, output) || cli_check_distinct(args.raw, output)))
		return EXIT_FAILURE;
	err = npu_profile_open(args.raw, &profile);
	if (err)
		return err == -ENOEXEC ? fail_not_raw(&args) : cli_lib_error();
	status = explain_bind(profile, args.model);
	if (!status)
		status = explain(profile, &args.explain);
	npu_profile_free(profile);
	return status;
}

COMMAND(decode, COMMAND_PROFILE, cmd_decode, "Show a saved raw profile, with no device");
