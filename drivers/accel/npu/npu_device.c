// SPDX-License-Identifier: GPL-2.0-only
/* The PCI device: probe, removal and power management. */

#include <linux/dma-mapping.h>
#include <linux/interrupt.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/pm_runtime.h>

#include <drm/drm_file.h>
#include <drm/drm_managed.h>

#include "npu_client.h"
#include "npu_device.h"
#include "npu_drv.h"
#include "npu_isa.h"

#define NPU_AUTOSUSPEND_MS	1000

#define NPU_FAULT_NAME(name, NAME, description) #name,

static u64 npu_device_sync(struct npu_source *source)
{
	return npu_rings_sync(&container_of(source, struct npu_device, jdev.source)->rings);
}

static void npu_device_limit_changed(struct npu_source *source, u64 cgroup_id)
{
	npu_sched_limit_changed(container_of(source, struct npu_job_device, source)->sched,
				cgroup_id);
}

static const char *npu_fault_name(u32 code)
{
	static const char * const names[] = { NPU_FAULTS(NPU_FAULT_NAME) };

	return code < ARRAY_SIZE(names) ? names[code] : "invalid";
}

static const struct npu_source_ops npu_source_ops = {
	.sync = npu_device_sync,
	.opcode_name = npu_opcode_name,
	.fault_name = npu_fault_name,
	.limit_changed = npu_device_limit_changed,
};

static irqreturn_t npu_device_irq(int irq, void *data)
{
	npu_sched_interrupt(data);
	return IRQ_HANDLED;
}

static int npu_device_init_software(struct npu_device *ndev)
{
	struct npu_job_device *jdev = &ndev->jdev;
	int ret;

	INIT_LIST_HEAD(&ndev->clients.list);
	ret = drmm_mutex_init(&ndev->drm, &ndev->clients.lock);
	if (ret)
		return ret;

	ret = npu_job_device_init(jdev, &ndev->drm, &ndev->rings);
	if (ret)
		return ret;

	ndev->recovery = npu_recovery_create(&(struct npu_recovery_args) {
		.drm = &ndev->drm,
		.identity = &jdev->identity,
		.rings = &ndev->rings,
		.sched = jdev->sched,
		.wq = jdev->wq,
		.source = &jdev->source,
	});
	return ndev->recovery ? 0 : -ENOMEM;
}

static int npu_device_register_source(struct npu_device *ndev)
{
	const struct npu_identity *identity = &ndev->jdev.identity;

	ndev->jdev.source = (struct npu_source) {
		.dev = ndev->drm.dev,
		.node = ndev->drm.accel->kdev,
		.driver = KBUILD_MODNAME,
		.ops = &npu_source_ops,
		.flags = NPU_SOURCE_COLLECTS | NPU_SOURCE_PRIORITIES,
		.counter_mask = NPU_ALL_COUNTER_MASK,
		.time_kind = DRM_NPU_TIME_DEVICE,
		.target = identity->target,
		.hw_version = identity->hw_version,
		.isa_version = identity->isa_version,
	};
	return npu_source_register(&ndev->jdev.source);
}

static int npu_device_init_hardware(struct npu_device *ndev, struct pci_dev *pdev)
{
	void __iomem *regs;
	int ret;

	ret = pcim_enable_device(pdev);
	if (ret)
		return ret;

	if (pci_resource_len(pdev, NPU_REGS_BAR) < NPU_REGS_SIZE)
		return -ENODEV;

	regs = pcim_iomap_region(pdev, NPU_REGS_BAR, KBUILD_MODNAME);
	if (IS_ERR(regs))
		return PTR_ERR(regs);

	ret = npu_identity_read(&ndev->jdev.identity, &pdev->dev, regs);
	if (ret)
		return ret;

	ret = dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(64));
	if (ret)
		return ret;
	dma_set_max_seg_size(&pdev->dev, UINT_MAX);

	ret = npu_rings_init(&ndev->rings, &pdev->dev, regs);
	if (ret)
		return ret;
	pci_set_master(pdev);

	ret = pci_alloc_irq_vectors(pdev, NPU_MSIX_VECTORS, NPU_MSIX_VECTORS, PCI_IRQ_MSIX);
	if (ret < 0)
		return ret;

	return devm_request_irq(&pdev->dev, pci_irq_vector(pdev, 0), npu_device_irq, 0,
				KBUILD_MODNAME, ndev->jdev.sched);
}

/* Open files may live on, but nothing of theirs is left mapped for the device. */
static void npu_device_fini(struct npu_device *ndev)
{
	npu_recovery_fini(ndev->recovery);
	npu_clients_shut_down(ndev);
	npu_memory_unmap_all(&ndev->jdev.memory);
	npu_source_unregister(&ndev->jdev.source);
}

static int npu_pci_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct device *dev = &pdev->dev;
	struct npu_device *ndev;
	int ret;

	ndev = devm_drm_dev_alloc(dev, &npu_drm_driver, struct npu_device, drm);
	if (IS_ERR(ndev))
		return PTR_ERR(ndev);
	pci_set_drvdata(pdev, ndev);

	ret = npu_device_init_software(ndev);
	if (ret)
		return ret;

	ret = npu_device_init_hardware(ndev, pdev) ?: npu_device_register_source(ndev);
	if (ret)
		return ret;

	ret = npu_recovery_resume(ndev->recovery) ?: drm_dev_register(&ndev->drm, 0);
	if (ret) {
		npu_device_fini(ndev);
		return ret;
	}

	/* The device is ready as soon as it is back in D0, and needs none of PCI's 10 ms. */
	pdev->d3hot_delay = 0;
	pm_runtime_set_autosuspend_delay(dev, NPU_AUTOSUSPEND_MS);
	pm_runtime_use_autosuspend(dev);
	pm_runtime_allow(dev);
	pm_runtime_mark_last_busy(dev);
	pm_runtime_put_autosuspend(dev);
	return 0;
}

static void npu_pci_remove(struct pci_dev *pdev)
{
	struct npu_device *ndev = pci_get_drvdata(pdev);

	pm_runtime_get_noresume(&pdev->dev);
	pm_runtime_forbid(&pdev->dev);
	pm_runtime_dont_use_autosuspend(&pdev->dev);

	drm_dev_unplug(&ndev->drm);
	npu_device_fini(ndev);
}

static int npu_pm_suspend(struct device *dev)
{
	struct npu_device *ndev = dev_get_drvdata(dev);

	npu_recovery_suspend(ndev->recovery);
	return 0;
}

static int npu_pm_resume(struct device *dev)
{
	struct npu_device *ndev = dev_get_drvdata(dev);

	return npu_recovery_resume(ndev->recovery);
}

static void npu_pci_suspend(struct pci_dev *pdev)
{
	npu_pm_suspend(&pdev->dev);
}

static void npu_pci_reset_prepare(struct pci_dev *pdev)
{
	pm_runtime_get_sync(&pdev->dev);
	npu_pci_suspend(pdev);
}

static void npu_pci_reset_done(struct pci_dev *pdev)
{
	npu_pm_resume(&pdev->dev);
	pm_runtime_mark_last_busy(&pdev->dev);
	pm_runtime_put_autosuspend(&pdev->dev);
}

static const struct dev_pm_ops npu_pm_ops = {
	SYSTEM_SLEEP_PM_OPS(npu_pm_suspend, npu_pm_resume)
	RUNTIME_PM_OPS(npu_pm_suspend, npu_pm_resume, NULL)
};

static const struct pci_error_handlers npu_pci_error_handlers = {
	.reset_prepare = npu_pci_reset_prepare,
	.reset_done = npu_pci_reset_done,
};

static const struct pci_device_id npu_pci_ids[] = {
	{ PCI_DEVICE(NPU_PCI_VENDOR_ID, NPU_PCI_DEVICE_ID) },
	{ }
};
MODULE_DEVICE_TABLE(pci, npu_pci_ids);

struct pci_driver npu_pci_driver = {
	.name = KBUILD_MODNAME,
	.id_table = npu_pci_ids,
	.probe = npu_pci_probe,
	.remove = npu_pci_remove,
	.shutdown = npu_pci_suspend,
	.err_handler = &npu_pci_error_handlers,
	.driver.pm = pm_ptr(&npu_pm_ops),
};
