// SPDX-License-Identifier: MIT
/*
 * Usage: compile_bench MODEL...
 *
 * The CPU time from a .tflite file to a compiled model, and how that grows with a graph that is all
 * long skip connections.
 */
#include <err.h>
#include <string.h>

#include <npu/graph.h>

#include "bench.h"

#define ROUNDS 7

static int32_t add_tensor(struct npu_graph *graph)
{
	static const int32_t shape[] = { 1, 4, 4, 8 };
	static const float scale = 1;
	NPU_OPTS(npu_tensor_desc, desc, .type = NPU_TYPE_INT8, .shape = shape, .rank = 4,
		 .scales = &scale, .nr_scales = 1);
	int32_t tensor = npu_graph_add_tensor(graph, &desc);

	bench_check(tensor);
	return tensor;
}

/* A chain of activations, then a chain of sums that adds each of their results, the first last. */
static struct npu_graph *make_skips(int32_t nr_ops)
{
	struct npu_graph *graph;
	int32_t input, x;

	bench_check(npu_graph_create(&graph));
	input = x = add_tensor(graph);
	for (int32_t i = 0; i < nr_ops; i++) {
		bool adds = i >= nr_ops / 2;
		const int32_t inputs[] = { x, input + nr_ops - i };
		NPU_OPTS(npu_op_desc, op, .type = adds ? NPU_OP_ADD : NPU_OP_RELU, .index = i,
			 .inputs = inputs, .nr_inputs = 1 + adds, .output = add_tensor(graph));

		bench_check(npu_graph_add_op(graph, &op));
		x = op.output;
	}
	bench_check(npu_graph_finish(graph, &input, 1, &x, 1));
	return graph;
}

static double time_skips(int32_t nr_ops)
{
	double start = bench_seconds(CLOCK_PROCESS_CPUTIME_ID), ms;
	struct npu_graph *graph = make_skips(nr_ops);
	struct npu_model *model;

	bench_check(npu_graph_compile(graph, NULL, &model));
	ms = 1e3 * (bench_seconds(CLOCK_PROCESS_CPUTIME_ID) - start);
	bench_sample(ms, "ms", NULL, "%d operators with long skips", nr_ops);
	npu_model_close(model);
	npu_graph_destroy(graph);
	return ms;
}

int main(int argc, char **argv)
{
	for (int round = 0; round < ROUNDS; round++) {
		double small = time_skips(4000);

		bench_sample(time_skips(16000) / small, "x", "<8",
			     "time for 4 times the operators");
		for (int i = 1; i < argc; i++) {
			double start = bench_seconds(CLOCK_PROCESS_CPUTIME_ID);
			struct npu_model *model;
			const char *name;

			if (npu_model_open(argv[i], NULL, &model))
				errx(1, "%s", npu_last_error());
			name = npu_model_name(model);
			bench_sample(1e3 * (bench_seconds(CLOCK_PROCESS_CPUTIME_ID) - start), "ms",
				     strcmp(name, "mobilenet_v2") ? NULL : "<500", "%s", name);
			npu_model_close(model);
		}
	}
	return 0;
}
