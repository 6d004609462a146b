/* SPDX-License-Identifier: GPL-2.0-only */
/* A zeroed buffer for the next request's task records, made while the device works. */
#ifndef NPU_RECORD_STOCK_H
#define NPU_RECORD_STOCK_H

#include <linux/sizes.h>
#include <linux/slab.h>

#define NPU_MAX_SPARE_RECORDS_SIZE SZ_128K

/**
 * struct npu_record_stock - A submitter's spare buffer.
 * @spare: The buffer, or NULL.
 * @size: Its size, which is that of the last one needed.
 */
struct npu_record_stock {
	void *spare;
	size_t size;
};

static inline void npu_record_stock_refill(struct npu_record_stock *stock)
{
	if (!stock->spare && stock->size && stock->size <= NPU_MAX_SPARE_RECORDS_SIZE)
		stock->spare = kzalloc(stock->size, GFP_KERNEL | __GFP_NORETRY | __GFP_NOWARN);
}

/* Zeroed, so that a device which writes nothing shows no reader the kernel's memory. */
static inline void *npu_record_stock_take(struct npu_record_stock *stock, size_t size)
{
	void *buffer = stock->spare;

	stock->spare = NULL;
	if (buffer && size == stock->size)
		return buffer;

	kfree(buffer);
	stock->size = size;
	return kvzalloc(size, GFP_KERNEL | __GFP_NOWARN);
}

#endif /* NPU_RECORD_STOCK_H */
