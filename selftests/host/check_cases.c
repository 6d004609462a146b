// SPDX-License-Identifier: GPL-2.0-only
/* Compare cases with their reference outputs at several targets, and print TAP. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "model_case.h"

#define MAX_TARGETS 16

/* A case passes if it is exact at the default target and at each of @targets. */
static int check(const char *folder, int number, char **targets, int nr_targets)
{
	const char *target = NULL;
	int err = model_case_check(folder, NULL);

	for (int i = 0; !err && i < nr_targets; i++) {
		target = targets[i];
		err = model_case_check(folder, target);
	}

	if (err)
		printf("# at %s: %s\n", target ?: "the default target", npu_last_error());
	printf("%sok %d %s\n", err ? "not " : "", number, folder);
	fflush(stdout);
	return err;
}

int main(int argc, char **argv)
{
	int option, nr_targets = 0, failed = 0;
	char *targets[MAX_TARGETS];

	while ((option = getopt(argc, argv, "t:")) == 't' && nr_targets < MAX_TARGETS)
		targets[nr_targets++] = optarg;
	if (option != -1 || optind == argc) {
		fprintf(stderr, "usage: %s [-t K=V,...]... FOLDER...\n", argv[0]);
		return 2;
	}

	printf("TAP version 13\n1..%d\n", argc - optind);
	for (int i = optind; i < argc; i++)
		failed += !!check(argv[i], i - optind + 1, targets, nr_targets);
	printf("# %d passed, %d failed\n", argc - optind - failed, failed);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
