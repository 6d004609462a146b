// SPDX-License-Identifier: GPL-2.0-only
/* /dev/npu-profile: the way to the log, the annotations, the devices and the tenants. */

#include <linux/device.h>
#include <linux/fs.h>
#include <linux/module.h>
#include <linux/slab.h>

#include <drm/drm_ioctl.h>

#include "npu_account.h"
#include "npu_annotate.h"
#include "npu_array.h"
#include "npu_builtin.h"
#include "npu_limit.h"
#include "npu_log_output.h"
#include "npu_profile_dev.h"
#include "npu_reader.h"
#include "npu_sources.h"

static void npu_describe_source(struct npu_source *source, struct drm_npu_source *out)
{
	out->index = source->index;
	out->time_kind = READ_ONCE(source->time_kind);
	out->serial = source->serial;
	out->counter_mask = source->counter_mask;
	strscpy(out->name, dev_name(source->dev));
	strscpy(out->driver, source->driver);
	strscpy(out->node, source->node_name);
	out->target = source->target;
	out->hw_version = source->hw_version;
	out->isa_version = source->isa_version;
	out->nr_active = atomic_read(&source->nr_active);
	out->flags = source->ops->limit_changed ? DRM_NPU_SOURCE_SCHEDULED : 0;
	out->nr_unrecorded = atomic64_read(&source->nr_unrecorded);
	out->totals.resets = atomic64_read(&source->resets);
	out->totals.time_ns = npu_source_totals(source, &out->totals.counters);
}

/* A fault on the caller's memory can wait for ever, so the list is copied first. */
static int npu_list_sources(struct drm_npu_sources *args, const struct npu_source *only)
{
	struct drm_npu_source *all __free(kvfree) = NULL;
	struct drm_npu_times *times __free(kvfree) = NULL;
	struct npu_source *source;
	u32 i, room, count = 0;
	int ret;

	ret = args->flags ? -EINVAL : npu_array_check(&args->sources, U32_MAX);
	if (ret)
		return ret;

	scoped_guard(mutex, &npu_sources_lock) {
		room = min_t(size_t, list_count_nodes(&npu_sources), args->sources.count);
		all = kvcalloc(room, sizeof(*all), GFP_KERNEL_ACCOUNT);
		times = kvmalloc_array(args->times ? room : 0, sizeof(*times), GFP_KERNEL_ACCOUNT);
		if (!all || !times)
			return -ENOMEM;

		list_for_each_entry(source, &npu_sources, link) {
			if ((only && source != only) ||
			    !npu_devices_include(args->devices, source->index) || count++ >= room)
				continue;
			npu_describe_source(source, &all[count - 1]);
			if (args->times)
				npu_accounts_copy_times(source, &times[count - 1]);
		}
	}

	args->count = count;
	count = min(count, room);
	if (args->times &&
	    copy_to_user(u64_to_user_ptr(args->times), times, count * sizeof(*times)))
		return -EFAULT;
	for (i = 0; i < count && !ret; i++)
		ret = npu_array_write(&args->sources, i, &all[i], sizeof(*all));
	return ret;
}

/* @list adds records until it has no more, or one does not fit. */
static int npu_list(struct drm_npu_listing *args,
		    int (*list)(struct npu_log_output *out, u64 *position))
{
	struct npu_viewer viewer;
	struct npu_log_output out = {
		.viewer = &viewer,
		.buffer = u64_to_user_ptr(args->buffer),
		.size = args->size,
	};
	int ret;

	if (args->flags)
		return -EINVAL;

	npu_viewer_init(&viewer);
	ret = list(&out, &args->position);
	args->flags = viewer.sees_all ? DRM_NPU_LISTING_SEES_ALL : 0;
	args->size = out.used ?: out.needed;
	npu_viewer_fini(&viewer);
	return ret == -EMSGSIZE && out.used ? 0 : ret;
}

bool npu_profile_has_ioctl(unsigned int cmd)
{
	unsigned int nr = _IOC_NR(cmd) - DRM_COMMAND_BASE;

	return _IOC_TYPE(cmd) == DRM_IOCTL_BASE && nr >= DRM_NPU_LOG_LOOKUP &&
	       nr <= DRM_NPU_LIMIT_SET;
}

/* The size in @cmd is that of the caller's structure, which may be older or newer. */
long npu_profile_ioctl(const struct npu_source *source, unsigned int cmd, void __user *arg)
{
	union {
		struct drm_npu_log_lookup lookup;
		struct drm_npu_log_open open;
		struct drm_npu_annotate_open annotate;
		struct drm_npu_sources sources;
		struct drm_npu_listing listing;
		struct drm_npu_limit limit;
	} args;
	size_t known, size = _IOC_SIZE(cmd);
	int ret;

#define NPU_ARGS(member) \
	(known = sizeof(args.member), copy_struct_from_user(&args, sizeof(args.member), arg, size))

	switch (_IOC_NR(cmd) - DRM_COMMAND_BASE) {
	case DRM_NPU_LOG_LOOKUP:
		ret = NPU_ARGS(lookup) ?: npu_log_lookup(&args.lookup);
		break;
	case DRM_NPU_LOG_OPEN:
		ret = NPU_ARGS(open) ?: npu_reader_open(&args.open);
		break;
	case DRM_NPU_ANNOTATE_OPEN:
		ret = NPU_ARGS(annotate) ?: npu_annotator_open(&args.annotate);
		break;
	case DRM_NPU_SOURCES:
		ret = NPU_ARGS(sources) ?: npu_list_sources(&args.sources, source);
		break;
	case DRM_NPU_ACCOUNTS:
		ret = NPU_ARGS(listing) ?: npu_list(&args.listing, npu_accounts_list);
		break;
	case DRM_NPU_LIMITS:
		ret = NPU_ARGS(listing) ?: npu_list(&args.listing, npu_limits_list);
		break;
	case DRM_NPU_LIMIT_SET:
		ret = NPU_ARGS(limit) ?: npu_limit_set(&args.limit);
		break;
	default:
		return -ENOTTY;
	}

	if ((!ret || ret == -EMSGSIZE) && copy_to_user(arg, &args, min(known, size)))
		return -EFAULT;
	return ret;
}

static long npu_profile_dev_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	if (!npu_profile_has_ioctl(cmd))
		return -ENOTTY;
	return npu_profile_ioctl(NULL, cmd, (void __user *)arg);
}

static const struct file_operations npu_profile_fops = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = npu_profile_dev_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.llseek = noop_llseek,
};

struct miscdevice npu_profile_dev = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "npu-profile",
	.fops = &npu_profile_fops,
	.mode = 0660,
};
