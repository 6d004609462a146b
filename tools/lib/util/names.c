// SPDX-License-Identifier: MIT
/* The names of the driver's numbers. */
#include <npu/runtime.h>

#include "util.h"

#define NAME_OF(names, number)	((size_t)(number) < ARRAY_SIZE(names) ? (names)[number] : "unknown")
#define STATUS_NAME(name, NAME) #name,

const char *npu_priority_name(enum drm_npu_priority priority)
{
	static const char *const names[] = {
		[DRM_NPU_PRIORITY_LOW] = "low",
		[DRM_NPU_PRIORITY_NORMAL] = "normal",
		[DRM_NPU_PRIORITY_HIGH] = "high",
	};

	return NAME_OF(names, priority);
}

const char *npu_status_name(enum drm_npu_status status)
{
	static const char *const names[] = { DRM_NPU_STATUSES(STATUS_NAME) };

	return NAME_OF(names, status);
}

const char *npu_state_name(enum drm_npu_state state)
{
	static const char *const names[] = {
		[DRM_NPU_STATE_IDLE] = "idle",		 [DRM_NPU_STATE_BUSY] = "busy",
		[DRM_NPU_STATE_SUSPENDED] = "suspended", [DRM_NPU_STATE_RESETTING] = "resetting",
		[DRM_NPU_STATE_FAILED] = "failed",
	};

	return NAME_OF(names, state);
}

const char *npu_client_state_name(enum drm_npu_client_state state)
{
	static const char *const names[] = {
		[DRM_NPU_CLIENT_IDLE] = "idle",
		[DRM_NPU_CLIENT_QUEUED] = "queued",
		[DRM_NPU_CLIENT_RUNNING] = "running",
	};

	return NAME_OF(names, state);
}
