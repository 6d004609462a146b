// SPDX-License-Identifier: MIT
/* Raw profiles: a header, then a request's record with its tasks as the device wrote them. */
#include <string.h>
#include <xxhash.h>

#include "profile.h"
#include "util.h"

#define RAW_MAGIC "NPURAW\r\n"

/**
 * struct raw_header - The start of a raw profile, little-endian like the record.
 * @magic: RAW_MAGIC.
 * @major: Changes when older decoders could not read the file. It keeps its place in every version.
 * @minor: Changes when fields are added to this header or to the record.
 * @header_size: Where the record starts.
 * @record_size: Its size; nothing follows it.
 * @checksum: XXH64 of the record, with seed 0.
 */
struct raw_header {
	char magic[8];
	uint16_t major;
	uint16_t minor;
	uint32_t header_size;
	uint64_t record_size;
	uint64_t checksum;
};

struct npu_decoder {
	const struct npu_model *model;
};

int npu_profile_encode(const struct npu_profile *profile, void **data, size_t *size)
{
	const struct drm_npu_record *record = profile->stored;
	struct raw_header header = {
		.major = NPU_RAW_VERSION_MAJOR,
		.minor = profile->raw_version & 0xffff,
		.header_size = sizeof(header),
		.record_size = record->size,
		.checksum = XXH64(record, record->size, 0),
	};

	memcpy(header.magic, RAW_MAGIC, sizeof(header.magic));
	*size = sizeof(header) + record->size;
	*data = malloc(*size);
	if (!*data)
		return npu_fail_nomem();
	memcpy(mempcpy(*data, &header, sizeof(header)), record, record->size);
	return 0;
}

int npu_profile_save(const struct npu_profile *profile, const char *path)
{
	size_t size;
	void *data;
	int err = npu_profile_encode(profile, &data, &size);

	if (err)
		return err;
	err = npu_file_write(path, data, size);
	free(data);
	return err;
}

static int fail_truncated(size_t size, uint64_t needed)
{
	return npu_fail(-EMSGSIZE,
			"the raw profile is truncated: it has %zu of %llu bytes; copy it again",
			size, (unsigned long long)needed);
}

static int fail_damaged(const char *reason)
{
	return npu_fail(-EBADMSG, "the raw profile is damaged: %s", reason);
}

static int read_header(const void *data, size_t size, struct raw_header *header)
{
	size_t compared = size < sizeof(header->magic) ? size : sizeof(header->magic);

	if (!size || memcmp(data, RAW_MAGIC, compared) != 0)
		return npu_fail(
			-ENOEXEC,
			"%s a raw profile; \"npu profile ID --level raw -o FILE\" writes one",
			size ? "it is not" : "it is empty, and not");
	if (size < sizeof(*header))
		return fail_truncated(size, sizeof(*header));
	memcpy(header, data, sizeof(*header));
	return 0;
}

uint32_t npu_decoder_version(void)
{
	return NPU_RAW_VERSION_MAJOR << 16 | NPU_RAW_VERSION_MINOR;
}

uint32_t npu_profile_raw_version(const struct npu_profile *profile)
{
	return profile->raw_version;
}

int npu_raw_version(const void *data, size_t size, uint32_t *version)
{
	struct raw_header header;
	int err = read_header(data, size, &header);

	if (!err)
		*version = (uint32_t)header.major << 16 | header.minor;
	return err;
}

static int check_frame(const void *data, size_t size, struct raw_header *header)
{
	int err = read_header(data, size, header);
	uint64_t total;

	if (err)
		return err;
	if (header->major > NPU_RAW_VERSION_MAJOR)
		return npu_fail(
			-EOPNOTSUPP,
			"the raw profile has version %u.%u, which is newer than the %d.x that libnpu %s reads; upgrade libnpu",
			header->major, header->minor, NPU_RAW_VERSION_MAJOR, npu_version());
	if (!header->major || header->header_size < sizeof(*header) ||
	    header->record_size < sizeof(struct drm_npu_record) || header->record_size > UINT32_MAX)
		return fail_damaged("its header is invalid");

	total = header->header_size + header->record_size;
	if (size < total)
		return fail_truncated(size, total);
	if (size > total)
		return fail_damaged("other data follows it");
	if (XXH64((const char *)data + header->header_size, header->record_size, 0) !=
	    header->checksum)
		return fail_damaged("its checksum is wrong");
	return 0;
}

static int decode(const void *data, size_t size, struct npu_profile **profile)
{
	struct drm_npu_record *record;
	struct raw_header header;
	int err = check_frame(data, size, &header);

	*profile = NULL;
	if (err)
		return err;

	/* The copy is aligned, whatever @data is. */
	record = malloc(header.record_size);
	if (!record)
		return npu_fail_nomem();
	memcpy(record, (const char *)data + header.header_size, header.record_size);
	if (npu_record_check(record, header.record_size))
		err = fail_damaged(npu_last_error());
	else if (record->type != DRM_NPU_RECORD_REQUEST)
		err = fail_damaged("it holds no request");
	if (err) {
		free(record);
		return err;
	}
	err = npu_profile_create(record, 0, NULL, profile);
	return err ? err : npu_raw_version(data, size, &(*profile)->raw_version);
}

int npu_profile_open(const char *path, struct npu_profile **profile)
{
	size_t size;
	void *data;
	int err = npu_file_read(path, "raw profile", NPU_MAX_RAW_BYTES, &data, &size);

	*profile = NULL;
	if (err)
		return err;
	err = decode(data, size, profile);
	free(data);
	return err ? npu_fail(err, "%s: %s", path, npu_last_error()) : 0;
}

int npu_decoder_create(const struct npu_model *model, struct npu_decoder **decoder)
{
	*decoder = malloc(sizeof(**decoder));
	if (!*decoder)
		return npu_fail_nomem();
	(*decoder)->model = model;
	return 0;
}

void npu_decoder_destroy(struct npu_decoder *decoder)
{
	free(decoder);
}

int npu_decoder_decode(const struct npu_decoder *decoder, const void *data, size_t size,
		       struct npu_profile **profile)
{
	int err = decode(data, size, profile);

	if (!err && decoder->model)
		err = npu_profile_bind(*profile, decoder->model);
	if (err) {
		npu_profile_free(*profile);
		*profile = NULL;
	}
	return err;
}
