// SPDX-License-Identifier: MIT
/* Tensors in messages and in files. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"
#include "npy.h"
#include "tensor.h"

char *tensor_describe(const struct npu_tensor_info *info)
{
	char shape[NPU_MAX_RANK * sizeof("x4294967295")] = "scalar";
	size_t used = 0;

	for (uint32_t i = 0; i < info->rank; i++)
		used += snprintf(shape + used, sizeof(shape) - used, "%s%u", i ? "x" : "",
				 info->shape[i]);
	return cli_asprintf("%s %s", npu_type_name(info->type), shape);
}

const char *tensor_name(const struct npu_tensor_info *info)
{
	return info->signature_name[0] ? info->signature_name : info->name;
}

/* What a file of the wrong size probably is. */
static const char *size_advice(const struct npu_tensor_info *info, const char *data, uint64_t size)
{
	static const struct {
		const char *magic;
		const char *advice;
	} kinds[] = {
		{ "\x89PNG", "it is a PNG picture; decode, resize and quantise it first" },
		{ "\xff\xd8\xff", "it is a JPEG picture; decode, resize and quantise it first" },
		{ "RIFF", "it is a WAV or WebP file; decode and quantise it first" },
		{ "version https://git-lfs", "it is a Git LFS pointer; run \"git lfs pull\"" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (!strncmp(data, kinds[i].magic, strlen(kinds[i].magic)))
			return kinds[i].advice;
	}
	if (npu_type_size(info->type) == 1 && size == (uint64_t)info->bytes * sizeof(float))
		return "if it holds float32, quantise it first";
	return "give the tensor's bytes alone, in row-major order";
}

static void report_size(const struct npu_model *model, uint32_t index, const char *path, FILE *file,
			const char *data, uint64_t size)
{
	const struct npu_tensor_info *info = npu_model_input(model, index);
	char *description = tensor_describe(info);
	const char *bound = size > info->bytes ? "at least " : "";
	struct stat st;

	if (!fstat(fileno(file), &st) && S_ISREG(st.st_mode)) {
		size = st.st_size;
		bound = "";
	}
	cli_error("%s has %s%llu bytes, but input %u of %s (%s, %s) needs %zu; %s", path, bound,
		  (unsigned long long)size, index, npu_model_name(model), tensor_name(info),
		  description, info->bytes, size_advice(info, data, size));
	free(description);
}

/* Check the @size bytes of a .npy file at @data, and leave only its elements there. */
static bool take_array(const struct npu_model *model, uint32_t index, const char *path, char *data,
		       size_t size)
{
	const struct npu_tensor_info *info = npu_model_input(model, index);
	char *wanted = tensor_describe(info);
	struct npy_header header;
	bool ok = false;

	if (!npy_parse(data, size, &header))
		cli_error("%s is a damaged .npy file, or does not hold plain numbers", path);
	else if (strcmp(header.description, wanted) != 0)
		cli_error("%s holds %s, but input %u of %s (%s) is %s", path, header.description,
			  index, npu_model_name(model), tensor_name(info), wanted);
	else if (size - header.bytes != info->bytes)
		cli_error("%s is %s than its header says", path,
			  size - header.bytes < info->bytes ? "shorter" : "longer");
	else
		ok = true;
	if (ok)
		npy_unpack(&header, info, data);
	free(wanted);
	return ok;
}

/* For free(); NULL after the message. */
static void *read_input(const struct npu_model *model, uint32_t index, const char *path)
{
	size_t wanted = npu_model_input(model, index)->bytes, size;
	bool is_stdin = !strcmp(path, "-");
	FILE *file = is_stdin ? stdin : fopen(path, "rbe");
	bool ok = false;
	char *data;

	if (!file) {
		cli_error("cannot open the input %s: %m", path);
		return NULL;
	}
	/* One byte more finds a file that is too long, and a NUL follows that. */
	data = cli_calloc(wanted + NPY_MAX_HEADER_BYTES + 2, 1);
	size = fread(data, 1, wanted + NPY_MAX_HEADER_BYTES + 1, file);
	if (ferror(file))
		cli_error("cannot read the input %s: %m", path);
	else if (npy_detect(data))
		ok = take_array(model, index, path, data, size);
	else if (size != wanted)
		report_size(model, index, path, file, data, size);
	else
		ok = true;
	if (!is_stdin)
		fclose(file);
	if (ok)
		return data;
	free(data);
	return NULL;
}

/* The file in @argument if that is NAME=FILE for this name, else NULL. */
static const char *file_for(const char *name, const char *argument)
{
	size_t length = strlen(name);

	return length && !strncmp(argument, name, length) && argument[length] == '=' ?
		       argument + length + 1 :
		       NULL;
}

static int fail_no_input(const struct npu_model *model, const char *argument)
{
	char *list = cli_asprintf("%s", "");
	const struct npu_tensor_info *info;

	for (uint32_t i = 0; (info = npu_model_input(model, i)); i++) {
		char *longer = cli_asprintf("%s%s%s", list, i ? ", " : "", tensor_name(info));

		free(list);
		list = longer;
	}
	cli_error("\"%s\" is no file, and names no input that is still to be given; %s has %s",
		  argument, npu_model_name(model), list);
	free(list);
	return EXIT_FAILURE;
}

/* Put the file of NAME=FILE in its place in @paths. Signature names come before the tensors' own. */
static bool place_by_name(const struct npu_model *model, const char *argument, const char **paths)
{
	const struct npu_tensor_info *info;

	for (int own = 0; own < 2; own++) {
		for (uint32_t i = 0; (info = npu_model_input(model, i)); i++) {
			const char *path = file_for(own ? info->name : info->signature_name,
						    argument);

			if (path && !paths[i]) {
				paths[i] = path;
				return true;
			}
		}
	}
	return false;
}

int tensor_read_inputs(const struct npu_model *model, char *const *arguments, uint32_t count,
		       void **data)
{
	const char **paths = (const char **)cli_calloc(2 * (size_t)count, sizeof(*paths));
	uint32_t needed = npu_model_nr_inputs(model), nr_unnamed = 0;
	const char **unnamed = paths + count;
	int status = 0;

	if (count != needed)
		status = cli_error(
			"%s has %u input%s, but --input was given %u time%s; give one for each, in order or as NAME=FILE",
			npu_model_name(model), needed, needed == 1 ? "" : "s", count,
			count == 1 ? "" : "s");
	for (uint32_t i = 0; !status && i < count; i++) {
		if (!strchr(arguments[i], '=') || !access(arguments[i], F_OK))
			unnamed[nr_unnamed++] = arguments[i];
		else if (!place_by_name(model, arguments[i], paths))
			status = fail_no_input(model, arguments[i]);
	}
	for (uint32_t i = 0; !status && i < count; i++) {
		data[i] = read_input(model, i, paths[i] ?: *unnamed++);
		status = data[i] ? 0 : EXIT_FAILURE;
	}
	free((void *)paths);
	return status;
}

static double element(enum npu_type type, const void *data, size_t index)
{
	switch (type) {
	case NPU_TYPE_INT8:
		return ((const int8_t *)data)[index];
	case NPU_TYPE_INT16:
		return ((const int16_t *)data)[index];
	case NPU_TYPE_INT32:
		return ((const int32_t *)data)[index];
	case NPU_TYPE_INT64:
		return (double)((const int64_t *)data)[index];
	case NPU_TYPE_FLOAT32:
		return ((const float *)data)[index];
	default:
		return ((const uint8_t *)data)[index];
	}
}

size_t tensor_argmax(const struct npu_tensor_info *info, const void *data, double *largest)
{
	size_t count = info->bytes / npu_type_size(info->type), best = 0;

	*largest = element(info->type, data, 0);
	for (size_t i = 1; i < count; i++) {
		if (element(info->type, data, i) > *largest) {
			*largest = element(info->type, data, i);
			best = i;
		}
	}
	return best;
}
