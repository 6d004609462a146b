// SPDX-License-Identifier: GPL-2.0-only
/* What the stress test does to the devices and CPUs. */
#include <string.h>
#include <unistd.h>

#include "raw.h"
#include "stress.h"

#define DRIVER	   "/sys/bus/pci/drivers/npu"
#define CPU_ONLINE "/sys/devices/system/cpu/cpu1/online"

static void check(int ret, const char *what)
{
	if (ret < 0)
		stress_fail("cannot %s: %s", what, strerror(-ret));
}

static void set_hook(unsigned int nth, enum npu_hook hook, uint32_t argument)
{
	int fd = raw_open(nth);

	check(fd < 0 ? fd : raw_hook(fd, hook, argument), "arm a hook; is test-hooks=on?");
	close(fd);
}

void fault_arm_hook(void)
{
	unsigned int nth = pick(STRESS_DEVICES);

	switch (pick(4)) {
	case 0:
		board->armed[DRM_NPU_STATUS_HANG]++;
		set_hook(nth, NPU_HOOK_HANG, pick(8));
		break;
	case 1:
		board->armed[DRM_NPU_STATUS_FAULT]++;
		set_hook(nth, NPU_HOOK_DMA_FAULT, pick(2));
		break;
	case 2:
		board->armed[DRM_NPU_STATUS_DEVICE_ERROR]++;
		set_hook(nth, NPU_HOOK_NONSENSE, pick(NPU_NONSENSE_RECORDS + 1));
		break;
	default:
		set_hook(nth, NPU_HOOK_LOSE_IRQ, 0);
	}
}

void faults_disarm(void)
{
	for (unsigned int nth = 0; nth < STRESS_DEVICES; nth++)
		set_hook(nth, NPU_HOOK_NONE, 0);
}

void fault_rebind(void)
{
	int fd = raw_open(pick(STRESS_DEVICES));
	char address[RAW_ADDRESS_SIZE] = "";

	check(fd < 0 ? fd : raw_pci_address(fd, address), "find a device");
	close(fd);
	check(raw_write_file(address, DRIVER "/unbind"), "unbind");
	raw_sleep(pick(200) * RAW_MS);
	check(raw_write_file(address, DRIVER "/bind"), "bind");
}

void fault_cycle_cpu(void)
{
	check(raw_write_file("0", CPU_ONLINE), "take a CPU offline");
	raw_sleep(pick(200) * RAW_MS);
	check(raw_write_file("1", CPU_ONLINE), "bring a CPU online");
}
