// SPDX-License-Identifier: MIT
/* npu profile: one request from the profile log. */
#include <string.h>

#include "explain.h"

struct profile_args {
	uint64_t id;
	bool last;
	struct explain_opts explain;
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct profile_args *args = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = &args->explain;
	else if (key == 'm')
		args->explain.model = arg;
	else if (key == ARGP_KEY_ARG && !state->arg_num && !strcmp(arg, "last"))
		args->last = true;
	else if (key == ARGP_KEY_ARG && !state->arg_num)
		args->id = cli_parse_u64(state, "the request's ID", arg, 0, UINT64_MAX);
	else if (key == ARGP_KEY_NO_ARGS)
		cli_usage_error(state,
				"give a request's ID, or \"last\"; \"npu requests\" lists them");
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp_option options[] = {
	{ "model", 'm', "MODEL", 0,
	  "The model that ran: it names the layers of a stripped one, and cures are estimated on it",
	  0 },
	{},
};

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.children = explain_argp_children,
	.args_doc = "ID|last",
	.doc = "Show what a request cost. It may be any process's that you may see, even one that has "
	       "exited, and no model file is needed.\v"
	       "Examples:\n"
	       "  npu profile last --top 10             the costliest layers of the last to end\n"
	       "  npu profile 42 --level request        latency, footprint and counters\n"
	       "  npu profile 42 --level task --format csv\n"
	       "  npu profile 42 --level raw -o 42.raw  for npu decode",
};

static const struct drm_npu_source *find_source(const struct drm_npu_source *sources, int count,
						const struct drm_npu_request_record *record)
{
	for (int i = 0; i < count; i++) {
		if (sources[i].index == record->device)
			return &sources[i];
	}
	return NULL;
}

static int find_last(uint64_t *id)
{
	NPU_OPTS(npu_log_opts, opts, .flags = DRM_NPU_LOG_FROM_OLDEST | DRM_NPU_LOG_STOPPED);
	const struct drm_npu_record *record;
	struct npu_log *log;
	int found;

	if (npu_log_open(NULL, &opts, &log))
		return cli_lib_error();
	while ((found = npu_log_next(log, &record)) > 0) {
		if (record->type == DRM_NPU_RECORD_REQUEST)
			*id = ((const struct drm_npu_request_record *)record)->result.id;
	}
	npu_log_close(log);
	if (found)
		return cli_lib_error();
	return *id ? 0 : cli_error("the log has no request that you may see; run a model first");
}

static int cmd_profile(int argc, char **argv)
{
	struct profile_args args = {};
	struct npu_profile *profile;
	struct drm_npu_source *sources;
	int status = 0, nr_sources;

	cli_parse(&argp, argc, argv, &args);
	if (args.explain.model && args.explain.output &&
	    cli_check_distinct(args.explain.model, args.explain.output))
		return EXIT_FAILURE;
	if (args.last && find_last(&args.id))
		return EXIT_FAILURE;
	if (npu_profile_lookup(NULL, args.id, &profile))
		return cli_lib_error();
	cli_note_cgroups();
	nr_sources = npu_sources(0, &sources, sizeof(*sources));
	args.explain.source = find_source(sources, nr_sources, npu_profile_record(profile));
	if (args.explain.model)
		status = explain_bind(profile, args.explain.model);
	if (!status)
		status = explain(profile, &args.explain);
	free(sources);
	npu_profile_free(profile);
	return status;
}

COMMAND(profile, COMMAND_PROFILE, cmd_profile, "Show a request's cost by layer or task");
