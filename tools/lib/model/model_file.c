// SPDX-License-Identifier: MIT
/* Writing and reading .npu files. */
#include <assert.h>
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include <npu/graph.h>

#include "model_file.h"
#include "util.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "structures are stored as they are");
static_assert(sizeof(struct npu_file_header) == 248 && sizeof(struct npu_file_io) == 52 &&
		      sizeof(struct drm_npu_layer) == 24 && sizeof(struct drm_npu_map_entry) == 12,
	      "version 2 of the format fixes these sizes");

#define SECTION_ALIGN	       8
#define VERSION_1_HEADER_BYTES offsetof(struct npu_file_header, sections[NPU_FILE_STATES])

static const size_t element_sizes[NPU_FILE_NR_SECTIONS] = {
	[NPU_FILE_TASKS] = sizeof(struct npu_task),
	[NPU_FILE_WEIGHTS] = 1,
	[NPU_FILE_INPUTS] = sizeof(struct npu_file_io),
	[NPU_FILE_OUTPUTS] = sizeof(struct npu_file_io),
	[NPU_FILE_IO_NAMES] = 1,
	[NPU_FILE_LAYERS] = sizeof(struct drm_npu_layer),
	[NPU_FILE_STRINGS] = 1,
	[NPU_FILE_MAP] = sizeof(struct drm_npu_map_entry),
	[NPU_FILE_STATES] = sizeof(struct npu_file_io),
	[NPU_FILE_FIRST_STATE] = 1,
	[NPU_FILE_SIGNATURE_NAMES] = 1,
};

/* A file in memory, with a copy of its header that is aligned. */
struct image {
	struct npu_file_header header;
	char *data;
};

static char *section_data(const struct image *image, enum npu_file_section_id id)
{
	return image->data + image->header.sections[id].offset;
}

static uint32_t section_count(const struct image *image, enum npu_file_section_id id)
{
	return image->header.sections[id].bytes / element_sizes[id];
}

uint64_t npu_model_file_checksum(const void *data, size_t size)
{
	size_t before = offsetof(struct npu_file_header, checksum);
	size_t after = before + sizeof(uint64_t);

	return XXH64((const char *)data + after, size - after, XXH64(data, before, 0));
}

/* Write the names of all tensors, or those in the @signature, unless @to is NULL. Returns their size. */
static uint64_t put_names(const struct npu_model *model, bool signature, char *to)
{
	const struct npu_model_io *lists[] = { model->inputs, model->outputs, model->states };
	const uint32_t counts[] = { model->nr_inputs, model->nr_outputs, model->nr_states };
	uint64_t bytes = 0;

	for (size_t k = 0; k < ARRAY_SIZE(lists); k++) {
		for (uint32_t i = 0; i < counts[k]; i++) {
			const struct npu_tensor_info *info = &lists[k][i].info;
			const char *name = signature ? info->signature_name : info->name;

			if (to)
				memcpy(to + bytes, name, strlen(name) + 1);
			bytes += strlen(name) + 1;
		}
	}
	return bytes;
}

static void lay_out(struct npu_file_header *header, const struct npu_model *model)
{
	const uint64_t counts[NPU_FILE_NR_SECTIONS] = {
		[NPU_FILE_TASKS] = model->nr_tasks,
		[NPU_FILE_WEIGHTS] = model->weight_bytes,
		[NPU_FILE_INPUTS] = model->nr_inputs,
		[NPU_FILE_OUTPUTS] = model->nr_outputs,
		[NPU_FILE_IO_NAMES] = put_names(model, false, NULL),
		[NPU_FILE_LAYERS] = model->nr_layers,
		[NPU_FILE_STRINGS] = model->string_bytes,
		[NPU_FILE_MAP] = model->nr_map_entries,
		[NPU_FILE_STATES] = model->nr_states,
		[NPU_FILE_FIRST_STATE] = model->state_bytes,
		[NPU_FILE_SIGNATURE_NAMES] = put_names(model, true, NULL),
	};

	*header = (struct npu_file_header){
		.major = NPU_FILE_MAJOR,
		.minor = NPU_FILE_MINOR,
		.header_bytes = sizeof(*header),
		.file_bytes = sizeof(*header),
		.hash = model->hash,
		.scratch_bytes = model->scratch_bytes,
		.sram_bytes = model->sram_bytes,
		.isa_version = NPU_ISA_VERSION,
		.flags = (model->strip ? NPU_FILE_STRIPPED : 0) |
			 (model->keep_tensors ? NPU_FILE_KEEP_TENSORS : 0),
		.target = model->target,
	};
	memcpy(header->magic, NPU_FILE_MAGIC, sizeof(header->magic));
	memcpy(header->name, model->name, strnlen(model->name, sizeof(header->name) - 1));

	for (int id = 0; id < NPU_FILE_NR_SECTIONS; id++) {
		header->file_bytes += -header->file_bytes % SECTION_ALIGN;
		header->sections[id].offset = header->file_bytes;
		header->sections[id].bytes = counts[id] * element_sizes[id];
		header->file_bytes += counts[id] * element_sizes[id];
	}
}

static void put_section(struct image *image, enum npu_file_section_id id, const void *data)
{
	if (section_count(image, id))
		memcpy(section_data(image, id), data, image->header.sections[id].bytes);
}

static void put_ios(struct image *image, enum npu_file_section_id id,
		    const struct npu_model_io *ios)
{
	for (size_t i = 0; i < section_count(image, id); i++) {
		const struct npu_tensor_info *info = &ios[i].info;
		struct npu_file_io record = {
			.type = info->type,
			.device_type = info->device_type,
			.rank = info->rank,
			.scale = info->scale,
			.zero_point = info->zero_point,
			.slot = ios[i].slot,
			.offset = ios[i].offset,
		};

		memcpy(record.shape, info->shape, sizeof(record.shape));
		memcpy(section_data(image, id) + i * sizeof(record), &record, sizeof(record));
	}
}

int npu_model_save(const struct npu_model *model, const char *path)
{
	struct image image;
	int err;

	lay_out(&image.header, model);
	if (image.header.file_bytes > NPU_MAX_MODEL_FILE_BYTES)
		return npu_fail(-E2BIG, "the compiled model passes the limit of %u MiB for a file",
				NPU_MAX_MODEL_FILE_BYTES >> 20);
	image.data = calloc(1, image.header.file_bytes);
	if (!image.data)
		return npu_fail_nomem();

	put_section(&image, NPU_FILE_TASKS, model->tasks);
	put_section(&image, NPU_FILE_WEIGHTS, model->weights);
	put_ios(&image, NPU_FILE_INPUTS, model->inputs);
	put_ios(&image, NPU_FILE_OUTPUTS, model->outputs);
	put_ios(&image, NPU_FILE_STATES, model->states);
	put_names(model, false, section_data(&image, NPU_FILE_IO_NAMES));
	put_names(model, true, section_data(&image, NPU_FILE_SIGNATURE_NAMES));
	put_section(&image, NPU_FILE_FIRST_STATE, model->first_state);
	put_section(&image, NPU_FILE_LAYERS, model->layers);
	put_section(&image, NPU_FILE_STRINGS, model->strings);
	put_section(&image, NPU_FILE_MAP, model->map);

	memcpy(image.data, &image.header, sizeof(image.header));
	image.header.checksum = npu_model_file_checksum(image.data, image.header.file_bytes);
	memcpy(image.data, &image.header, sizeof(image.header));

	err = npu_file_write(path, image.data, image.header.file_bytes);
	free(image.data);
	return err;
}

bool npu_model_file_detect(const void *data, size_t size)
{
	size_t length = strlen(NPU_FILE_MAGIC);

	return size >= length && !memcmp(data, NPU_FILE_MAGIC, length);
}

static size_t header_bytes(const struct npu_file_header *header)
{
	return header->major == 1 ? VERSION_1_HEADER_BYTES : sizeof(*header);
}

/* Is the file whole, and of a version that we know? */
static int read_header(struct npu_file_header *header, const void *data, size_t size)
{
	memset(header, 0, sizeof(*header));
	memcpy(header, data, size < sizeof(*header) ? size : sizeof(*header));
	memset((char *)header + header_bytes(header), 0, sizeof(*header) - header_bytes(header));

	if (header->major > NPU_FILE_MAJOR)
		return npu_fail(
			-EOPNOTSUPP,
			"the compiled model has format version %u.%u, and this libnpu reads "
			"up to version %d. Update libnpu, or compile the model again",
			header->major, header->minor, NPU_FILE_MAJOR);
	if (size < header_bytes(header) || size < header->file_bytes)
		return npu_fail(
			-EBADMSG,
			"the compiled model is truncated, at %zu bytes. Copy or compile it again",
			size);
	if (size > header->file_bytes || header->checksum != npu_model_file_checksum(data, size))
		return npu_fail(-EINVAL, "its checksum is wrong");
	if (header->isa_version != NPU_ISA_VERSION)
		return npu_fail(
			-EOPNOTSUPP,
			"the model is compiled for instruction set %u, and this libnpu knows "
			"%d. Compile the model again",
			header->isa_version, NPU_ISA_VERSION);
	return 0;
}

static int check_header(const struct npu_file_header *header)
{
	uint64_t end = header->header_bytes;

	if (!header->major || end < header_bytes(header) || !header->name[0] ||
	    !memchr(header->name, '\0', sizeof(header->name)))
		return npu_fail(-EINVAL, "its header is not valid");

	/* Sections stand in order, so together they are no larger than the file. */
	for (int id = 0; id < (header->major == 1 ? NPU_FILE_STATES : NPU_FILE_NR_SECTIONS); id++) {
		const struct npu_file_section *section = &header->sections[id];

		if (section->offset < end || section->bytes % element_sizes[id])
			return npu_fail(-EINVAL, "section %d is misplaced", id);
		end = (uint64_t)section->offset + section->bytes;
	}
	return end > header->file_bytes ? npu_fail(-EINVAL, "a section passes its end") : 0;
}

static void *copy_section(const struct image *image, enum npu_file_section_id id)
{
	size_t bytes = image->header.sections[id].bytes;
	void *copy = malloc(bytes ?: 1);

	return copy ? memcpy(copy, section_data(image, id), bytes) : NULL;
}

static int read_io(struct npu_model_io *io, const void *data)
{
	struct npu_file_io record;
	int64_t shape[NPU_MAX_RANK];
	size_t element_size;
	uint32_t bytes;
	int err;

	memcpy(&record, data, sizeof(record));
	element_size = npu_type_size(record.type) ?: 1;
	for (uint32_t i = 0; i < NPU_MAX_RANK; i++)
		shape[i] = record.shape[i];
	err = npu_shape_bytes(record.type, record.rank, shape, &bytes);
	if (err)
		return err;

	io->slot = record.slot;
	io->offset = record.offset;
	io->info = (struct npu_tensor_info){
		.type = record.type,
		.rank = record.rank,
		.bytes = bytes,
		.scale = record.scale,
		.zero_point = record.zero_point,
		.device_type = record.device_type,
		.device_bytes = bytes / element_size * npu_type_size(record.device_type),
	};
	memcpy(io->info.shape, record.shape, record.rank * sizeof(*record.shape));
	return 0;
}

/* Take the name at *@at in section @id. Where there is no such section, names are empty. */
static int read_name(const struct image *image, enum npu_file_section_id id, uint32_t *at,
		     const char **copy)
{
	const char *name = section_count(image, id) ? section_data(image, id) + *at : "";

	if (section_count(image, id) && !memchr(name, '\0', section_count(image, id) - *at))
		return npu_fail(-EINVAL, "an input or output has no name");
	*at += strlen(name) + 1;
	*copy = strdup(name);
	return *copy ? 0 : npu_fail_nomem();
}

/* @name_at has the offsets of the next names in their two sections. */
static int read_ios(const struct image *image, enum npu_file_section_id id, uint32_t *name_at,
		    struct npu_model_io **ios, uint32_t *count)
{
	if (section_count(image, id) > NPU_MAX_GRAPH_TENSORS)
		return npu_fail(-EINVAL, "it has too many inputs or outputs");
	*ios = calloc(section_count(image, id) ?: 1, sizeof(**ios));
	if (!*ios)
		return npu_fail_nomem();
	*count = section_count(image, id);

	for (size_t i = 0; i < *count; i++) {
		struct npu_tensor_info *info = &(*ios)[i].info;
		int err = read_io(&(*ios)[i], section_data(image, id) + i * element_sizes[id]);

		err = err ?: read_name(image, NPU_FILE_IO_NAMES, &name_at[0], &info->name);
		err = err   ?:
			      read_name(image, NPU_FILE_SIGNATURE_NAMES, &name_at[1],
					&info->signature_name);
		if (err)
			return err;
	}
	return 0;
}

static int read_model(const struct image *image, struct npu_model *model)
{
	const struct npu_file_header *header = &image->header;
	uint32_t name_at[2] = { 0 };
	int err;

	*model = (struct npu_model){
		.name = strdup(header->name),
		.target = header->target,
		.strip = header->flags & NPU_FILE_STRIPPED,
		.keep_tensors = header->flags & NPU_FILE_KEEP_TENSORS,
		.tasks = copy_section(image, NPU_FILE_TASKS),
		.nr_tasks = section_count(image, NPU_FILE_TASKS),
		.sram_bytes = header->sram_bytes,
		.weights = copy_section(image, NPU_FILE_WEIGHTS),
		.weight_bytes = section_count(image, NPU_FILE_WEIGHTS),
		.scratch_bytes = header->scratch_bytes,
		.layers = copy_section(image, NPU_FILE_LAYERS),
		.nr_layers = section_count(image, NPU_FILE_LAYERS),
		.strings = copy_section(image, NPU_FILE_STRINGS),
		.string_bytes = section_count(image, NPU_FILE_STRINGS),
		.map = copy_section(image, NPU_FILE_MAP),
		.nr_map_entries = section_count(image, NPU_FILE_MAP),
		.first_state = copy_section(image, NPU_FILE_FIRST_STATE),
		.state_bytes = section_count(image, NPU_FILE_FIRST_STATE),
	};
	if (!model->name || !model->tasks || !model->weights || !model->layers || !model->strings ||
	    !model->map || !model->first_state)
		return npu_fail_nomem();

	err = read_ios(image, NPU_FILE_INPUTS, name_at, &model->inputs, &model->nr_inputs);
	if (!err)
		err = read_ios(image, NPU_FILE_OUTPUTS, name_at, &model->outputs,
			       &model->nr_outputs);
	if (!err)
		err = read_ios(image, NPU_FILE_STATES, name_at, &model->states, &model->nr_states);
	if (!err)
		err = npu_model_seal(model);
	if (!err && model->hash != header->hash)
		err = npu_fail(-EINVAL, "its program does not have its hash");
	return err;
}

int npu_model_file_parse(const void *data, size_t size, struct npu_model **model)
{
	struct image image = { .data = (char *)data };
	int err;

	*model = NULL;
	err = read_header(&image.header, data, size) ?: check_header(&image.header);
	if (!err) {
		*model = calloc(1, sizeof(**model));
		err = *model ? read_model(&image, *model) : npu_fail_nomem();
	}
	if (!err)
		return 0;

	npu_model_close(*model);
	*model = NULL;
	if (err != -EINVAL)
		return err;
	return npu_fail(-EBADMSG, "the compiled model is damaged: %s. Copy or compile it again",
			npu_last_error());
}
