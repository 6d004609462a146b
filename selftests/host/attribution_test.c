// SPDX-License-Identifier: GPL-2.0-only
/* The rule that takes tasks to layers: cases worked out on paper, and random maps. */
#include <math.h>

#include "handmade.h"
#include "kselftest_harness.h"
#include "loaded.h"

#define MAX_ROWS      16
#define RANDOM_TASKS  24
#define RANDOM_ROUNDS 500

#define VALUE(row, NAME) (self->costs[row].counters.v[NPU_COUNTER_##NAME])

/* The rows of the fixture's table. */
enum {
	ID_2,
	ID_5,
	ID_9,
	UNKNOWN
};

FIXTURE(attribution)
{
	struct npu_layer_map *map;
	struct npu_layer_cost costs[MAX_ROWS];
};

FIXTURE_SETUP(attribution)
{
}

FIXTURE_TEARDOWN(attribution)
{
	npu_layer_map_free(self->map);
}

static void attribute(struct __test_metadata *_metadata, FIXTURE_DATA(attribution) * self,
		      const struct drm_npu_map_entry *entries, uint32_t nr_entries,
		      const struct npu_task_record *tasks, size_t nr_tasks)
{
	static const struct handmade_layer layers[] = { { 2, "two" },
							{ 5, "five" },
							{ 9, "nine" } };
	struct npu_model *model = handmade_model(&(struct handmade){
		.nr_tasks = RANDOM_TASKS,
		.layers = layers,
		.nr_layers = ARRAY_SIZE(layers),
		.map = entries,
		.nr_map_entries = nr_entries,
	});

	npu_layer_map_free(self->map);
	ASSERT_NPU_OK(npu_layer_map_from_model(model, &self->map));
	npu_model_close(model);
	memset(self->costs, 0, sizeof(self->costs));
	npu_layer_map_attribute(self->map, tasks, nr_tasks, sizeof(*tasks), self->costs);
}

#define ATTRIBUTE(entries, tasks) \
	attribute(_metadata, self, entries, ARRAY_SIZE(entries), tasks, ARRAY_SIZE(tasks))

TEST_F(attribution, ties_go_to_the_lower_id)
{
	const struct drm_npu_map_entry entries[] = { { 0, 9, 1 }, { 0, 5, 1 }, { 0, 2, 1 } };
	const struct npu_task_record tasks[] = {
		{ .engine = NPU_ENGINE_MAC,
		  .cycles = 100,
		  .busy_cycles = 100,
		  .macs = 1000,
		  .sram_read_bytes = 11 },
	};

	ATTRIBUTE(entries, tasks);
	EXPECT_EQ(34, VALUE(ID_2, BUSY_CYCLES));
	EXPECT_EQ(33, VALUE(ID_5, BUSY_CYCLES));
	EXPECT_EQ(33, VALUE(ID_9, BUSY_CYCLES));
	EXPECT_EQ(4, VALUE(ID_2, SRAM_READ_BYTES));
	EXPECT_EQ(4, VALUE(ID_5, SRAM_READ_BYTES));
	EXPECT_EQ(3, VALUE(ID_9, SRAM_READ_BYTES));
	EXPECT_EQ(1, VALUE(ID_2, TASKS));

	/* The main layer is the first in the map, whatever its ID. */
	EXPECT_EQ(1000, VALUE(ID_9, MACS));
	EXPECT_EQ(100, VALUE(ID_9, MAC_CYCLES));
}

TEST_F(attribution, the_largest_remainders_win)
{
	/* 10 * 1/7, 2/7 and 4/7 are 1.43, 2.86 and 5.71. */
	const struct drm_npu_map_entry entries[] = { { 0, 2, 1 }, { 0, 5, 2 }, { 0, 9, 4 } };
	const struct npu_task_record tasks[] = { { .engine = NPU_ENGINE_VECTOR, .cycles = 10 } };

	ATTRIBUTE(entries, tasks);
	EXPECT_EQ(1, VALUE(ID_2, VECTOR_CYCLES));
	EXPECT_EQ(3, VALUE(ID_5, VECTOR_CYCLES));
	EXPECT_EQ(6, VALUE(ID_9, VECTOR_CYCLES));
	EXPECT_EQ(1, VALUE(ID_9, TASKS));
}

TEST_F(attribution, the_largest_values_do_not_overflow)
{
	const struct drm_npu_map_entry entries[] = { { 0, 5, UINT32_MAX }, { 0, 2, UINT32_MAX } };
	const struct npu_task_record tasks[] = { { .busy_cycles = UINT32_MAX,
						   .macs = 1ULL << 62 } };

	ATTRIBUTE(entries, tasks);
	EXPECT_EQ(1ULL << 31, VALUE(ID_2, BUSY_CYCLES));
	EXPECT_EQ((1ULL << 31) - 1, VALUE(ID_5, BUSY_CYCLES));
	EXPECT_EQ(1ULL << 62, VALUE(ID_5, MACS));
}

TEST_F(attribution, unmapped_tasks_and_missing_ids_are_unknown)
{
	const struct drm_npu_map_entry entries[] = { { 1, 3, 1 }, { 2, 77, 3 }, { 2, 5, 1 } };
	const struct npu_task_record tasks[] = {
		{ .index = 0, .busy_cycles = 1 },
		{ .index = 1, .busy_cycles = 20 },
		{ .index = 2, .busy_cycles = 400, .macs = 8 },
		{ .index = 3, .busy_cycles = 5000 },
		{ .index = UINT32_MAX, .busy_cycles = 60000 },
	};

	ATTRIBUTE(entries, tasks);
	EXPECT_EQ(NPU_LAYER_UNKNOWN, npu_layer_map_row(self->map, UNKNOWN)->id);
	EXPECT_STREQ("Unknown", npu_layer_map_row(self->map, UNKNOWN)->name);
	EXPECT_EQ(NULL, npu_layer_map_row(self->map, UNKNOWN + 1));
	EXPECT_EQ(65321, VALUE(UNKNOWN, BUSY_CYCLES));
	EXPECT_EQ(8, VALUE(UNKNOWN, MACS));
	EXPECT_EQ(100, VALUE(ID_5, BUSY_CYCLES));
}

TEST_F(attribution, a_layer_spans_all_its_tasks)
{
	const struct drm_npu_map_entry entries[] = { { 0, 2, 1 }, { 1, 2, 1 }, { 1, 5, 1 } };
	const struct npu_task_record tasks[] = {
		{ .index = 1, .start = 40, .cycles = 10 },
		{ .index = 0, .start = 7, .cycles = 60 },
	};

	ATTRIBUTE(entries, tasks);
	EXPECT_EQ(7, self->costs[ID_2].start);
	EXPECT_EQ(67, self->costs[ID_2].end);
	EXPECT_EQ(40, self->costs[ID_5].start);
	EXPECT_EQ(50, self->costs[ID_5].end);
	EXPECT_EQ(0, self->costs[ID_9].nr_shares);
}

/* Of any magnitude up to 32 bits. */
static uint32_t random_value(void)
{
	return (uint32_t)mrand48() >> (lrand48() % 32);
}

static struct npu_task_record random_record(uint32_t index)
{
	struct npu_task_record task = { .index = index, .engine = lrand48() % NPU_NR_ENGINES };
	__u32 *const fields[] = { &task.cycles,		  &task.busy_cycles,
				  &task.stall_cycles,	  &task.dram_read_bytes,
				  &task.dram_write_bytes, &task.sram_read_bytes,
				  &task.sram_write_bytes };

	task.macs = (uint64_t)random_value() << 20;
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		*fields[i] = random_value();
	return task;
}

TEST_F(attribution, random_maps_conserve_every_counter)
{
	static struct drm_npu_map_entry entries[RANDOM_TASKS * DRM_NPU_MAX_TASK_LAYERS];
	struct npu_task_record tasks[RANDOM_TASKS];

	srand48(1);
	for (int round = 0; round < RANDOM_ROUNDS; round++) {
		__u64 total[NPU_NR_TASK_COUNTERS] = {};
		uint32_t nr_entries = 0;

		for (uint32_t i = 0; i < RANDOM_TASKS; i++) {
			long count = lrand48() % (lrand48() % 8 ? 4 : DRM_NPU_MAX_TASK_LAYERS + 1);

			while (count--)
				entries[nr_entries++] = (struct drm_npu_map_entry){
					i, (int)(lrand48() % 13) - 2, random_value() ?: 1
				};
			tasks[i] = random_record(i);
			npu_task_record_add(&tasks[i], total);
		}
		attribute(_metadata, self, entries, nr_entries, tasks, RANDOM_TASKS);

		for (int counter = 0; counter < NPU_NR_TASK_COUNTERS; counter++) {
			__u64 sum = 0;

			for (int row = 0; row <= UNKNOWN; row++)
				sum += self->costs[row].counters.v[counter];
			ASSERT_EQ(total[counter], sum)
			TH_LOG("round %d, %s", round, npu_counter_name(counter));
		}
	}
}

TEST_F(attribution, random_shares_are_within_one_of_exact)
{
	srand48(2);
	for (int round = 0; round < RANDOM_ROUNDS; round++) {
		struct drm_npu_map_entry entries[] = { { 0, 2 }, { 0, 5 }, { 0, 9 }, { 0, 11 } };
		const struct npu_task_record tasks[] = { random_record(0) };
		long double weights = 0;

		for (int row = 0; row <= UNKNOWN; row++) {
			entries[row].weight = random_value() ?: 1;
			weights += entries[row].weight;
		}
		ATTRIBUTE(entries, tasks);
		for (int row = 0; row <= UNKNOWN; row++) {
			long double exact = tasks[0].busy_cycles / weights * entries[row].weight;

			ASSERT_TRUE(fabsl(exact - VALUE(row, BUSY_CYCLES)) < 1);
		}
	}
}

struct model_record {
	struct drm_npu_model_record record;
	struct drm_npu_layer layers[2];
	struct drm_npu_map_entry map[2];
	char strings[8];
};

#define SPAN(field, count)                             \
	{ offsetof(struct model_record, field), count, \
	  sizeof(((struct model_record *)0)->field[0]) }

static const struct model_record good_record = {
	.record = {
		.header = { sizeof(good_record), DRM_NPU_RECORD_MODEL, sizeof(good_record.record) },
		.layers = SPAN(layers, 2),
		.map = SPAN(map, 2),
		.strings = SPAN(strings, 8),
	},
	.layers = { { .id = 0 }, { .id = 1, .name = 4 } },
	.map = { { 0, 0, 1 }, { 5, 1, 1 } },
	.strings = "one\0two",
};

static int open_record(const struct model_record *model, struct npu_layer_map **map)
{
	return npu_record_check(&model->record.header, sizeof(*model)) ?:
		       npu_layer_map_from_record(&model->record, map);
}

#define EXPECT_REFUSED(field, value)                                \
	do {                                                        \
		struct model_record bad = good_record;              \
		bad.field = (value);                                \
		EXPECT_EQ(-EBADMSG, open_record(&bad, &self->map)); \
	} while (0)

TEST_F(attribution, malformed_model_records_are_refused)
{
	const struct npu_layer_share *shares;

	EXPECT_REFUSED(record.header.size, sizeof(good_record) + 8);
	EXPECT_REFUSED(record.header.fixed_size, 16);
	EXPECT_REFUSED(record.layers.count, UINT32_MAX);
	EXPECT_REFUSED(record.layers.stride, 4);
	EXPECT_REFUSED(record.map.offset, 0);
	EXPECT_REFUSED(strings[7], 'x');
	EXPECT_REFUSED(layers[1].id, 0);
	EXPECT_REFUSED(layers[1].name, 9);
	EXPECT_REFUSED(map[0].task, 6);
	EXPECT_REFUSED(map[1].task, UINT32_MAX);
	EXPECT_REFUSED(map[1].weight, 0);

	ASSERT_NPU_OK(open_record(&good_record, &self->map));
	ASSERT_EQ(1, npu_layer_map_shares(self->map, 5, &shares));
	EXPECT_STREQ("two", npu_layer_map_row(self->map, shares->row)->name);
}

TEST_HARNESS_MAIN
