// SPDX-License-Identifier: MIT
/* Finds the intact chunks of a capture, wherever they are in the file, and reads them in order. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd_errors.h>

#include "capture_chunks.h"
#include "util.h"

#define SEARCH_BYTES 16384

/* Gives the number of bytes read, which is less than @size only at the end of the file. */
static ssize_t read_at(const struct chunk_source *source, void *data, size_t size, uint64_t offset)
{
	size_t done = 0;

	while (done < size) {
		ssize_t n = pread(source->fd, (char *)data + done, size - done,
				  (off_t)(offset + done));

		if (n < 0 && errno != EINTR)
			return npu_fail(-errno, "cannot read the capture %s: %m", source->path);
		if (n == 0)
			break;
		done += n > 0 ? n : 0;
	}
	return (ssize_t)done;
}

static int read_header(struct chunk_source *source)
{
	struct capture_header *header = &source->header;
	ssize_t size = read_at(source, header, sizeof(*header), 0);
	const char *path = source->path;

	if (size < 0)
		return (int)size;
	if (size == 0)
		return npu_fail(-ENOEXEC, "%s is empty; make a capture with npu record", path);
	if (memcmp(header->magic, CAPTURE_MAGIC, size < 8 ? size : 8) != 0)
		return npu_fail(-ENOEXEC, "%s is not a capture; make one with npu record", path);
	if (size >= offsetof(struct capture_header, first_chunk) &&
	    header->major != NPU_CAPTURE_VERSION_MAJOR)
		return npu_fail(
			-EOPNOTSUPP,
			"%s is a capture of version %u.%u, and this libnpu reads version %u; upgrade it",
			path, header->major, header->minor, NPU_CAPTURE_VERSION_MAJOR);
	if (size < sizeof(*header))
		return npu_fail(-EBADMSG, "the capture %s is cut short inside its header", path);
	if (header->checksum != header_checksum(header, 0))
		return npu_fail(-EBADMSG, "the header of the capture %s is damaged", path);
	header->description[sizeof(header->description) - 1] = '\0';
	return 0;
}

static bool is_chunk(const struct chunk_source *source, const struct chunk_header *chunk,
		     uint64_t offset)
{
	return !memcmp(chunk->magic, CHUNK_MAGIC, sizeof(chunk->magic)) &&
	       chunk->checksum == header_checksum(chunk, source->header.seed) &&
	       chunk->raw_size <= CHUNK_MAX_BYTES &&
	       chunk->stored_size <= ZSTD_COMPRESSBOUND(CHUNK_MAX_BYTES) &&
	       offset + sizeof(*chunk) + chunk->stored_size <= source->file_size;
}

/* Returns 1 if a chunk starts at @offset, and otherwise 0. */
static int read_chunk_header(const struct chunk_source *source, uint64_t offset,
			     struct chunk_header *chunk)
{
	ssize_t size = read_at(source, chunk, sizeof(*chunk), offset);

	if (size < 0)
		return (int)size;
	return size == sizeof(*chunk) && is_chunk(source, chunk, offset);
}

/* Move *@offset to the first chunk at or after it. Returns 0 if there is none. */
static int find_chunk(const struct chunk_source *source, uint64_t *offset,
		      struct chunk_header *chunk)
{
	int found = read_chunk_header(source, *offset, chunk);

	while (!found) {
		char window[SEARCH_BYTES];
		ssize_t size = read_at(source, window, sizeof(window), *offset);

		if (size < (ssize_t)sizeof(*chunk))
			return size < 0 ? (int)size : 0;
		for (size_t i = 0; i + sizeof(*chunk) <= size; i++, ++*offset) {
			if (window[i] != CHUNK_MAGIC[0])
				continue;
			memcpy(chunk, window + i, sizeof(*chunk));
			if (is_chunk(source, chunk, *offset))
				return 1;
		}
	}
	return found;
}

static int add_run(struct chunk_source *source, uint64_t sequence, uint64_t offset)
{
	size_t count = source->nr_runs;

	if (!(count & (count - 1))) {
		struct chunk_run *runs = reallocarray(source->runs, count ? count * 2 : 1,
						      sizeof(*runs));

		if (!runs)
			return npu_fail_nomem();
		source->runs = runs;
	}
	source->runs[source->nr_runs++] = (struct chunk_run){ sequence, offset, offset };
	return 0;
}

static int compare_runs(const void *a, const void *b)
{
	const struct chunk_run *x = a, *y = b;

	return (x->sequence > y->sequence) - (x->sequence < y->sequence);
}

static int find_runs(struct chunk_source *source)
{
	uint64_t offset = source->header.first_chunk, next_sequence = 0, end = 0;
	struct chunk_header chunk;
	int found;

	while ((found = find_chunk(source, &offset, &chunk)) > 0) {
		if (!source->nr_runs || offset != end || chunk.sequence != next_sequence) {
			if (add_run(source, chunk.sequence, offset))
				return -ENOMEM;
		}
		if (chunk.sequence >= source->newest.sequence)
			source->newest = chunk;
		next_sequence = chunk.sequence + 1;
		offset += sizeof(chunk) + chunk.stored_size;
		source->runs[source->nr_runs - 1].end = end = offset;
	}
	if (source->nr_runs)
		qsort(source->runs, source->nr_runs, sizeof(*source->runs), compare_runs);
	return found;
}

int npu_source_open(struct chunk_source *source, int fd, const char *path)
{
	struct stat st;
	int err;

	*source =
		(struct chunk_source){ .fd = -1, .path = strdup(path), .zstd = ZSTD_createDCtx() };
	if (!source->path || !source->zstd)
		return npu_fail_nomem();

	source->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (source->fd < 0 || fstat(source->fd, &st))
		return npu_fail(-errno, "cannot open the capture %s: %m", path);
	if (S_ISDIR(st.st_mode))
		return npu_fail(-EISDIR, "%s is a directory; name the capture file in it", path);
	if (!S_ISREG(st.st_mode))
		return npu_fail(-ESPIPE, "%s is not a regular file; save the capture to one", path);
	source->file_size = st.st_size;

	err = read_header(source);
	return err ? err : find_runs(source);
}

void npu_source_close(struct chunk_source *source)
{
	if (source->fd >= 0)
		close(source->fd);
	ZSTD_freeDCtx(source->zstd);
	free(source->runs);
	free(source->stored);
	free(source->payload);
	free(source->path);
}

void npu_source_rewind(struct chunk_source *source)
{
	source->run = 0;
	source->offset = 0;
}

/* The buffer grows as the data turns out to need it, not as far as the header claims at once. */
static int decompress(struct chunk_source *source, const struct chunk_header *chunk)
{
	uint64_t room = 16ULL * chunk->stored_size + 4096;

	for (;; room = 2ULL * source->payload_capacity) {
		size_t size;

		if (npu_chunk_reserve(&source->payload, &source->payload_capacity,
				      room <= chunk->raw_size ? room : chunk->raw_size + 1))
			return -ENOMEM;
		size = ZSTD_decompressDCtx(source->zstd, source->payload, source->payload_capacity,
					   source->stored, chunk->stored_size);
		if (ZSTD_getErrorCode(size) != ZSTD_error_dstSize_tooSmall ||
		    source->payload_capacity >= chunk->raw_size)
			return size == chunk->raw_size;
	}
}

/* Returns 1, or 0 if it is damaged. */
static int read_payload(struct chunk_source *source, const struct chunk_header *chunk,
			uint64_t offset)
{
	ssize_t size;

	if (npu_chunk_reserve(&source->stored, &source->stored_capacity, chunk->stored_size + 1))
		return -ENOMEM;
	size = read_at(source, source->stored, chunk->stored_size, offset);
	if (size < 0)
		return (int)size;
	if (size != chunk->stored_size ||
	    XXH3_64bits_withSeed(source->stored, size, source->header.seed) !=
		    chunk->payload_checksum)
		return 0;
	return decompress(source, chunk);
}

int npu_source_next(struct chunk_source *source, struct chunk_header *chunk)
{
	while (source->run < source->nr_runs) {
		const struct chunk_run *run = &source->runs[source->run];
		uint64_t offset = run->offset + source->offset;
		int found = offset < run->end ? read_chunk_header(source, offset, chunk) : 0;

		if (found < 0)
			return found;
		/* A recorder that is still at work may have overwritten the run since it was found. */
		if (!found || chunk->sequence > source->newest.sequence) {
			source->run++;
			source->offset = 0;
			continue;
		}
		source->offset += sizeof(*chunk) + chunk->stored_size;
		found = read_payload(source, chunk, offset + sizeof(*chunk));
		if (found)
			return found;
	}
	return 0;
}
