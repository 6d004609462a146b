// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: submit_and_sleep COUNT MS
 *
 * Runs COUNT requests of MS milliseconds each, and stays asleep for as long again after each ends.
 */
#include <stdlib.h>

#include "raw.h"

int main(int argc, char **argv)
{
	int fd = raw_open(0);
	uint64_t model;
	long ms;

	if (argc != 3)
		return 2;
	ms = strtol(argv[2], NULL, 10);
	model = raw_model_long(fd, ms * 1000);
	for (long count = strtol(argv[1], NULL, 10); count > 0; count--) {
		uint64_t id = raw_submit(fd, raw_request(model));

		raw_sleep(2 * ms * RAW_MS);
		if (raw_status(fd, id) != DRM_NPU_STATUS_OK)
			return 1;
	}
	return 0;
}
