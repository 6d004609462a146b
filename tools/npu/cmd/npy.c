// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "cli.h"
#include "npy.h"

#define MAGIC	     "\x93NUMPY"
#define MAGIC_BYTES  6
#define HEADER_ALIGN 64

static const char kind_letters[] = "iufbc";
static const char *const kind_names[] = { "int", "uint", "float", "bool", "complex" };

bool npy_detect(const char *data)
{
	return !strncmp(data, MAGIC, MAGIC_BYTES);
}

/* What follows @key and its colon in the dictionary, or "". */
static const char *value_of(const char *dictionary, const char *key)
{
	const char *at = strstr(dictionary, key);

	return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static bool describe(const char *dictionary, struct npy_header *header, FILE *out)
{
	const char *type = value_of(dictionary, "descr"), *shape = value_of(dictionary, "shape");
	const char *kind = *type && type[1] ? strchr(kind_letters, type[1]) : NULL,
		   *separator = " ";
	char *end;

	if (!kind || *shape != '(')
		return false;
	header->big_endian = *type == '>';
	header->column_major = *value_of(dictionary, "fortran_order") == 'T';
	fprintf(out, "%s%lu", kind_names[kind - kind_letters], 8 * strtoul(type + 2, NULL, 10));
	for (shape++; isdigit((unsigned char)*shape); shape = end + strspn(end, "L, ")) {
		fprintf(out, "%s%lu", separator, strtoul(shape, &end, 10));
		separator = "x";
	}
	fputs(*separator == ' ' ? " scalar" : "", out);
	return *shape == ')';
}

bool npy_parse(const char *data, size_t size, struct npy_header *header)
{
	size_t start = MAGIC_BYTES + 2 + (data[MAGIC_BYTES] == 1 ? 2 : 4);
	uint32_t length = 0;
	char *dictionary;
	FILE *out;
	bool ok;

	if (size < start)
		return false;
	memcpy(&length, data + MAGIC_BYTES + 2, start - MAGIC_BYTES - 2);
	*header = (struct npy_header){ .bytes = start + length };
	if (header->bytes > MIN(size, NPY_MAX_HEADER_BYTES))
		return false;
	dictionary = cli_nonnull(strndup(data + start, length));
	out = cli_nonnull(fmemopen(header->description, sizeof(header->description) - 1, "w"));
	ok = describe(dictionary, header, out);
	fclose(out);
	free(dictionary);
	return ok;
}

void npy_unpack(const struct npy_header *header, const struct npu_tensor_info *info, char *data)
{
	char *stored = memcpy(cli_calloc(info->bytes, 1), data + header->bytes, info->bytes);
	size_t size = npu_type_size(info->type);

	for (size_t n = 0; n < info->bytes / size; n++) {
		size_t from = header->column_major ? 0 : n, rest = n;

		for (uint32_t i = info->rank; header->column_major && i--; rest /= info->shape[i])
			from = from * info->shape[i] + rest % info->shape[i];
		for (size_t k = 0; k < size; k++)
			data[n * size + k] =
				stored[from * size + (header->big_endian ? size - 1 - k : k)];
	}
	free(stored);
}

void *npy_wrap(const struct npu_tensor_info *info, void *elements, size_t *size)
{
	size_t element = npu_type_size(info->type);
	char *data;
	FILE *out = cli_nonnull(open_memstream(&data, size));
	long length;

	fprintf(out, MAGIC "\1%c..{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (", 0,
		element > 1 ? '<' : '|', npu_type_name(info->type)[0], element);
	for (uint32_t i = 0; i < info->rank; i++)
		fprintf(out, "%s%u", i ? ", " : "", info->shape[i]);
	fputs(info->rank == 1 ? ",), }" : "), }", out);
	fprintf(out, "%*s\n", (int)(HEADER_ALIGN - 1 - ftell(out) % HEADER_ALIGN), "");
	length = ftell(out) - MAGIC_BYTES - 4;
	fwrite(elements, 1, info->bytes, out);
	if (ferror(out) | fclose(out))
		cli_nonnull(NULL);
	data[MAGIC_BYTES + 2] = (char)length;
	data[MAGIC_BYTES + 3] = (char)(length >> 8);
	free(elements);
	return data;
}
