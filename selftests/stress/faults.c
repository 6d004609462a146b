// SPDX-License-Identifier: GPL-2.0-only
/* What the stress test does to the devices and CPUs. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "raw.h"
#include "stress.h"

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

static void find_address(unsigned int nth, char address[RAW_ADDRESS_SIZE])
{
	int fd = raw_open(nth);

	address[0] = 0;
	check(fd < 0 ? fd : raw_pci_address(fd, address), "find a device");
	close(fd);
}

void fault_rebind(void)
{
	char address[RAW_ADDRESS_SIZE];

	find_address(pick(STRESS_DEVICES), address);
	check(raw_bind(address, false), "unbind");
	raw_sleep(pick(200) * RAW_MS);
	check(raw_bind(address, true), "bind");
}

static int compare_addresses(const void *a, const void *b)
{
	return strcmp(a, b);
}

static bool rebind_gives_first_numbers(char addresses[][RAW_ADDRESS_SIZE])
{
	int numbers[STRESS_DEVICES];

	for (unsigned int nth = 0; nth < STRESS_DEVICES; nth++)
		check(raw_bind(addresses[nth], false), "unbind");
	for (unsigned int nth = 0; nth < STRESS_DEVICES; nth++)
		check(raw_bind(addresses[nth], true), "bind");
	return npu_device_list(numbers, STRESS_DEVICES) == STRESS_DEVICES &&
	       numbers[STRESS_DEVICES - 1] == STRESS_DEVICES - 1;
}

/* An unbound device keeps its number until the last reference to it is gone. */
void faults_renumber(void)
{
	char addresses[STRESS_DEVICES][RAW_ADDRESS_SIZE];

	for (unsigned int nth = 0; nth < STRESS_DEVICES; nth++)
		find_address(nth, addresses[nth]);
	qsort(addresses, STRESS_DEVICES, sizeof(*addresses), compare_addresses);
	if (!RAW_EVENTUALLY(rebind_gives_first_numbers(addresses)))
		stress_fail("an unbound device still holds its number");
}

void fault_cycle_cpu(void)
{
	check(raw_write_file("0", CPU_ONLINE), "take a CPU offline");
	raw_sleep(pick(200) * RAW_MS);
	check(raw_write_file("1", CPU_ONLINE), "bring a CPU online");
}
