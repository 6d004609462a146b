/* SPDX-License-Identifier: MIT */
/*
 * What the subcommands of npu and the BPF tools share.
 *
 * A subcommand is a file that ends in COMMAND(). It parses its arguments with argp, cli_usage_error()
 * reports wrong usage, and its help ends in examples. Results go to stdout; errors, warnings and
 * progress go to stderr. main() reports a failed write to stdout.
 */
#ifndef NPU_CLI_H
#define NPU_CLI_H

#include <argp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#endif

/* Beside EXIT_SUCCESS and EXIT_FAILURE. */
#define EXIT_USAGE 2

/* The headings of "npu --help". */
enum command_group {
	COMMAND_RUN,
	COMMAND_PROFILE,
	COMMAND_RECORD,
	COMMAND_MONITOR,
	NR_COMMAND_GROUPS
};

struct command {
	const char *name;
	const char *summary;
	enum command_group group;
	/* argv[0] is "npu NAME". Returns the exit status. */
	int (*run)(int argc, char **argv);
};

/* COMMAND(info, COMMAND_RUN, cmd_info, "Show the devices and their clients"); */
#define COMMAND(name, group, run, summary)                                           \
	static const struct command command_##name = { #name, summary, group, run }; \
	static const struct command *const command_entry_##name                      \
		__attribute__((used, section("npu_commands"))) = &command_##name

/* Print "npu NAME: message" with control characters made visible. The first two give 1. */
int cli_error(const char *fmt, ...) __attribute__((format(printf, 1, 2)));
int cli_lib_error(void); /* the message is npu_last_error() */
void cli_warn(const char *fmt, ...) __attribute__((format(printf, 1, 2)));

/* For a command that shows cgroups: warn, once, if this host cannot tell them apart. */
void cli_note_cgroups(void);

/* These exit with status 1 when memory runs out. cli_nonnull() checks another allocator's result. */
void *cli_nonnull(void *allocated) __attribute__((returns_nonnull));
void *cli_calloc(size_t count, size_t size) __attribute__((returns_nonnull));
char *cli_asprintf(const char *fmt, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Catch the first SIGINT or SIGTERM, which then interrupts system calls. A second one kills. */
void cli_catch_interrupts(void);
bool cli_interrupted(void);

enum format {
	FORMAT_TEXT,
	FORMAT_CSV,
	FORMAT_JSON,
};

/* A subcommand's own keys for options without a letter start at CLI_KEY_FIRST. */
enum {
	CLI_KEY_FORMAT = 0x100,
	CLI_KEY_FIRST,
};

#define CLI_FORMAT_OPTION \
	{ "format", CLI_KEY_FORMAT, "FORMAT", 0, "Print text (the default), csv or json", 0 }

#define CLI_ALL_OPTION                                                           \
	{ "all",                                                                 \
	  'a',                                                                   \
	  NULL,                                                                  \
	  0,                                                                     \
	  "Print every column in text, in as many blocks as the terminal needs", \
	  0 }

/* argp_parse() that exits with status 2 on wrong usage, and with 0 after --help. */
void cli_parse(const struct argp *argp, int argc, char **argv, void *input);

/* argp_error(), but escaped like cli_error(). */
void cli_usage_error(struct argp_state *state, const char *fmt, ...)
	__attribute__((format(printf, 2, 3), noreturn));

/*
 * Parsers for argp callbacks. A bad @arg is wrong usage, and they do not return. @what names the
 * option or argument in the message, such as "--repeat".
 */
uint64_t cli_parse_u64(struct argp_state *state, const char *what, const char *arg, uint64_t min,
		       uint64_t max);
double cli_parse_double(struct argp_state *state, const char *what, const char *arg, double min,
			double max);

/* A number, with or without a "%" after it. */
double cli_parse_percent(struct argp_state *state, const char *what, const char *arg, double min,
			 double max);

/* Bytes, from "4096", "64K", "1.5MiB" or "2G". The units are powers of 1024. */
uint64_t cli_parse_size(struct argp_state *state, const char *what, const char *arg);

/* Nanoseconds, from seconds ("1.5") or a number with ns, us, ms, s, m or h. */
uint64_t cli_parse_duration(struct argp_state *state, const char *what, const char *arg);

/* As cli_parse_duration(), but a number alone is in units of @unit_ns. */
uint64_t cli_parse_duration_in(struct argp_state *state, const char *what, const char *arg,
			       uint64_t unit_ns);

/* The index of @arg in @choices, which ends in NULL. */
int cli_parse_choice(struct argp_state *state, const char *what, const char *arg,
		     const char *const *choices);
enum format cli_parse_format(struct argp_state *state, const char *arg);

/* N, from "N", "accelN" or "/dev/accel/accelN"; NPU_DEVICE_ANY from "any". */
int cli_parse_device(struct argp_state *state, const char *arg);

/* Refuse an output that is the input itself. Gives 0, or 1 after the message. */
int cli_check_distinct(const char *input, const char *output);

/* Whether an output is "-", or another name for the file that stdout has open. */
bool cli_is_stdout(const char *path);

/* Refuse to write a binary file to a terminal. Gives 0, or 1 after the message. */
int cli_check_binary_output(const char *path);

#endif /* NPU_CLI_H */
