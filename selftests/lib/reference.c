// SPDX-License-Identifier: GPL-2.0-only
#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>

#include "reference.h"
#include "util.h"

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

void *reference_read_case(const char *name, const char *kind, int number, size_t size)
{
	char file[32];

	snprintf(file, sizeof(file), "%s%d.bin", kind, number);
	return reference_read(name, file, size);
}

/* The first columns of layers0.tsv. */
enum {
	INDEX,
	OPERATOR,
	NAME,
	SHAPE,
	MACS,
	NR_FIELDS
};

typedef int (*row_fn)(void *context, uint32_t layer, char *row);

static int check_rows(FILE *table, uint32_t nr_layers, row_fn check, void *context)
{
	uint32_t layer = 0;
	char row[8192];

	if (!fgets(row, sizeof(row), table))
		return npu_fail(-EIO, "the reference has no heading");
	for (; fgets(row, sizeof(row), table); layer++) {
		int err = layer < nr_layers ? check(context, layer, row) : 0;

		if (err)
			return err;
	}
	if (layer != nr_layers)
		return npu_fail(-EIO, "the reference has %u layers, not %u", layer, nr_layers);
	return 0;
}

static int check_table(const char *path, uint32_t nr_layers, row_fn check, void *context)
{
	FILE *table = fopen(path, "re");
	int err;

	if (!table)
		return npu_fail(-errno, "cannot open %s: %m", path);
	err = check_rows(table, nr_layers, check, context);
	fclose(table);
	return err;
}

struct outputs {
	const struct npu_model *model;
	const unsigned char *next;
};

static int check_output(void *context, uint32_t layer, char *row)
{
	struct outputs *outputs = context;
	size_t size = npu_model_output(outputs->model, layer)->bytes;
	unsigned char digest[SHA256_DIGEST_LENGTH];
	char hex[2 * sizeof(digest) + 1];

	SHA256(outputs->next, size, digest);
	outputs->next += size;
	for (size_t i = 0; i < sizeof(digest); i++)
		snprintf(hex + 2 * i, 3, "%02x", digest[i]);
	if (!strstr(row, hex))
		return npu_fail(-EIO, "layer %u differs from the reference", layer);
	return 0;
}

int reference_check_hashes(const char *path, const struct npu_model *model, const void *outputs)
{
	return check_table(path, npu_model_nr_outputs(model), check_output,
			   &(struct outputs){ model, outputs });
}

int reference_check_layers(const char *name, const struct npu_model *model, const void *outputs)
{
	char path[REFERENCE_PATH_SIZE];

	reference_path(name, "layers0.tsv", path);
	return reference_check_hashes(path, model, outputs);
}

static int check_cost(void *profile, uint32_t place, char *row)
{
	const struct npu_layer *layer = npu_layer_map_row(npu_profile_layers(profile), place);
	__u64 macs = npu_profile_layer_cost(profile, place)->counters.v[NPU_COUNTER_MACS];
	const char *fields[NR_FIELDS];

	for (int i = 0; i < NR_FIELDS; i++)
		fields[i] = strsep(&row, "\t") ?: "";
	if (layer->id == strtol(fields[INDEX], NULL, 10) && !strcmp(layer->op, fields[OPERATOR]) &&
	    !strcmp(layer->name, fields[NAME]) && !strcmp(layer->output_shapes, fields[SHAPE]) &&
	    macs == strtoull(fields[MACS], NULL, 10))
		return 0;
	return npu_fail(-EIO, "layer %d is %s %s of %s and %llu MACs, not %s %s of %s and %s",
			layer->id, layer->op, layer->name, layer->output_shapes, macs,
			fields[OPERATOR], fields[NAME], fields[SHAPE], fields[MACS]);
}

int reference_check_profile(const char *name, const struct npu_profile *profile)
{
	char path[REFERENCE_PATH_SIZE];

	reference_path(name, "layers0.tsv", path);
	return check_table(path, npu_layer_map_nr_rows(npu_profile_layers(profile)) - 1, check_cost,
			   (void *)profile);
}
