/* SPDX-License-Identifier: MIT */
/* Causes as text. */
#ifndef NPU_CAUSES_VIEW_H
#define NPU_CAUSES_VIEW_H

#include "table.h"

/* A row for each cause, with its cycles. */
void causes_print(struct printer *printer, const struct npu_causes *causes);

/* A table of shares with a column for each cause, whose first row is @total. End it as usual. */
struct table *causes_begin(struct printer *printer, const char *heading,
			   const struct npu_causes *total);
void causes_add(struct table *table, const char *name, const struct npu_causes *causes);

#endif /* NPU_CAUSES_VIEW_H */
