/* SPDX-License-Identifier: MIT */
/*
 * The layout of a .npu file: a header, then sections, all little-endian.
 *
 * A new minor version may only lengthen the header and add data that an older
 * reader can ignore. Anything else takes a new major version. The fields up to
 * the checksum are the same in every version. Version 1 has the sections before
 * NPU_FILE_STATES, and its header ends with them.
 */
#ifndef LIBNPU_COMPILER_MODEL_FILE_H
#define LIBNPU_COMPILER_MODEL_FILE_H

#include "model.h"

#define NPU_FILE_MAGIC "NPUMODEL"
#define NPU_FILE_MAJOR 2
#define NPU_FILE_MINOR 0

#define NPU_FILE_STRIPPED     (1U << 0)
#define NPU_FILE_KEEP_TENSORS (1U << 1)

enum npu_file_section_id {
	NPU_FILE_TASKS,		  /* struct npu_task */
	NPU_FILE_WEIGHTS,	  /* bytes */
	NPU_FILE_INPUTS,	  /* struct npu_file_io */
	NPU_FILE_OUTPUTS,	  /* struct npu_file_io */
	NPU_FILE_IO_NAMES,	  /* a NUL-terminated string for each input, output and state */
	NPU_FILE_LAYERS,	  /* struct drm_npu_layer */
	NPU_FILE_STRINGS,	  /* what the layers refer to */
	NPU_FILE_MAP,		  /* struct drm_npu_map_entry */
	NPU_FILE_STATES,	  /* struct npu_file_io */
	NPU_FILE_FIRST_STATE,	  /* bytes */
	NPU_FILE_SIGNATURE_NAMES, /* like NPU_FILE_IO_NAMES */
	NPU_FILE_NR_SECTIONS
};

struct npu_file_section {
	uint32_t offset;
	uint32_t bytes;
};

/* The checksum is XXH64 of all that follows it, seeded with XXH64 of all that precedes it. */
struct npu_file_header {
	char magic[8];
	uint16_t major;
	uint16_t minor;
	uint32_t header_bytes;
	uint64_t file_bytes;
	uint64_t checksum;
	uint64_t hash;
	uint64_t scratch_bytes;
	uint32_t sram_bytes;
	uint32_t isa_version;
	uint32_t flags;
	uint32_t reserved;
	struct npu_target target;
	char name[DRM_NPU_NAME_SIZE];
	struct npu_file_section sections[NPU_FILE_NR_SECTIONS];
};

struct npu_file_io {
	uint32_t type;
	uint32_t device_type;
	uint32_t rank;
	uint32_t shape[6];
	float scale;
	int32_t zero_point;
	uint32_t slot;
	uint32_t offset;
};

/* The checksum of a file that goes at least as far as its checksum. */
uint64_t npu_model_file_checksum(const void *data, size_t size);

#endif /* LIBNPU_COMPILER_MODEL_FILE_H */
