// SPDX-License-Identifier: MIT
/* The profile of a request of the runtime, which the log and profiles know nothing of. */
#include <npu/profile.h>

#include "runtime.h"

int npu_request_profile(struct npu_request *request, struct npu_profile **profile)
{
	*profile = NULL;
	if (request->state == NPU_REQUEST_NEW)
		return npu_fail(-EINVAL, "the request has not been submitted");
	return npu_profile_lookup(request->program->device, request->id, profile);
}
