// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: papi_app MODEL BEFORE DURING EVENT...
 *
 * A PAPI program that knows nothing of the bridge. It runs MODEL BEFORE times, then DURING times
 * between PAPI_start() and PAPI_stop(), and prints "EVENT COUNT" for each sde:::NPU::EVENT. A MODEL
 * of "-" opens no device.
 */
#include <err.h>
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>

#include "loaded.h"

static void check(int ret, const char *what)
{
	if (ret < 0)
		errx(1, "%s: %s", what, PAPI_strerror(ret));
}

static void run(struct loaded *loaded, const char *times)
{
	for (long i = strtol(times, NULL, 10); i > 0; i--) {
		if (npu_request_run(loaded->request))
			errx(1, "%s", npu_last_error());
	}
}

int main(int argc, char **argv)
{
	int set = PAPI_NULL, nr_events = argc - 4;
	struct loaded loaded = {};
	struct npu_model *model;
	long long counts[32];

	if (nr_events < 1 || nr_events > 32)
		errx(2, "usage: papi_app MODEL BEFORE DURING EVENT...");
	if (strcmp(argv[1], "-") != 0 &&
	    (npu_model_open(argv[1], NULL, &model) || loaded_adopt(&loaded, 0, model)))
		errx(1, "%s", npu_last_error());

	check(PAPI_library_init(PAPI_VER_CURRENT), "PAPI_library_init");
	check(PAPI_create_eventset(&set), "PAPI_create_eventset");
	for (int i = 0; i < nr_events; i++) {
		char name[PAPI_MAX_STR_LEN];

		snprintf(name, sizeof(name), "sde:::NPU::%s", argv[4 + i]);
		check(PAPI_add_named_event(set, name), name);
	}

	check(PAPI_start(set), "PAPI_start");
	run(&loaded, argv[2]);
	check(PAPI_stop(set, counts), "PAPI_stop");
	check(PAPI_start(set), "PAPI_start");
	run(&loaded, argv[3]);
	check(PAPI_stop(set, counts), "PAPI_stop");

	for (int i = 0; i < nr_events; i++)
		printf("%s %lld\n", argv[4 + i], counts[i]);
	loaded_close(&loaded);
	return 0;
}
