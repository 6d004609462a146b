// SPDX-License-Identifier: GPL-2.0-only
/* The .npu reader. Seeds: the .npu files in selftests/formats/. */
#include <stdlib.h>
#include <string.h>

#include "model_file.h"

#define MAX_CONVERTED_BYTES 4096

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void use_io(const struct npu_model *model, const struct npu_model_io *io)
{
	static char user[MAX_CONVERTED_BYTES], device[MAX_CONVERTED_BYTES];

	if (io->offset + io->info.device_bytes > npu_model_slot_bytes(model, io->slot) ||
	    io->info.device_bytes > io->info.bytes || io->slot >= model->nr_slots)
		abort();
	if (io->info.bytes <= sizeof(user)) {
		npu_model_io_to_device(io, device, user);
		npu_model_io_from_device(io, user, device);
	}
}

static void open_and_use(const void *data, size_t size)
{
	NPU_OPTS(npu_model_layer, layer);
	struct npu_model *model;

	if (npu_model_open_mem(data, size, NULL, &model))
		return;
	for (uint32_t i = 0; i < model->nr_inputs; i++)
		use_io(model, &model->inputs[i]);
	for (uint32_t i = 0; i < model->nr_outputs; i++)
		use_io(model, &model->outputs[i]);
	for (uint32_t i = 0; !npu_model_get_layer(model, i, &layer); i++)
		if (strlen(layer.name) >= size || strlen(layer.op) >= size)
			abort();
	npu_model_close(model);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct npu_file_header *header;

	if (!npu_model_file_detect(data, size))
		return 0;
	open_and_use(data, size);
	if (size < sizeof(*header))
		return 0;

	/* Again with the size and checksum put right, to get past them. */
	header = malloc(size);
	if (!header)
		return 0;
	memcpy(header, data, size);
	header->file_bytes = size;
	header->checksum = npu_model_file_checksum(header, size);
	open_and_use(header, size);
	free(header);
	return 0;
}
