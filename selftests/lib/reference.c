// SPDX-License-Identifier: GPL-2.0-only
#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>

#include "reference.h"
#include "util/util.h"

bool reference_path(const char *name, const char *file, char path[REFERENCE_PATH_SIZE])
{
	bool sample = !strncmp(name, "sample_", strlen("sample_"));
	const char *root = sample ? "selftests/models" : getenv("NPU_TEST_MODELS");

	snprintf(path, REFERENCE_PATH_SIZE, "%s/%s/%s", root ? root : "", name, file);
	return root && *root;
}

void *reference_read(const char *name, const char *file, size_t size)
{
	char path[REFERENCE_PATH_SIZE];
	size_t found;
	void *data;

	if (!reference_path(name, file, path) || npu_file_read(path, "tensor", size, &data, &found))
		return NULL;
	if (found == size)
		return data;
	free(data);
	return NULL;
}

static bool row_matches(const char *row, const void *data, size_t size)
{
	unsigned char digest[SHA256_DIGEST_LENGTH];
	char hex[2 * sizeof(digest) + 1];

	SHA256(data, size, digest);
	for (size_t i = 0; i < sizeof(digest); i++)
		snprintf(hex + 2 * i, 3, "%02x", digest[i]);
	return strstr(row, hex);
}

static int check_rows(FILE *table, const struct npu_model *model, const char *outputs)
{
	uint32_t layer = 0;
	char row[4096];

	if (!fgets(row, sizeof(row), table))
		return npu_fail(-EIO, "the table of hashes has no heading");
	for (; fgets(row, sizeof(row), table); layer++) {
		const struct npu_tensor_info *info = npu_model_output(model, layer);

		if (!info || !row_matches(row, outputs, info->bytes))
			return npu_fail(-EIO, "layer %u differs from the reference", layer);
		outputs += info->bytes;
	}
	if (layer != npu_model_nr_outputs(model))
		return npu_fail(-EIO, "the reference has only %u layers", layer);
	return 0;
}

int reference_check_hashes(const char *path, const struct npu_model *model, const void *outputs)
{
	FILE *table = fopen(path, "re");
	int err;

	if (!table)
		return npu_fail(-errno, "cannot open %s: %m", path);
	err = check_rows(table, model, outputs);
	fclose(table);
	return err;
}

int reference_check_layers(const char *name, const struct npu_model *model, const void *outputs)
{
	char path[REFERENCE_PATH_SIZE];

	reference_path(name, "layers0.tsv", path);
	return reference_check_hashes(path, model, outputs);
}
