// SPDX-License-Identifier: MIT
/*
 * The load of crowd_bench.sh. Usage: crowd_bench MODEL CLIENTS DEVICES SECONDS
 *
 * Each client is a process that runs one request after another. Prints how many they ran.
 */
#include <err.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"
#include "loaded.h"
#include "raw.h"

struct shared {
	atomic_long requests;
	atomic_bool over;
};

/* @ready closes when all have loaded the model, and so starts them together. */
static _Noreturn void run_client(struct shared *shared, struct npu_model *model, int device,
				 const int ready[2])
{
	struct loaded loaded = {};
	char byte;

	bench_check(loaded_adopt(&loaded, device, model));
	close(ready[1]);
	if (read(ready[0], &byte, 1))
		_exit(1);
	for (; !shared->over; shared->requests++)
		bench_check(npu_request_run(loaded.request));
	_exit(0);
}

int main(int argc, char **argv)
{
	struct shared *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct npu_model *model;
	int ready[2], status;
	char byte;

	if (argc != 5)
		errx(2, "usage: crowd_bench MODEL CLIENTS DEVICES SECONDS");
	if (shared == MAP_FAILED || pipe(ready))
		err(1, "cannot prepare the clients");
	bench_check(npu_model_open(argv[1], NULL, &model));
	for (long i = strtol(argv[2], NULL, 10); i > 0; i--) {
		pid_t pid = fork();

		if (pid < 0)
			err(1, "fork");
		if (!pid)
			run_client(shared, model, (int)(i % strtol(argv[3], NULL, 10)), ready);
	}

	close(ready[1]);
	if (read(ready[0], &byte, 1))
		err(1, "read");
	sleep(strtoul(argv[4], NULL, 10));
	shared->over = true;
	while (wait(&status) > 0) {
		if (status)
			errx(1, "a client failed");
	}
	printf("%ld\n", shared->requests);
	return 0;
}
