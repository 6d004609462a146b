// SPDX-License-Identifier: MIT
#include <math.h>

#include "causes_view.h"

static uint64_t cycles_of(const struct npu_causes *causes)
{
	uint64_t sum = 0;

	for (int cause = 0; cause < NPU_NR_CAUSES; cause++)
		sum += causes->v[cause];
	return sum;
}

static void add_share(struct table *table, const struct npu_causes *causes, enum npu_cause cause)
{
	table_double(table,
		     causes->v[cause] ? (double)causes->v[cause] / (double)cycles_of(causes) : NAN);
}

void causes_print(struct printer *printer, const struct npu_causes *causes)
{
	static const struct column columns[] = {
		{ NULL, "CAUSE", COLUMN_WORD, COLUMN_KEY },
		{ NULL, "CYCLES", COLUMN_COUNT },
		{ NULL, "SHARE", COLUMN_SHARE },
		{ NULL, "SPENT ON", COLUMN_WORD, COLUMN_OPTIONAL },
	};
	struct table *table = table_begin(FORMAT_TEXT, printer, NULL, columns, ARRAY_SIZE(columns));

	putc('\n', printer->out);
	for (int cause = 0; cause < NPU_NR_CAUSES; cause++) {
		if (cause == NPU_CAUSE_OTHER && !causes->v[cause])
			continue;
		table_string(table, npu_cause_name(cause));
		table_u64(table, causes->v[cause]);
		add_share(table, causes, cause);
		table_string(table, npu_cause_description(cause));
	}
	table_end(table);
}

struct table *causes_begin(struct printer *printer, const char *heading,
			   const struct npu_causes *total)
{
	static struct column columns[1 + NPU_NR_CAUSES] = {
		{ NULL, NULL, COLUMN_LAYER, COLUMN_KEY },
		{ NULL, "USEFUL", COLUMN_SHARE },
		{ NULL, "FILL", COLUMN_SHARE },
		{ NULL, "IDLE ROW", COLUMN_SHARE },
		{ NULL, "IDLE COL", COLUMN_SHARE },
		{ NULL, "VECTOR", COLUMN_SHARE },
		{ NULL, "WAIT WGT", COLUMN_SHARE },
		{ NULL, "WAIT ACT", COLUMN_SHARE },
		{ NULL, NULL, COLUMN_SHARE },
	};
	struct table *table;

	columns[0].heading = heading;
	columns[1 + NPU_CAUSE_OTHER].heading = total->v[NPU_CAUSE_OTHER] ? "OTHER" : NULL;
	fputs("\nCauses, as parts of each row's cycles\n", printer->out);
	table = table_begin(FORMAT_TEXT, printer, NULL, columns, ARRAY_SIZE(columns));
	causes_add(table, "(total)", total);
	return table;
}

void causes_add(struct table *table, const char *name, const struct npu_causes *causes)
{
	if (!cycles_of(causes))
		return;
	table_string(table, name);
	for (int cause = 0; cause < NPU_NR_CAUSES; cause++)
		add_share(table, causes, cause);
}
