/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_CLIENT_H
#define NPU_CLIENT_H

#include "npu_submitter.h"

struct drm_printer;
struct npu_device;

/**
 * struct npu_client - An open file.
 * @submitter: Its address space, models and requests.
 * @node: In the device's clients.
 * @uid: The effective user that opened it.
 */
struct npu_client {
	struct npu_submitter submitter;
	struct list_head node;
	kuid_t uid;
};

static inline struct npu_client *npu_file_client(struct drm_file *file)
{
	return container_of(npu_file_submitter(file), struct npu_client, submitter);
}

int npu_client_open(struct drm_device *drm, struct drm_file *file);
void npu_client_close(struct drm_device *drm, struct drm_file *file);
void npu_client_show_fdinfo(struct drm_printer *p, struct drm_file *file);
void npu_clients_shut_down(struct npu_device *ndev);

#endif /* NPU_CLIENT_H */
