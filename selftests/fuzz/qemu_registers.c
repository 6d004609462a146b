// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: qemu_registers QEMU SEED SECONDS
 *
 * Random register, configuration space and memory writes against the device in a real QEMU, over
 * its qtest protocol, while the worker thread runs requests. Each round starts from a working
 * set-up, and first checks that a reset has left the device able to complete a request.
 */
#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <linux/pci_regs.h>

#include "rig.h"

#define DEVICE_SLOT 4
#define REGS_BASE   0xe0000000U
#define MSIX_BASE   0xe0001000U
#define MSIX_CAP    0x40
#define PM_CAP	    0x60
#define EXPRESS_CAP 0x80

#define RAM_SIZE	((size_t)128 * NPU_PAGE_SIZE)
#define SRAM_BYTES	(256 << 10)
#define NR_TASKS	24
#define MOVES_PER_ROUND 300
#define ANSWER_SECONDS	120

static FILE *to_qemu, *from_qemu;
static unsigned short seed[3];

static uint32_t pick(uint32_t count)
{
	return nrand48(seed) % count;
}

/* Send a command; returns the number in the answer, if any. */
static __attribute__((format(printf, 1, 2))) uint64_t command(const char *fmt, ...)
{
	char answer[256];
	va_list args;

	va_start(args, fmt);
	vfprintf(to_qemu, fmt, args);
	va_end(args);
	fputc('\n', to_qemu);
	fflush(to_qemu);
	if (!fgets(answer, sizeof(answer), from_qemu))
		errx(1, "QEMU died");
	if (strncmp(answer, "OK", 2) != 0)
		errx(1, "QEMU answered \"%s\" with %s", fmt, answer);
	return strtoull(answer + 2, NULL, 0);
}

static pid_t start_qemu(const char *path)
{
	int in[2], out[2];
	pid_t pid;

	if (pipe(in) || pipe(out))
		err(1, "pipe");
	pid = fork();
	if (pid < 0)
		err(1, "fork");
	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(in[0], STDIN_FILENO);
		dup2(out[1], STDOUT_FILENO);
		execl(path, path, "-nodefaults", "-display", "none", "-M", "q35", "-m", "16", "-L",
		      "/usr/share/seabios", "-L", "/usr/share/qemu", "-accel", "qtest", "-qtest",
		      "stdio", "-qtest-log", "none", "-device", "npu,test-hooks=on,addr=4", NULL);
		err(1, "cannot run %s", path);
	}
	close(in[0]);
	close(out[1]);
	to_qemu = fdopen(in[1], "w");
	from_qemu = fdopen(out[0], "r");
	return pid;
}

static void write_memory(uint64_t address, const uint8_t *data, size_t size)
{
	fprintf(to_qemu, "write %" PRIu64 " %zu 0x", address, size);
	for (size_t i = 0; i < size; i++)
		fprintf(to_qemu, "%02x", data[i]);
	command(" ");
}

static void write_word(uint64_t address, uint32_t value)
{
	command("writel %" PRIu64 " %u", address, value);
}

static uint32_t read_word(uint64_t address)
{
	return command("readl %" PRIu64, address);
}

static void write_config(uint32_t offset, uint32_t value)
{
	command("outl 0xcf8 %u", 1U << 31 | DEVICE_SLOT << 11 | offset);
	command("outl 0xcfc %u", value);
}

static void ring_doorbell(unsigned int ring)
{
	uint32_t tail = REGS_BASE + NPU_REG_RING(ring, NPU_RING_TAIL);

	write_word(tail, read_word(tail) + 1);
}

/* Fill every entry of the submission rings with a request that keeps the worker busy. */
static void prepare(struct rig *rig)
{
	struct npu_hw_slot slots[NPU_SLOT_SCRATCH + 1] = {};
	struct npu_task tasks[NR_TASKS];
	struct npu_hw_request request;

	rig_init(rig, NULL, RAM_SIZE);
	slots[NPU_SLOT_SCRATCH] = (struct npu_hw_slot){ rig_map(rig, NULL, NPU_PAGE_SIZE),
							NPU_PAGE_SIZE, NPU_HW_SLOT_WRITE };
	for (int i = 0; i < NR_TASKS; i += 3) {
		npu_task_init_dma(&tasks[i], NPU_OPCODE_LOAD, NPU_SLOT_SCRATCH, 0, 0,
				  NPU_PAGE_SIZE);
		npu_task_init_copy(&tasks[i + 1], SRAM_BYTES / 2, 0, SRAM_BYTES / 2);
		npu_task_init_dma(&tasks[i + 2], NPU_OPCODE_STORE, NPU_SLOT_SCRATCH, 0, 0,
				  NPU_PAGE_SIZE);
	}
	request = rig_request(rig, tasks, NR_TASKS, SRAM_BYTES, slots, NPU_SLOT_SCRATCH + 1);
	for (int i = 0; i < NPU_NR_SUBMIT_RINGS * RIG_RING_ENTRIES; i++)
		rig_submit(rig, i % NPU_NR_SUBMIT_RINGS, &request);
}

static void set_up(const struct rig *rig)
{
	static const uint8_t zeroes[NPU_PAGE_SIZE];

	write_config(EXPRESS_CAP + PCI_EXP_DEVCTL, PCI_EXP_DEVCTL_BCR_FLR);
	write_config(PM_CAP + PCI_PM_CTRL, 0);
	write_config(PCI_BASE_ADDRESS_0, REGS_BASE);
	write_config(PCI_BASE_ADDRESS_1, 0);
	write_config(PCI_BASE_ADDRESS_2, MSIX_BASE);
	write_config(PCI_COMMAND, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
	write_config(MSIX_CAP, (uint32_t)PCI_MSIX_FLAGS_ENABLE << 16);

	command("memset 0 %zu 0", rig->ram_used);
	for (size_t page = 0; page < rig->ram_used; page += NPU_PAGE_SIZE) {
		if (memcmp(rig->ram + page, zeroes, NPU_PAGE_SIZE) != 0)
			write_memory(page, rig->ram + page, NPU_PAGE_SIZE);
	}
	for (int n = 0; n < NPU_NR_RINGS; n++) {
		write_word(REGS_BASE + NPU_REG_RING(n, NPU_RING_BASE_LO), rig->rings[n]);
		write_word(REGS_BASE + NPU_REG_RING(n, NPU_RING_SIZE), RIG_RING_ENTRIES);
	}
	write_word(REGS_BASE + NPU_REG_PROGRESS_LO, rig->progress);
	write_word(REGS_BASE + NPU_REG_CONTROL, NPU_CONTROL_ENABLE);
}

static void check_request_completes(const struct rig *rig)
{
	uint64_t entry = rig->rings[NPU_RING_COMPLETION];

	ring_doorbell(NPU_RING_NORMAL);
	while (!read_word(entry + offsetof(struct npu_hw_completion, sequence)))
		command("clock_step 20000");
	if (read_word(entry + offsetof(struct npu_hw_completion, status)) != NPU_HW_DONE)
		errx(1, "a good request failed after a reset");
}

/* Mostly values that mean something: small counts, pages of RAM, the device's own registers. */
static uint32_t any_value(void)
{
	switch (pick(6)) {
	case 0:
		return mrand48();
	case 1:
		return pick(RAM_SIZE / NPU_PAGE_SIZE) * NPU_PAGE_SIZE + pick(4);
	case 2:
		return REGS_BASE + 4 * pick(NPU_REG_RING(NPU_NR_RINGS, 0) / 4);
	default:
		return pick(6);
	}
}

static void move(const struct rig *rig)
{
	uint32_t completions = REGS_BASE + NPU_REG_RING(NPU_RING_COMPLETION, 0);
	uint32_t reg = REGS_BASE + pick(pick(8) ? NPU_REG_RING(NPU_NR_RINGS, 0) : NPU_REGS_SIZE);
	unsigned int ring = pick(NPU_NR_SUBMIT_RINGS), kind = pick(100);

	if (kind < 10) {
		ring_doorbell(ring);
	} else if (kind < 20) {
		write_word(completions + NPU_RING_HEAD, read_word(completions + NPU_RING_TAIL));
	} else if (kind < 30) {
		write_word(REGS_BASE + NPU_REG_RING(ring, NPU_RING_COMMAND), pick(4));
	} else if (kind < 35) {
		write_word(REGS_BASE + (pick(2) ? NPU_REG_PREEMPT : NPU_REG_ABORT), 0);
	} else if (kind < 55) {
		command("clock_step %u", 1 + pick(50000));
	} else if (kind < 70) {
		write_word(reg & ~3U, any_value());
	} else if (kind < 75) {
		command("write%c %u %u", "bwq"[pick(3)], reg, any_value() & 0xff);
	} else if (kind < 80) {
		command("read%c %u", "bwlq"[pick(4)], reg);
	} else if (kind < 88) {
		write_word(pick(rig->ram_used / NPU_PAGE_SIZE) * NPU_PAGE_SIZE + 4 * pick(128),
			   any_value());
	} else if (kind < 96) {
		write_word(MSIX_BASE + 4 * pick(4), pick(2) ? any_value() : 0);
	} else if (kind < 98) {
		write_config(NPU_PCI_HOOK, pick(6) | pick(6) << NPU_HOOK_ARG_SHIFT);
	} else {
		write_config(4 * pick(64), any_value());
	}
}

int main(int argc, char **argv)
{
	unsigned long rounds = 0;
	struct rig rig;
	time_t end;
	int status;
	pid_t pid;

	if (argc != 4)
		errx(2, "usage: qemu_registers QEMU SEED SECONDS");
	seed[1] = strtoul(argv[2], NULL, 0);
	srand48(seed[1]);
	end = time(NULL) + strtol(argv[3], NULL, 0);

	prepare(&rig);
	pid = start_qemu(argv[1]);
	do {
		alarm(ANSWER_SECONDS);
		set_up(&rig);
		check_request_completes(&rig);
		for (int i = 0; i < MOVES_PER_ROUND; i++)
			move(&rig);
		rounds++;
	} while (time(NULL) < end);

	kill(pid, SIGTERM);
	if (waitpid(pid, &status, 0) < 0 || status)
		errx(1, "QEMU did not exit cleanly");
	printf("Done %lu moves\n", rounds * MOVES_PER_ROUND);
	rig_fini(&rig);
	return 0;
}
