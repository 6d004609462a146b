// SPDX-License-Identifier: MIT
/* Opening a model: telling formats apart, naming it, and explaining a file that is no model. */
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include <npu/annotate.h>

#include "describe.h"
#include "tflite.h"
#include "util.h"

#define CONVERT_IT "Convert it to a quantised .tflite file"

#define MISTAKE(magic, message) { magic, sizeof(magic) - 1, message }

static const struct {
	const char *magic;
	size_t length;
	const char *message;
} mistakes[] = {
	MISTAKE("version https://git-lfs",
		"a Git LFS pointer, not the model itself. Fetch the model with 'git lfs pull'"),
	MISTAKE("\x1f\x8b", "compressed with gzip. Unpack it first"),
	MISTAKE("\xfd"
		"7zXZ",
		"compressed with xz. Unpack it first"),
	MISTAKE("\x28\xb5\x2f\xfd", "compressed with zstd. Unpack it first"),
	MISTAKE("PK\x03\x04", "a ZIP archive, as Keras and PyTorch models are. Unpack the .tflite "
			      "file from it, or convert the model to a quantised .tflite file"),
	MISTAKE("\x89HDF", "an HDF5 file, as Keras models are. " CONVERT_IT),
	MISTAKE("NPURAW\r\n", "a raw profile, not a model. 'npu decode MODEL RAW' reads it"),
	MISTAKE("<!DOCTYPE", "a web page, not a model. Download the raw file"),
	MISTAKE("<!doctype", "a web page, not a model. Download the raw file"),
	MISTAKE("<html", "a web page, not a model. Download the raw file"),
};

/* ONNX has no magic. It is a protobuf of a small IR version and then one of fields 2 to 8. */
static bool looks_like_onnx(const uint8_t *data, size_t size)
{
	return size > 3 && data[0] == 0x08 && data[1] && data[1] < 32 && data[2] &&
	       strchr("\x12\x1a\x22\x28\x32\x3a\x42", data[2]);
}

static int fail_not_a_model(const void *data, size_t size)
{
	if (!size)
		return npu_fail(-ENOEXEC, "the file is empty. Copy or convert the model again");
	for (size_t i = 0; i < ARRAY_SIZE(mistakes); i++)
		if (size >= mistakes[i].length &&
		    !memcmp(data, mistakes[i].magic, mistakes[i].length))
			return npu_fail(-ENOEXEC, "the file is %s", mistakes[i].message);
	if (looks_like_onnx(data, size))
		return npu_fail(-ENOEXEC, "the file looks like an ONNX model. " CONVERT_IT
					  ", as 'onnx2tf -i MODEL.onnx -oiqt' does");
	if (size < 8)
		return npu_fail(-EBADMSG, "the file is truncated: no model has only %zu bytes",
				size);
	return npu_fail(-ENOEXEC, "the file is neither a TensorFlow Lite model (.tflite) nor a "
				  "compiled one (.npu)");
}

static int open_tflite(const void *data, size_t size, const struct npu_compile_opts *opts,
		       struct npu_model **model)
{
	NPU_RANGE(NPU_EVENT_COMPILE, size);
	struct npu_graph *graph;
	int err;

	err = npu_tflite_read(data, size, opts, &graph) ?: npu_graph_compile(graph, opts, model);
	npu_graph_destroy(graph);
	return err;
}

/* Apply the options that still mean something for a model that is already compiled. */
static int adapt_compiled(struct npu_model *model, const struct npu_compile_opts *opts)
{
	if (opts->keep_tensors && !model->keep_tensors)
		return npu_fail(-EINVAL, "the model is already compiled, without keeping its "
					 "tensors. Start from the .tflite file");
	if (opts->signature || opts->nr_shapes || opts->nr_outputs)
		return npu_fail(-EINVAL,
				"the model is already compiled, so its signature, shapes and "
				"outputs are fixed. Start from the .tflite file");
	if (opts->strip)
		npu_model_strip(model);
	if (!opts->name)
		return 0;

	free(model->name);
	model->name = strdup(opts->name);
	return model->name ? 0 : npu_fail_nomem();
}

/* @opts are checked. @name is for a model that has none and is given none. */
static int open_content(const void *data, size_t size, struct npu_compile_opts *opts,
			const char *name, struct npu_model **model)
{
	int err;

	if (npu_tflite_detect(data, size)) {
		opts->name = opts->name ?: name;
		return open_tflite(data, size, opts, model);
	}
	if (!npu_model_file_detect(data, size))
		return fail_not_a_model(data, size);

	err = npu_model_file_parse(data, size, model) ?: adapt_compiled(*model, opts);
	if (err) {
		npu_model_close(*model);
		*model = NULL;
	}
	return err;
}

int npu_model_open_mem(const void *data, size_t size, const struct npu_compile_opts *opts,
		       struct npu_model **model)
{
	struct npu_compile_opts known;

	*model = NULL;
	if (size > NPU_MAX_MODEL_FILE_BYTES)
		return npu_fail(-E2BIG, "the model is larger than the limit of %u MiB",
				NPU_MAX_MODEL_FILE_BYTES >> 20);
	return npu_compile_opts_copy(&known, opts) ?: open_content(data, size, &known, NULL, model);
}

/* Take @length bytes of @text, or as many whole UTF-8 characters of them as fit. */
static void set_name(char *name, const char *text, size_t length)
{
	if (length >= DRM_NPU_NAME_SIZE) {
		length = DRM_NPU_NAME_SIZE - 1;
		while (length && (text[length] & 0xc0) == 0x80)
			length--;
	}
	if (length)
		snprintf(name, DRM_NPU_NAME_SIZE, "%.*s", (int)length, text);
}

static void name_from_path(char *name, const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *base = slash ? slash + 1 : path;
	char given[PATH_MAX], folder[PATH_MAX];

	set_name(name, base, (strrchr(base, '.') ?: base + strlen(base)) - base);
	if (strcmp(name, "model") != 0)
		return;

	snprintf(given, sizeof(given), "%s", path);
	if (realpath(dirname(given), folder)) {
		base = strrchr(folder, '/') + 1;
		set_name(name, base, strlen(base));
	}
}

int npu_model_open(const char *path, const struct npu_compile_opts *opts, struct npu_model **model)
{
	char name[DRM_NPU_NAME_SIZE] = "model";
	struct npu_compile_opts known;
	size_t size;
	void *data;
	int err;

	*model = NULL;
	err = npu_compile_opts_copy(&known, opts);
	if (!err)
		err = npu_file_read(path, "model", NPU_MAX_MODEL_FILE_BYTES, &data, &size);
	if (err)
		return err;

	name_from_path(name, path);
	err = open_content(data, size, &known, name, model);
	free(data);
	return err ? npu_fail(err, "%s: %s", path, npu_last_error()) : 0;
}
