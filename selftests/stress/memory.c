// SPDX-License-Identifier: GPL-2.0-only
/*
 * Whether the guest kernel's memory, and QEMU's, stay flat between the first rounds and the last.
 * Caches are emptied first, and guest RAM and translated code are left out.
 */
#include <err.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "raw.h"
#include "stress.h"

/* Pools fill in the first rounds, and the verdict needs some after those. */
#define WARM_UP_ROUNDS 2
#define WINDOW	       3
#define SLACK_KIB      (8 << 10)
#define MIN_LOG_KIB    64

/* The least of several rounds, which leaves out what waits to be freed. */
struct gauge {
	const char *name;
	long early_kib;
	long latest_kib[WINDOW];
};

static struct gauge kernel = { .name = "the guest's kernel", .early_kib = LONG_MAX };
static struct gauge qemu = { .name = "QEMU", .early_kib = LONG_MAX };
static unsigned int rounds;

/* Empty what fills up by design: the log, the page cache, spare slabs and KASAN's quarantine. */
static void empty_caches(void)
{
	glob_t caches;

	raw_set_parameter("log_size_kib", raw_set_parameter("log_size_kib", MIN_LOG_KIB));
	raw_write_file("3", "/proc/sys/vm/drop_caches");
	if (glob("/sys/kernel/slab/*/shrink", GLOB_NOSORT, NULL, &caches))
		return;
	for (size_t i = 0; i < caches.gl_pathc; i++)
		raw_write_file("1", "%s", caches.gl_pathv[i]);
	globfree(&caches);
}

static long kernel_kib(void)
{
	static const char *const keys[] = { "\nSUnreclaim:", "\nVmallocUsed:", "\nPercpu:",
					    "\nShmem:", "\nUnevictable:" };
	char text[4096];
	long sum = 0;

	empty_caches();
	if (raw_read_file(text, sizeof(text), "/proc/meminfo"))
		errx(1, "cannot read /proc/meminfo");
	for (size_t i = 0; i < sizeof(keys) / sizeof(*keys); i++) {
		const char *line = strstr(text, keys[i]);

		if (!line)
			errx(1, "/proc/meminfo lacks %s", keys[i] + 1);
		sum += strtol(line + strlen(keys[i]), NULL, 10);
	}
	return sum;
}

static long qemu_kib(void)
{
	FILE *control = popen("npu-vm-control rss", "r");
	char text[32];

	if (!control || !fgets(text, sizeof(text), control) || pclose(control))
		errx(1, "npu-vm-control rss failed");
	return strtol(text, NULL, 10);
}

static long add(struct gauge *gauge, long kib)
{
	if (rounds >= WARM_UP_ROUNDS && rounds < WARM_UP_ROUNDS + WINDOW && kib < gauge->early_kib)
		gauge->early_kib = kib;
	gauge->latest_kib[rounds % WINDOW] = kib;
	return kib;
}

void memory_sample(void)
{
	long guest = add(&kernel, kernel_kib());

	printf("# memory: %s %ld KiB, %s %ld KiB\n", kernel.name, guest, qemu.name,
	       add(&qemu, qemu_kib()));
	rounds++;
}

static void check(const struct gauge *gauge)
{
	long late_kib = LONG_MAX;

	for (int i = 0; i < WINDOW; i++) {
		if (gauge->latest_kib[i] < late_kib)
			late_kib = gauge->latest_kib[i];
	}
	printf("# %s went from %ld to %ld KiB\n", gauge->name, gauge->early_kib, late_kib);
	if (late_kib > gauge->early_kib + SLACK_KIB)
		stress_fail("the memory of %s grows", gauge->name);
}

bool memory_check(void)
{
	if (rounds < WARM_UP_ROUNDS + 2 * WINDOW)
		return false;
	check(&kernel);
	check(&qemu);
	return true;
}
