// SPDX-License-Identifier: GPL-2.0-only
/* Brings up the core, and then the sources that come with it. */

#include <linux/module.h>

#include "npu_annotate.h"
#include "npu_builtin.h"
#include "npu_follow.h"
#include "npu_log_store.h"
#include "npu_pmu.h"
#include "npu_profile_dev.h"

static int __init npu_init(void)
{
	int ret;

	ret = npu_owners_init();
	if (ret)
		return ret;

	ret = npu_pmu_init();
	if (ret)
		goto err_owners_exit;

	ret = npu_driver_init();
	if (ret)
		goto err_pmu_exit;

	ret = misc_register(&npu_profile_dev);
	if (ret)
		goto err_driver_exit;

	npu_follow_init(npu_profile_dev.this_device);
	return 0;

err_driver_exit:
	npu_driver_exit();
err_pmu_exit:
	npu_pmu_exit();
	npu_annotate_exit();
	npu_log_exit();
err_owners_exit:
	npu_owners_exit();
	return ret;
}
module_init(npu_init);

static void __exit npu_exit(void)
{
	npu_follow_exit();
	misc_deregister(&npu_profile_dev);
	npu_driver_exit();
	npu_pmu_exit();
	npu_annotate_exit();
	npu_log_exit();
	npu_owners_exit();
}
module_exit(npu_exit);

MODULE_DESCRIPTION("Profiler for neural processing units, and the driver of an emulated one");
MODULE_LICENSE("GPL");
