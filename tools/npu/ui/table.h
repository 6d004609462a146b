/* SPDX-License-Identifier: MIT */
/*
 * One table, printed as text, CSV or JSON.
 *
 * Describe the columns, then give the cells row by row, in column order. CSV and JSON are written
 * as the cells arrive, with exact numbers and whole names. Text is written by table_end(), with
 * units, and fits the terminal: names are shortened, and columns that still do not fit continue in
 * a further block, or are left out if they are COLUMN_OPTIONAL.
 */
#ifndef NPU_TABLE_H
#define NPU_TABLE_H

#include <npu/profile.h>

#include "cli.h"
#include "json.h"

/* How a cell looks in text. */
enum column_kind {
	COLUMN_WORD,  /* table_string(), table_bool() or table_ids(): never shortened */
	COLUMN_NAME,  /* table_string(): may lose its middle */
	COLUMN_LAYER, /* table_layer(): has room for any label */
	COLUMN_ID,    /* table_u64() or table_i64(): plain digits */
	COLUMN_COUNT, /* table_u64(): 1,234,567 */
	COLUMN_BYTES, /* table_u64(): 1.2 MiB */
	COLUMN_NS,    /* table_u64(): 1.23 ms */
	COLUMN_HASH,  /* table_u64(): 16 hexadecimal digits in every format */
	COLUMN_SHARE, /* table_double(): 0.125 is 12.5% in text and 0.125 elsewhere */
	COLUMN_REAL,  /* table_double(): 12.50 */
};

#define COLUMN_KEY	(1U << 0) /* starts every block of a text table */
#define COLUMN_OPTIONAL (1U << 1) /* left out of text, last first, to avoid a further block */

struct column {
	const char *key;     /* in CSV and JSON; NULL for a column that only text has */
	const char *heading; /* in text; NULL for a column that text does not have */
	enum column_kind kind;
	unsigned int flags;
};

#define TABLE_COUNTER_COLUMN(name, NAME, unit, description) { #name, NULL, COLUMN_COUNT, 0 },

/* Entries of a column array for table_counters(), which only CSV and JSON have. No comma follows. */
#define TABLE_COUNTER_COLUMNS NPU_COUNTERS(TABLE_COUNTER_COLUMN)

#define TABLE_TARGET_COLUMN(field, ...) { #field, NULL, COLUMN_ID, 0 },

/* Entries of a column array for table_target(). No comma follows. */
#define TABLE_TARGET_COLUMNS NPU_TARGET_PROPERTIES(TABLE_TARGET_COLUMN)

#define TABLE_CAUSE_COLUMN(name, ...) { "cause_" #name, NULL, COLUMN_COUNT, 0 },

/* Entries of a column array for table_causes(), which JSON has under "causes". No comma follows. */
#define TABLE_CAUSE_COLUMNS NPU_CAUSES(TABLE_CAUSE_COLUMN)

struct table;

/*
 * Start a table on @printer->out, whatever the format. In JSON it is an array of objects at @key in
 * the object that is open, or at the top if @key is NULL. @columns must outlive the table.
 */
struct table *table_begin(enum format format, struct printer *printer, const char *key,
			  const struct column *columns, size_t nr_columns);

/*
 * For rows that arrive over time; call it before the first cell. Each row is printed and flushed
 * as it ends: in text at fixed widths, and in JSON as an object on its own line, with no array.
 */
void table_stream(struct table *table);

/* Leave no column out of text, however many blocks that takes. */
void table_show_all(struct table *table);

void table_string(struct table *table, const char *value);
void table_layer(struct table *table, const char *name, const char *label); /* the label in text */
void table_u64(struct table *table, uint64_t value);
void table_i64(struct table *table, int64_t value);
void table_double(struct table *table, double value); /* NaN is table_none() */
void table_none(struct table *table);		      /* "-" in text, empty in CSV, null in JSON */
void table_bool(struct table *table, bool value);
void table_ids(struct table *table, const int32_t *ids, size_t count); /* an array in JSON */

/*
 * What a device may lack is table_none(), never zero: a figure unless it is @known, a counter
 * unless the counter mask @mask has it, and each property of a target that is all zero.
 */
void table_known(struct table *table, bool known, uint64_t value);
void table_time(struct table *table, uint64_t ns); /* which may be NPU_TIME_ABSENT */
void table_counter(struct table *table, const struct npu_counters *counters, uint64_t mask,
		   enum npu_counter counter);
void table_counters(struct table *table, const struct npu_counters *counters, uint64_t mask);
void table_target(struct table *table, const struct npu_target *target);
void table_causes(struct table *table, const struct npu_causes *causes); /* which may be NULL */

/* Finish the output and free the table. Returns whether text had to leave a column out. */
bool table_end(struct table *table);

/* Finish the table of a command that has --all, and mention that if a column was left out. */
void table_end_with_hint(struct table *table);

/* A table of one row, in CSV or JSON. In JSON it is an object, which the caller adds to and closes. */
struct table *table_begin_row(enum format format, struct printer *printer,
			      const struct column *columns, size_t nr_columns);

/* A table of one row whose columns end in TABLE_COUNTER_COLUMNS, which JSON has under "total". */
struct table *table_begin_summary(enum format format, struct printer *printer,
				  const struct column *columns, size_t nr_columns);
void table_end_summary(struct table *table, const struct npu_counters *total, uint64_t mask);

/* Every counter with its description, as text. */
void table_print_counters(struct printer *printer, const struct npu_counters *counters,
			  uint64_t mask);

#endif /* NPU_TABLE_H */
