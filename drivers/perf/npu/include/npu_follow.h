/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_FOLLOW_H
#define NPU_FOLLOW_H

struct device;

/* Start following unpatched drivers. @parent is any device of ours that lasts until the exit. */
void npu_follow_init(struct device *parent);
void npu_follow_exit(void);

#endif /* NPU_FOLLOW_H */
