// SPDX-License-Identifier: GPL-2.0-only
/* The DRM driver and its table of ioctls. */

#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/pci.h>
#include <linux/uaccess.h>

#include <drm/drm_accel.h>
#include <drm/drm_gem.h>
#include <drm/drm_ioctl.h>

#include "npu_builtin.h"
#include "npu_client.h"
#include "npu_compat.h"
#include "npu_device.h"
#include "npu_drv.h"
#include "npu_gem.h"
#include "npu_model.h"
#include "npu_request.h"

static const struct drm_ioctl_desc npu_ioctls[] = {
	DRM_IOCTL_DEF_DRV(NPU_QUERY, npu_query_ioctl, 0),
	DRM_IOCTL_DEF_DRV(NPU_BO_CREATE, npu_bo_create_ioctl, 0),
	DRM_IOCTL_DEF_DRV(NPU_BO_MMAP_OFFSET, npu_bo_mmap_offset_ioctl, 0),
	DRM_IOCTL_DEF_DRV(NPU_MODEL_CREATE, npu_model_create_ioctl, 0),
	DRM_IOCTL_DEF_DRV(NPU_MODEL_DESTROY, npu_model_destroy_ioctl, 0),
	DRM_IOCTL_DEF_DRV(NPU_SUBMIT, npu_submit_ioctl, 0),
	DRM_IOCTL_DEF_DRV(NPU_WAIT, npu_wait_ioctl, 0),
	DRM_IOCTL_DEF_DRV(NPU_CANCEL, npu_cancel_ioctl, 0),
	DRM_IOCTL_DEF_DRV(NPU_RESERVE, npu_reserve_ioctl, 0),
};

/* A container may have been given this node, and not the profiler's own. */
static long npu_forward_ioctl(struct drm_file *file, unsigned int cmd, void __user *arg)
{
	struct drm_device *drm = file->minor->dev;

	if (drm_dev_is_unplugged(drm))
		return -ENODEV;
	return npu_profile_ioctl(&to_npu_device(drm)->jdev.source, cmd, arg);
}

/* Both handlers see for themselves whether the device has gone. */
static long npu_call_ioctl(struct drm_file *file, const struct drm_npu_call __user *user_call)
{
	union {
		struct drm_npu_submit submit;
		struct drm_npu_wait wait;
	} args;
	struct drm_npu_call call;
	void __user *user_args;
	size_t known, size;
	unsigned int nr;
	bool waits;
	int ret;

	if (copy_from_user(&call, user_call, sizeof(call)))
		return -EFAULT;
	if (call.client_id != file->client_id)
		return -EBADF;

	nr = DRM_IOCTL_NR(call.command) - DRM_COMMAND_BASE;
	waits = nr == DRM_NPU_WAIT;
	if (call.flags || (!waits && nr != DRM_NPU_SUBMIT))
		return -EINVAL;

	user_args = u64_to_user_ptr(call.argument);
	known = waits ? sizeof(args.wait) : sizeof(args.submit);
	size = _IOC_SIZE(call.command);
	ret = copy_struct_from_user(&args, known, user_args, size);
	if (ret)
		return ret;

	ret = (waits ? npu_wait_ioctl : npu_submit_ioctl)(file->minor->dev, &args, file);
	return copy_to_user(user_args, &args, min(known, size)) ? -EFAULT : ret;
}

/* DRM ignores the end of a longer structure, where a newer caller may be asking for more. */
static long npu_ioctl(struct file *filp, unsigned int cmd, unsigned long arg)
{
	unsigned int nr = DRM_IOCTL_NR(cmd) - DRM_COMMAND_BASE;
	size_t known;
	int ret;

	if (cmd == NPU_CLIENT_IOCTL_CALL)
		return npu_call_ioctl(filp->private_data, (void __user *)arg);
	if (npu_profile_has_ioctl(cmd))
		return npu_forward_ioctl(filp->private_data, cmd, (void __user *)arg);

	if (DRM_IOCTL_TYPE(cmd) == DRM_IOCTL_BASE && nr < ARRAY_SIZE(npu_ioctls)) {
		known = _IOC_SIZE(npu_ioctls[array_index_nospec(nr, ARRAY_SIZE(npu_ioctls))].cmd);
		if (_IOC_SIZE(cmd) > known) {
			ret = check_zeroed_user((void __user *)arg + known, _IOC_SIZE(cmd) - known);
			if (ret <= 0)
				return ret ?: -E2BIG;
		}
	}

	return drm_ioctl(filp, cmd, arg);
}

#ifdef CONFIG_COMPAT
static long npu_compat_ioctl(struct file *filp, unsigned int cmd, unsigned long arg)
{
	if (cmd == NPU_CLIENT_IOCTL_CALL ||
	    (DRM_IOCTL_NR(cmd) >= DRM_COMMAND_BASE && DRM_IOCTL_NR(cmd) < DRM_COMMAND_END))
		return compat_ptr_ioctl(filp, cmd, arg);

	return drm_compat_ioctl(filp, cmd, arg);
}
#endif

static const struct file_operations npu_fops = {
	.owner = THIS_MODULE,
	.open = accel_open,
	.release = drm_release,
	.unlocked_ioctl = npu_ioctl,
#ifdef CONFIG_COMPAT
	.compat_ioctl = npu_compat_ioctl,
#endif
	.poll = npu_results_poll,
	.llseek = noop_llseek,
	.mmap = drm_gem_mmap,
	.show_fdinfo = drm_show_fdinfo,
	.fop_flags = FOP_UNSIGNED_OFFSET,
};

static struct drm_gem_object *npu_gem_prime_import(struct drm_device *drm, struct dma_buf *dma_buf)
{
	return npu_gem_import(&to_npu_device(drm)->jdev.memory, dma_buf);
}

const struct drm_driver npu_drm_driver = {
	.driver_features = DRIVER_COMPUTE_ACCEL | DRIVER_GEM | DRIVER_SYNCOBJ |
			   DRIVER_SYNCOBJ_TIMELINE,
	.open = npu_client_open,
	.postclose = npu_client_close,
	.show_fdinfo = npu_client_show_fdinfo,
	.gem_create_object = npu_gem_create_object,
	.gem_prime_import = npu_gem_prime_import,
	.ioctls = npu_ioctls,
	.num_ioctls = ARRAY_SIZE(npu_ioctls),
	.fops = &npu_fops,
	.name = KBUILD_MODNAME,
	.desc = "Observable neural processing unit",
	.major = 1,
	.minor = 1,
};

int npu_driver_init(void)
{
	int ret;

	ret = npu_request_cache_init();
	if (ret)
		return ret;

	ret = pci_register_driver(&npu_pci_driver);
	if (ret)
		npu_request_cache_fini();
	return ret;
}

void npu_driver_exit(void)
{
	pci_unregister_driver(&npu_pci_driver);
	npu_request_cache_fini();
}

NPU_IMPORT_NS("DMA_BUF");
