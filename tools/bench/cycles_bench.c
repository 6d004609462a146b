// SPDX-License-Identifier: MIT
/*
 * Modelled cycles on a device the size of a microcontroller's NPU, for the
 * comparison in docs/reference/timing.md. Usage: cycles_bench MODEL...
 */
#include <err.h>

#include "bench.h"
#include "simulation.h"

#define TARGET "mac-rows=16,mac-cols=16,dram-bytes-per-cycle=4"

static void report(const struct simulation *s, const char *what, uint64_t cycles)
{
	bench_sample((double)cycles, "cycles", NULL, "%s: %s", npu_model_name(s->model), what);
}

int main(int argc, char **argv)
{
	static struct simulation s;
	const uint64_t *counters = s.result.counters;
	struct npu_target target;

	npu_target_default(&target);
	if (npu_target_parse(&target, TARGET))
		errx(1, "%s", npu_last_error());
	for (int i = 1; i < argc; i++) {
		simulation_open(&s, argv[i], &target);
		simulation_run(&s);
		report(&s, "busy", counters[NPU_COUNTER_BUSY_CYCLES]);
		report(&s, "array", counters[NPU_COUNTER_MAC_CYCLES]);
		report(&s, "stalled", counters[NPU_COUNTER_STALL_CYCLES]);
		simulation_close(&s);
	}
	return 0;
}
