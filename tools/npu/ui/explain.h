/* SPDX-License-Identifier: MIT */
/* Printing one request's profile, whether it comes from the log or from a file. */
#ifndef NPU_EXPLAIN_H
#define NPU_EXPLAIN_H

#include <npu/profile.h>

#include "table.h"

enum level {
	LEVEL_REQUEST,
	LEVEL_LAYER,
	LEVEL_TASK,
	LEVEL_RAW,
};

enum order {
	ORDER_DEFAULT, /* by cost in text, else natural */
	ORDER_COST,
	ORDER_NATURAL, /* layers by ID, tasks as they finished */
};

struct explain_opts {
	enum level level;
	bool level_chosen; /* by the user; the default gives way where a device has no layers */
	enum order order;
	bool all_columns;
	uint64_t top;	   /* keep only so many of the costliest rows; 0 for all */
	bool estimated;	   /* no device ran it, so it has no identity */
	const char *model; /* its file, if that is at hand */
	const struct npu_compile_opts *compile;
	enum format format;
	const char *output;		     /* NULL for stdout */
	const struct drm_npu_source *source; /* the request's device; NULL if that is not known */
};

/* The options that fill a struct explain_opts, as the children of a subcommand's argp. */
extern const struct argp_child explain_argp_children[];

/* The same for a command whose --output cuts a model, and so is not -o. */
extern const struct argp explain_model_argp;

/* Take the layers from a model file, compiled for the request's target if need be. */
int explain_bind(struct npu_profile *profile, const char *path);

/* Print the profile, or save it if it is raw and has an output. Gives the exit status. */
int explain(const struct npu_profile *profile, const struct explain_opts *opts);

/* What stands above the table in text, and at the request level the counters. */
void explain_head(const struct npu_profile *profile, const struct explain_opts *opts,
		  struct printer *printer);

/* The largest losses and their cures, in text or JSON. */
void explain_advice(const struct npu_profile *profile, const struct explain_opts *opts,
		    struct printer *printer);

/* The tables of the levels below the request. */
void explain_layers(const struct npu_profile *profile, const struct explain_opts *opts,
		    struct printer *printer);
void explain_tasks(const struct npu_profile *profile, const struct explain_opts *opts,
		   struct printer *printer);
void explain_records(const struct npu_profile *profile, const struct explain_opts *opts,
		     struct printer *printer);

#endif /* NPU_EXPLAIN_H */
