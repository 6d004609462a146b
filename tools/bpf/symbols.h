/* SPDX-License-Identifier: MIT */
/* Names for the frames of npuflame's stacks. */
#ifndef NPU_BPF_SYMBOLS_H
#define NPU_BPF_SYMBOLS_H

#include <linux/types.h>
#include <stddef.h>

#include "npuflame.h"

/* Start from all zeroes. */
struct symbols {
	struct symbol_file *files;
	size_t count;
};

/* Open the file at once, while its process may still be there to show the way. */
void symbols_add_file(struct symbols *symbols, const struct file_event *event);

/* The function, else "[file]", else "[unknown]". For free(). */
char *symbols_name(struct symbols *symbols, const struct frame *frame);

void symbols_free(struct symbols *symbols);

#endif /* NPU_BPF_SYMBOLS_H */
