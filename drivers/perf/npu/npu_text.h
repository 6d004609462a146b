/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_TEXT_H
#define NPU_TEXT_H

#include <linux/types.h>

void npu_text_copy_printable(char *to, const char *from, size_t size);

#endif /* NPU_TEXT_H */
