/* SPDX-License-Identifier: MIT */
/* The lower layer of a capture: compressed, checksummed chunks in a file that may be a ring. */
#ifndef NPU_CAPTURE_CHUNKS_H
#define NPU_CAPTURE_CHUNKS_H

#include <zstd.h>

#include "capture_format.h"

struct chunk_sink {
	int fd;
	char *path;
	struct capture_header header;
	ZSTD_CCtx *zstd;
	uint8_t *buffer;
	size_t capacity;
	uint64_t sequence;
	uint64_t offset; /* of the next chunk */
	uint64_t file_size;
	bool wrapped;
};

/* Writes to a copy of @fd, which messages call @path. npu_sink_close() follows, even a failure. */
int npu_sink_open(struct chunk_sink *sink, int fd, const char *path,
		  const struct npu_capture_opts *opts);
void npu_sink_close(struct chunk_sink *sink);

/* The caller fills in the flags, time and counts of @chunk, and this the rest. */
int npu_sink_write(struct chunk_sink *sink, struct chunk_header *chunk, const void *payload,
		   size_t size);

/* Chunks that follow one another both in the file and in sequence. */
struct chunk_run {
	uint64_t sequence;
	uint64_t offset;
	uint64_t end;
};

struct chunk_source {
	int fd;
	char *path;
	uint64_t file_size;
	struct capture_header header;
	struct chunk_header newest; /* all zero if there are no chunks */
	ZSTD_DCtx *zstd;
	struct chunk_run *runs; /* by sequence */
	size_t nr_runs;
	size_t run; /* where reading stands */
	uint64_t offset;
	uint8_t *stored;
	size_t stored_capacity;
	uint8_t *payload;
	size_t payload_capacity;
};

/* npu_source_close() follows, whatever this returns. */
int npu_source_open(struct chunk_source *source, int fd, const char *path);
void npu_source_close(struct chunk_source *source);
void npu_source_rewind(struct chunk_source *source);

/* Get the next intact chunk, with its entries in @source->payload. Returns 1, or 0 at the end. */
int npu_source_next(struct chunk_source *source, struct chunk_header *chunk);

/* Make *@buffer at least @size bytes long, keeping its content. */
int npu_chunk_reserve(uint8_t **buffer, size_t *capacity, size_t size);

/* npu_capture_open() on a copy of @fd. @name stands for it in messages. */
int npu_capture_open_fd(int fd, const char *name, struct npu_capture **result);

/* A capture, in memory, of the one request of npu_profile_estimate(). */
int npu_capture_estimate(const struct npu_model *model, const struct npu_target *target,
			 struct npu_capture **result);

#endif /* NPU_CAPTURE_CHUNKS_H */
