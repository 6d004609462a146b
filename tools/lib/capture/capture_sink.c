// SPDX-License-Identifier: MIT
/* Writes the chunks of a capture. Under a size limit, they wrap around over the oldest. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <npu/runtime.h>

#include "capture_chunks.h"
#include "util.h"

/* Events are mostly times, which compress poorly: a recorder's cycles are worth more. */
#define LEVEL_OF_EVENTS	     (-4)
#define LEVEL_OF_DEFINITIONS 1

int npu_chunk_reserve(uint8_t **buffer, size_t *capacity, size_t size)
{
	uint8_t *larger;

	if (size <= *capacity)
		return 0;
	size += size / 2;
	larger = realloc(*buffer, size);
	if (!larger)
		return npu_fail_nomem();
	*buffer = larger;
	*capacity = size;
	return 0;
}

static int write_failed(const struct chunk_sink *sink, int err)
{
	return npu_fail(err, "cannot write the capture %s: %s", sink->path, strerror(-err));
}

static int copy_descriptor(struct chunk_sink *sink, int fd, const struct npu_capture_opts *opts)
{
	struct stat st;

	sink->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (sink->fd < 0 || fstat(sink->fd, &st))
		return write_failed(sink, -errno);
	if (S_ISREG(st.st_mode) && st.st_size)
		return npu_fail(-EEXIST, "%s is not empty, and a capture must start its file",
				sink->path);
	if (opts->max_size && (!S_ISREG(st.st_mode) || fcntl(sink->fd, F_GETFL) & O_APPEND))
		return npu_fail(-ESPIPE,
				"a size limit needs a regular file to itself, and %s is none",
				sink->path);
	return 0;
}

static void fill_header(struct capture_header *header, const struct npu_capture_opts *opts)
{
	uint64_t now = npu_now_ns();
	struct timespec date;

	clock_gettime(CLOCK_REALTIME, &date);
	memcpy(header->magic, CAPTURE_MAGIC, sizeof(header->magic));
	header->major = NPU_CAPTURE_VERSION_MAJOR;
	header->minor = NPU_CAPTURE_VERSION_MINOR;
	header->first_chunk = sizeof(*header);
	if (getrandom(&header->seed, sizeof(header->seed), GRND_INSECURE) < 0)
		header->seed = now;
	header->start_ns = opts->start_ns ? opts->start_ns : now;
	header->realtime_ns = date.tv_sec * 1000000000ULL + date.tv_nsec - (now - header->start_ns);
	header->max_size = opts->max_size;
	if (snprintf(header->description, sizeof(header->description), "%s",
		     opts->description ? opts->description : "") >= sizeof(header->description))
		memcpy(header->description + sizeof(header->description) - 4, "...", 4);
	header->checksum = header_checksum(header, 0);
}

int npu_sink_open(struct chunk_sink *sink, int fd, const char *path,
		  const struct npu_capture_opts *opts)
{
	int err;

	*sink = (struct chunk_sink){ .fd = -1, .path = strdup(path), .zstd = ZSTD_createCCtx() };
	if (!sink->path || !sink->zstd)
		return npu_fail_nomem();
	if (opts->max_size && opts->max_size < NPU_CAPTURE_MIN_SIZE)
		return npu_fail(-EINVAL, "a capture's size limit must be at least %u KiB",
				NPU_CAPTURE_MIN_SIZE >> 10);
	err = copy_descriptor(sink, fd, opts);
	if (err)
		return err;

	fill_header(&sink->header, opts);
	sink->offset = sink->file_size = sizeof(sink->header);
	err = npu_write_all(sink->fd, &sink->header, sizeof(sink->header));
	return err ? write_failed(sink, err) : 0;
}

void npu_sink_close(struct chunk_sink *sink)
{
	if (sink->fd >= 0)
		close(sink->fd);
	ZSTD_freeCCtx(sink->zstd);
	free(sink->buffer);
	free(sink->path);
}

/*
 * A segment ends before it fills a third of the limit. With a third for its last chunk and a third
 * left unused at the wrap, it never overwrites its own definitions.
 */
static int make_room(struct chunk_sink *sink, size_t size)
{
	uint64_t limit = sink->header.max_size, first = sink->header.first_chunk;

	if (!limit)
		return 0;
	if (size > (limit - first) / 3)
		return npu_fail(
			-EFBIG,
			"the size limit of %s is too small for these models; allow %zu KiB or more",
			sink->path, size * 8 >> 10);
	if (sink->offset + size <= limit)
		return 0;

	/* What lies beyond is left from the last time round, and is the oldest of all. */
	if (ftruncate(sink->fd, (off_t)sink->offset) || lseek(sink->fd, (off_t)first, SEEK_SET) < 0)
		return write_failed(sink, -errno);
	sink->file_size = sink->offset;
	sink->offset = first;
	sink->wrapped = true;
	return 0;
}

int npu_sink_write(struct chunk_sink *sink, struct chunk_header *chunk, const void *payload,
		   size_t size)
{
	int level = chunk->flags & CHUNK_STARTS_SEGMENT ? LEVEL_OF_DEFINITIONS : LEVEL_OF_EVENTS;
	size_t bound = ZSTD_compressBound(size), stored;
	int err = npu_chunk_reserve(&sink->buffer, &sink->capacity, sizeof(*chunk) + bound);

	if (err)
		return err;
	stored = ZSTD_compressCCtx(sink->zstd, sink->buffer + sizeof(*chunk), bound, payload, size,
				   level);
	if (ZSTD_isError(stored))
		return npu_fail(-ENOMEM, "cannot compress: %s", ZSTD_getErrorName(stored));
	err = make_room(sink, sizeof(*chunk) + stored);
	if (err)
		return err;

	memcpy(chunk->magic, CHUNK_MAGIC, sizeof(chunk->magic));
	chunk->flags |= sink->wrapped ? CHUNK_WRAPPED : 0;
	chunk->stored_size = stored;
	chunk->raw_size = size;
	chunk->sequence = sink->sequence++;
	chunk->payload_checksum = XXH3_64bits_withSeed(sink->buffer + sizeof(*chunk), stored,
						       sink->header.seed);
	chunk->checksum = header_checksum(chunk, sink->header.seed);
	memcpy(sink->buffer, chunk, sizeof(*chunk));

	err = npu_write_all(sink->fd, sink->buffer, sizeof(*chunk) + stored);
	if (err)
		return write_failed(sink, err);
	sink->offset += sizeof(*chunk) + stored;
	if (sink->file_size < sink->offset)
		sink->file_size = sink->offset;
	return 0;
}
