/* SPDX-License-Identifier: MIT */
/* The clients of any accelerator, from the keys of the kernel's "DRM client usage stats". */
#ifndef NPU_FDINFO_H
#define NPU_FDINFO_H

#include <npu/log.h>

#include "index.h"

#define FDINFO_MAX_ENGINES 16
#define FDINFO_NAME_SIZE   32
#define FDINFO_OTHER_NODES 32

/* A driver that gives no ID has its files told apart by process alone. */
#define FDINFO_NO_CLIENT_ID (1ULL << 63)

/* What drm-engine-NAME and its relatives say. */
struct fdinfo_engine {
	char name[FDINFO_NAME_SIZE];
	bool has_ns;
	uint64_t ns;
	uint64_t cycles;
	uint64_t total_cycles;
	uint64_t hz;
	uint64_t capacity;
};

/**
 * struct fdinfo_client - An open file, however many descriptors and processes have it.
 * @key: Its device's index, its drm-client-id, and its driver.
 * @pid: The lowest of those processes.
 * @has_memory: Whether the driver tells of memory.
 * @memory: Bytes in all regions.
 * @share: Of its engines' time since the scan before; NaN if the driver does not tell.
 * @nr_engines: How many engines it names.
 * @engines: Their counts, which never go back.
 */
struct fdinfo_client {
	struct key key;
	uint32_t pid;
	bool has_memory;
	uint64_t memory;
	double share;
	size_t nr_engines;
	struct fdinfo_engine engines[FDINFO_MAX_ENGINES];
};

/**
 * struct fdinfo_scan - Set @proc, and zero the rest.
 * @proc: Where proc is mounted.
 * @other_nodes: The nodes below /dev of the devices from DRM_NPU_FIRST_OTHER_INDEX on.
 * @clients: Of &struct fdinfo_client.
 * @nr_hidden: Processes whose descriptors the caller may not read.
 * @time_ns: When it was made.
 */
struct fdinfo_scan {
	const char *proc;
	char other_nodes[FDINFO_OTHER_NODES][DRM_NPU_NAME_SIZE];
	struct index clients;
	unsigned int nr_hidden;
	uint64_t time_ns;
};

/* Have the next scan find the clients of @source, even if its node is not in /dev/accel. */
void fdinfo_add_source(struct fdinfo_scan *scan, const struct drm_npu_source *source);

/* Scan again. Gives 0 or a negative errno. */
int fdinfo_update(struct fdinfo_scan *scan);
void fdinfo_free(struct fdinfo_scan *scan);

/* The rest of the first line of a process's @file that begins with @prefix, for free(); or NULL. */
char *fdinfo_process_line(const struct fdinfo_scan *scan, uint32_t pid, const char *file,
			  const char *prefix);

#endif /* NPU_FDINFO_H */
