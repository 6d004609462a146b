// SPDX-License-Identifier: MIT
/*
 * The cost of submission against that of an NVMe drive with no medium, in turns.
 * Usage: submission_bench BLOCK_DEVICE
 *
 * The device completes an empty request within the doorbell write. A request of one short task
 * also goes through its worker thread and its interrupt, as real ones do.
 */
#include <err.h>
#include <fcntl.h>
#include <liburing.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"
#include "raw.h"

#define ROUNDS	9
#define TURN_NS (400 * RAW_MS)
#define DEPTH	32
#define CLIENTS 32
#define SECTOR	512

static _Alignas(4096) char sectors[DEPTH][SECTOR];

struct client {
	int fd;
	struct drm_npu_request requests[DEPTH];
};

static void client_open(struct client *client, bool empty)
{
	uint64_t model;

	client->fd = raw_open(0);
	model = empty ? raw_model_empty(client->fd) : raw_model_long(client->fd, 1);
	if (!model)
		err(1, "cannot register a model");
	for (int i = 0; i < DEPTH; i++)
		client->requests[i] = raw_request(model);
}

/* Keep @depth requests in flight until @end_ns, and return how many completed. */
static long client_run(struct client *client, int depth, uint64_t end_ns)
{
	struct drm_npu_result results[DEPTH];
	int room = depth;
	long count = 0;

	for (bool more = true; more || room < depth; more = more && results[0].end_ns < end_ns) {
		int ended;

		if (more) {
			for (int i = 0; i < room; i++)
				client->requests[i].id = 0;
			if (raw_submit_many(client->fd, client->requests, room) != room)
				errx(1, "a request was refused");
			room = 0;
		}
		ended = raw_wait_many(client->fd, 0, UINT64_MAX, results, depth);
		for (int i = 0; i < ended; i++) {
			if (results[i].status != DRM_NPU_STATUS_OK)
				ended = -1;
		}
		if (ended <= 0)
			errx(1, "a request failed");
		room += ended;
		count += ended;
	}
	return count;
}

static double rate_since(uint64_t start_ns, long count)
{
	return (double)count * RAW_SECOND / (double)(raw_now() - start_ns);
}

static double npu_rate(struct client *client, int depth)
{
	uint64_t start = raw_now();

	return rate_since(start, client_run(client, depth, start + TURN_NS));
}

/* The total rate of @count processes, each with one request at a time. */
static double crowd_rate(int count, bool empty)
{
	atomic_long *total = mmap(NULL, sizeof(*total), PROT_READ | PROT_WRITE,
				  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int ready[2], go[2], done[2], status;
	uint64_t start;
	double rate;
	char byte;

	if (total == MAP_FAILED || pipe(ready) || pipe(go) || pipe(done))
		err(1, "cannot prepare the clients");
	for (int i = 0; i < count; i++) {
		struct client client;

		if (fork())
			continue;
		client_open(&client, empty);
		client_run(&client, 1, 0);
		close(ready[1]);
		if (read(go[0], &start, sizeof(start)) != sizeof(start))
			_exit(1);
		*total += client_run(&client, 1, start + 2 * TURN_NS);
		close(done[1]);
		/* Exiting is not part of the turn. */
		close(go[1]);
		_exit(read(go[0], &byte, 1));
	}

	close(ready[1]);
	close(done[1]);
	if (read(ready[0], &byte, 1))
		err(1, "read");
	start = raw_now();
	for (int i = 0; i < count; i++) {
		if (write(go[1], &start, sizeof(start)) < 0)
			err(1, "write");
	}
	if (read(done[0], &byte, 1))
		err(1, "read");
	rate = rate_since(start, *total);

	close(go[1]);
	while (wait(&status) > 0) {
		if (status)
			errx(1, "a client failed");
	}
	close(ready[0]);
	close(go[0]);
	close(done[0]);
	munmap(total, sizeof(*total));
	return rate;
}

static double read_rate(int disk)
{
	uint64_t start = raw_now();
	long count = 0;

	/* The clock is slow under emulation, and the NPU's side has no need to read it. */
	while (count % DEPTH || raw_now() < start + TURN_NS) {
		if (pread(disk, sectors[0], SECTOR, 0) != SECTOR)
			err(1, "pread");
		count++;
	}
	return rate_since(start, count);
}

/* Reads that follow one another on the disk could be merged, so these lie apart. */
static double uring_rate(struct io_uring *ring, int disk)
{
	uint64_t start = raw_now();
	int room = DEPTH;
	long count = 0, next = 0;

	for (bool more = true; more || room < DEPTH; more = more && raw_now() < start + TURN_NS) {
		struct io_uring_cqe *cqe;

		for (; more && room; room--, next++)
			io_uring_prep_read(io_uring_get_sqe(ring), disk, sectors[next % DEPTH],
					   SECTOR, next % 1024 * 16 * SECTOR);
		if (io_uring_submit_and_wait(ring, 1) < 0)
			errx(1, "io_uring_submit_and_wait failed");
		for (; !io_uring_peek_cqe(ring, &cqe); room++, count++) {
			if (cqe->res != SECTOR)
				errx(1, "a read gave %d", cqe->res);
			io_uring_cqe_seen(ring, cqe);
		}
	}
	return rate_since(start, count);
}

static void compare(struct client *client, bool empty, int disk, struct io_uring *ring)
{
	const char *name = empty ? "empty" : "one task";
	double theirs = read_rate(disk), ours = npu_rate(client, 1);

	bench_sample(1e6 / theirs, "us", NULL, "NVMe: round trip");
	bench_sample(1e6 / ours, "us", NULL, "%s: round trip", name);
	bench_sample(theirs / ours, "x", empty ? NULL : "<=0.8", "%s: round trip / NVMe", name);

	theirs = uring_rate(ring, disk);
	ours = npu_rate(client, DEPTH);
	bench_sample(theirs, "/s", NULL, "NVMe: rate at depth %d", DEPTH);
	bench_sample(ours, "/s", NULL, "%s: rate at depth %d", name, DEPTH);
	bench_sample(ours / theirs, "x", empty ? NULL : ">=0.9", "%s: rate at depth %d / NVMe",
		     name, DEPTH);

	ours = crowd_rate(1, empty);
	bench_sample(crowd_rate(CLIENTS, empty) / ours, "x", empty ? ">=0.8" : NULL,
		     "%s: rate of %d clients / one", name, CLIENTS);
}

int main(int argc, char **argv)
{
	struct client empty, one_task;
	struct io_uring ring;
	int disk;

	if (argc != 2)
		errx(2, "usage: submission_bench BLOCK_DEVICE");
	disk = open(argv[1], O_RDONLY | O_DIRECT);
	if (disk < 0)
		err(1, "%s", argv[1]);
	if (io_uring_queue_init(DEPTH, &ring, 0))
		errx(1, "io_uring is not available");
	client_open(&empty, true);
	client_open(&one_task, false);

	for (int round = 0; round < ROUNDS; round++) {
		compare(&empty, true, disk, &ring);
		compare(&one_task, false, disk, &ring);
	}
	return 0;
}
