/* SPDX-License-Identifier: MIT */
#ifndef NPU_PRINTER_H
#define NPU_PRINTER_H

#include <stdbool.h>
#include <stdio.h>

/**
 * struct printer - Where a command's text, CSV or JSON goes. Start with "{ .out = stdout }".
 * @out: The stream.
 * @one_line: Keep each top-level JSON value on a line; otherwise objects in arrays start lines.
 * @need_comma: A JSON value has ended inside the container that is open.
 * @depth: How many JSON containers are open.
 */
struct printer {
	FILE *out;
	bool one_line;
	bool need_comma;
	unsigned int depth;
};

#endif /* NPU_PRINTER_H */
