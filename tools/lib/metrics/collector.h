/* SPDX-License-Identifier: MIT */
/*
 * The parts of a collector.
 *
 * A source is where counts come from: open devices and, unless their totals will do, a reader of the
 * log. Collectors of one scope share it, so that their number is bound neither by the driver's limit
 * on readers nor by that on open files. A buffer holds what one collector has counted.
 */
#ifndef LIBNPU_COLLECTOR_H
#define LIBNPU_COLLECTOR_H

#include <sys/queue.h>

#include <npu/log.h>
#include <npu/metrics.h>

/**
 * struct npu_source_key - What makes two sources the same.
 * @filter: For the reader; its devices are those that were asked for.
 * @uses_log: False if the devices' totals are all that is needed.
 * @nr_devices: How many devices that came to.
 * @indices: Which.
 */
struct npu_source_key {
	struct npu_log_opts filter;
	bool uses_log;
	int nr_devices;
	int indices[NPU_MAX_DEVICES];
};

/**
 * struct npu_source - The devices and the reader of one scope.
 * @key: Which.
 * @devices: One for each of the key's indices.
 * @log: The reader, while a collector that needs it is enabled.
 * @refs: Its collectors.
 * @enabled: Those that are enabled.
 * @link: Its place among all sources.
 */
struct npu_source {
	struct npu_source_key key;
	struct npu_device *devices[NPU_MAX_DEVICES];
	struct npu_log *log;
	unsigned int refs;
	LIST_HEAD(, npu_collector) enabled;
	LIST_ENTRY(npu_source) link;
};

int npu_source_key_init(struct npu_source_key *key, const struct npu_collector_opts *opts);
bool npu_source_key_equal(const struct npu_source_key *a, const struct npu_source_key *b);

/* -EACCES if the caller would see only part of what @key asks for. */
int npu_source_create(const struct npu_source_key *key, struct npu_source **created);
void npu_source_destroy(struct npu_source *source);

int npu_source_open_log(struct npu_source *source);
void npu_source_close_log(struct npu_source *source);

/* Set @sample's unfinished requests, and flag it if there are any or a device has gone. */
void npu_source_note_state(struct npu_source *source, bool unfinished, struct npu_sample *sample);

/**
 * struct npu_sample_buffer - A ring of unread samples.
 * @samples: Room for @capacity.
 * @capacity: At least 1.
 * @first: The place of the oldest.
 * @count: How many there are.
 * @fd: An eventfd that is readable while @count is not 0; -1 until somebody asks for it.
 */
struct npu_sample_buffer {
	struct npu_sample *samples;
	size_t capacity;
	size_t first;
	size_t count;
	int fd;
};

int npu_sample_buffer_init(struct npu_sample_buffer *buffer, size_t capacity);
void npu_sample_buffer_fini(struct npu_sample_buffer *buffer);
int npu_sample_buffer_fd(struct npu_sample_buffer *buffer);
void npu_sample_buffer_push(struct npu_sample_buffer *buffer, const struct npu_sample *sample);

/* Take up to @max, or with NULL @samples drop them. Returns how many. */
size_t npu_sample_buffer_pop(struct npu_sample_buffer *buffer, struct npu_sample *samples,
			     size_t max);

void npu_record_sample(const struct drm_npu_request_record *record, struct npu_sample *sample);

#endif /* LIBNPU_COLLECTOR_H */
