/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Work for observers to count, with the sum of its results to compare them with. Functions that
 * return int give 0 or a negative errno.
 */
#ifndef SELFTESTS_TRAFFIC_H
#define SELFTESTS_TRAFFIC_H

#include <string.h>

#include "perf.h"
#include "raw.h"

#define TRAFFIC_BYTES 4096

/* For the harness: two sets of counters are equal, and not for being empty. */
#define EXPECT_COUNTERS(expected, seen)                                    \
	do {                                                               \
		struct npu_counters want_ = (expected), got_ = (seen);     \
                                                                           \
		EXPECT_NE(0, want_.v[NPU_COUNTER_BUSY_CYCLES]);            \
		for (int i_ = 0; i_ < NPU_NR_COUNTERS; i_++) {             \
			EXPECT_EQ(want_.v[i_], got_.v[i_])                 \
			TH_LOG("%s of %s", perf_counter_names[i_], #seen); \
		}                                                          \
	} while (0)

/* A client with the model "copy", which moves TRAFFIC_BYTES in and out. */
struct traffic {
	int fd;
	uint64_t model;
	struct raw_buffer input, output;
	struct drm_npu_binding slots[RAW_COPY_SLOTS];
	struct drm_npu_request request;
	struct npu_counters *sum; /* of the results collected; shared with children */
};

/* The model idles for @us between its two transfers. */
int traffic_open(struct traffic *traffic, unsigned int device, uint32_t us);
void traffic_close(struct traffic *traffic);

/* Collect request @id, or any for 0, and add it to the sum. */
int traffic_collect(struct traffic *traffic, uint64_t id);
/* Run @count requests one after another. Threads and children may do so at the same time. */
int traffic_run(struct traffic *traffic, unsigned int count);
/* The same in a child, which first moves to @cgroup unless that is NULL. */
int traffic_run_in_child(struct traffic *traffic, unsigned int count, const char *cgroup);

struct npu_counters counters_plus(struct npu_counters a, struct npu_counters b);

/* Another process, which keeps a device busy with small requests while it is told to. */
struct hammer {
	struct traffic traffic;
	pid_t pid;
	int socket;
};

/* It begins at rest. Start it before the caller's own perf events, which it would inherit. */
int hammer_open(struct hammer *hammer, unsigned int device);
void hammer_close(struct hammer *hammer);
/* These return once a request has ended, and once all have. */
int hammer_start(struct hammer *hammer);
int hammer_stop(struct hammer *hammer);

/* Keep the calling thread on one CPU. */
int pin_to_cpu(int cpu);

#endif /* SELFTESTS_TRAFFIC_H */
