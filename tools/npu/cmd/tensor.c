// SPDX-License-Identifier: MIT
/* Tensors in messages and in files. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "cli.h"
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

/* What a file of the wrong size probably is. */
static const char *size_advice(const struct npu_tensor_info *info, const char *data, uint64_t size)
{
	static const struct {
		const char *magic;
		const char *advice;
	} kinds[] = {
		{ "\x93NUMPY", "it is a .npy file; save the array with tofile() instead" },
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
		  (unsigned long long)size, index, npu_model_name(model), info->name, description,
		  info->bytes, size_advice(info, data, size));
	free(description);
}

void *tensor_read_input(const struct npu_model *model, uint32_t index, const char *path)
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
	data = cli_calloc(wanted + 2, 1);
	size = fread(data, 1, wanted + 1, file);
	if (ferror(file))
		cli_error("cannot read the input %s: %m", path);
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

static double element(enum npu_type type, const void *data, size_t index)
{
	switch (type) {
	case NPU_TYPE_INT8:
		return ((const int8_t *)data)[index];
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
