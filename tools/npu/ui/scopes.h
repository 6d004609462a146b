/* SPDX-License-Identifier: MIT */
/* Shortening a layer's name so that it still differs from the others in its table. */
#ifndef NPU_SCOPES_H
#define NPU_SCOPES_H

#include "index.h"

/* Count the parts of an escaped name, such as "net/block_2/Relu". Free @scopes with index_free(). */
void scopes_add(struct index *scopes, const char *name);

/* Cut a name that was added to @width columns, in place. The parts that most names have go first. */
void scopes_fit(struct index *scopes, char *name, size_t width);

#endif /* NPU_SCOPES_H */
