// SPDX-License-Identifier: MIT
/* Messages, memory, signals and argument parsers for the commands. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include <npu/cgroup.h>
#include <npu/runtime.h>

#include "cli.h"
#include "text.h"

struct unit {
	const char *suffix;
	uint64_t factor;
};

static volatile sig_atomic_t interrupted;

/* A message may have several lines, each of which is escaped. */
__attribute__((format(printf, 2, 0))) static void report(const char *kind, const char *fmt,
							 va_list args)
{
	char *message, *rest;

	if (vasprintf(&message, fmt, args) < 0)
		cli_nonnull(NULL);
	fflush(stdout);
	fprintf(stderr, "%s: %s", program_invocation_short_name, kind);
	for (rest = message; rest;) {
		text_print(stderr, strsep(&rest, "\n"));
		fputc('\n', stderr);
	}
	free(message);
}

int cli_error(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	report("", fmt, args);
	va_end(args);
	return EXIT_FAILURE;
}

int cli_lib_error(void)
{
	return cli_error("%s", npu_last_error());
}

void cli_warn(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	report("warning: ", fmt, args);
	va_end(args);
}

void cli_note_cgroups(void)
{
	static bool checked;
	const char *note = checked ? NULL : npu_cgroup_note();

	checked = true;
	if (note)
		cli_warn("%s", note);
}

void *cli_nonnull(void *allocated)
{
	if (!allocated) {
		fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
		exit(EXIT_FAILURE);
	}
	return allocated;
}

void *cli_calloc(size_t count, size_t size)
{
	return cli_nonnull(calloc(count ? count : 1, size ? size : 1));
}

char *cli_asprintf(const char *fmt, ...)
{
	va_list args;
	char *text;

	va_start(args, fmt);
	if (vasprintf(&text, fmt, args) < 0)
		text = NULL;
	va_end(args);
	return cli_nonnull(text);
}

int cli_check_distinct(const char *input, const char *output)
{
	struct stat in, out;

	if (stat(input, &in) || stat(output, &out) || !S_ISREG(in.st_mode) ||
	    in.st_dev != out.st_dev || in.st_ino != out.st_ino)
		return 0;
	return cli_error("writing %s would destroy the input %s; choose another name", output,
			 input);
}

bool cli_is_stdout(const char *path)
{
	struct stat file, out;

	return !strcmp(path, "-") || (!stat(path, &file) && !fstat(STDOUT_FILENO, &out) &&
				      file.st_dev == out.st_dev && file.st_ino == out.st_ino);
}

int cli_check_binary_output(const char *path)
{
	if (cli_is_stdout(path) && isatty(STDOUT_FILENO))
		return cli_error("the output is binary; name a file with -o, or redirect it");
	return 0;
}

static void note_interrupt(int number)
{
	interrupted = number;
}

void cli_catch_interrupts(void)
{
	struct sigaction action = { .sa_handler = note_interrupt, .sa_flags = (int)SA_RESETHAND };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

bool cli_interrupted(void)
{
	return interrupted;
}

static error_t parse_short_help(int key, char *arg, struct argp_state *state)
{
	(void)arg;
	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = state->input;
	else if (key == 'h')
		argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

void cli_parse(const struct argp *argp, int argc, char **argv, void *input)
{
	static const struct argp_option options[] = { { .key = 'h', .flags = OPTION_HIDDEN }, {} };
	const struct argp_child children[] = { { .argp = argp }, {} };
	const struct argp parent = {
		.options = options,
		.parser = parse_short_help,
		.children = children,
	};
	error_t err;

	argp_err_exit_status = EXIT_USAGE;
	/* In order, so that a command that runs another can stop at its first argument. */
	err = argp_parse(&parent, argc, argv, ARGP_IN_ORDER, NULL, input);
	if (err)
		exit(cli_error("cannot parse the arguments: %s", strerror(err)));
}

void cli_usage_error(struct argp_state *state, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	report("", fmt, args);
	va_end(args);
	argp_state_help(state, stderr, ARGP_HELP_SEE);
	exit(EXIT_USAGE);
}

__attribute__((format(printf, 4, 5), noreturn)) static void refuse(struct argp_state *state,
								   const char *what,
								   const char *arg, const char *fmt,
								   ...)
{
	char expected[256];
	va_list args;

	va_start(args, fmt);
	vsnprintf(expected, sizeof(expected), fmt, args);
	va_end(args);
	cli_usage_error(state, "%s must be %s, not \"%s\"", what, expected, arg);
}

static bool read_u64(const char *arg, uint64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoull(arg, &end, 10);
	return isdigit((unsigned char)arg[0]) && !*end && !errno;
}

uint64_t cli_parse_u64(struct argp_state *state, const char *what, const char *arg, uint64_t min,
		       uint64_t max)
{
	uint64_t value;

	if (read_u64(arg, &value) && value >= min && value <= max)
		return value;
	if (max == UINT64_MAX)
		refuse(state, what, arg, "a whole number, %" PRIu64 " or more", min);
	refuse(state, what, arg, "a whole number from %" PRIu64 " to %" PRIu64, min, max);
}

double cli_parse_double(struct argp_state *state, const char *what, const char *arg, double min,
			double max)
{
	char *end;
	double value = strtod(arg, &end);

	if (end != arg && !*end && value >= min && value <= max)
		return value;
	refuse(state, what, arg, "a number from %g to %g", min, max);
}

double cli_parse_percent(struct argp_state *state, const char *what, const char *arg, double min,
			 double max)
{
	char *end;
	double value = strtod(arg, &end);

	if (end != arg && (!*end || !strcmp(end, "%")) && value >= min && value <= max)
		return value;
	refuse(state, what, arg, "a percentage from %g to %g", min, max);
}

static bool read_scaled(const char *arg, const struct unit *units, uint64_t *result)
{
	char *suffix;
	long double value = strtold(arg, &suffix);

	if (suffix == arg || !(isdigit((unsigned char)arg[0]) || arg[0] == '.'))
		return false;
	suffix += *suffix == ' ';
	for (; units->suffix; units++) {
		if (strcasecmp(suffix, units->suffix) != 0)
			continue;
		value = value * units->factor + 0.5L;
		if (value >= (long double)INT64_MAX)
			return false;
		*result = (uint64_t)value;
		return true;
	}
	return false;
}

#define SIZE_UNITS(letter, shift)                                     \
	{ letter, 1ULL << (shift) }, { letter "B", 1ULL << (shift) }, \
	{                                                             \
		letter "iB", 1ULL << (shift)                          \
	}

uint64_t cli_parse_size(struct argp_state *state, const char *what, const char *arg)
{
	static const struct unit units[] = {
		{ "", 1 },
		{ "B", 1 },
		SIZE_UNITS("K", 10),
		SIZE_UNITS("M", 20),
		SIZE_UNITS("G", 30),
		SIZE_UNITS("T", 40),
		{},
	};
	uint64_t bytes;

	if (read_scaled(arg, units, &bytes))
		return bytes;
	refuse(state, what, arg, "a size such as 4096, 64K, 1.5M or 2G");
}

uint64_t cli_parse_duration_in(struct argp_state *state, const char *what, const char *arg,
			       uint64_t unit_ns)
{
	const struct unit units[] = {
		{ "", unit_ns },
		{ "ns", 1 },
		{ "us", 1000 },
		{ "ms", 1000000 },
		{ "s", 1000000000 },
		{ "m", 60000000000 },
		{ "min", 60000000000 },
		{ "h", 3600000000000 },
		{},
	};
	uint64_t ns;

	if (read_scaled(arg, units, &ns))
		return ns;
	refuse(state, what, arg, "a time such as 2, 0.5s, 100ms or 5m");
}

uint64_t cli_parse_duration(struct argp_state *state, const char *what, const char *arg)
{
	return cli_parse_duration_in(state, what, arg, 1000000000);
}

int cli_parse_choice(struct argp_state *state, const char *what, const char *arg,
		     const char *const *choices)
{
	char list[256] = "";

	for (int i = 0; choices[i]; i++) {
		const char *separator = choices[i + 1] ? ", " : " or ";
		size_t used = strlen(list);

		if (!strcasecmp(arg, choices[i]))
			return i;
		snprintf(list + used, sizeof(list) - used, "%s%s", i ? separator : "", choices[i]);
	}
	refuse(state, what, arg, "%s", list);
}

enum format cli_parse_format(struct argp_state *state, const char *arg)
{
	static const char *const formats[] = { "text", "csv", "json", NULL };

	return cli_parse_choice(state, "--format", arg, formats);
}

static const char *skip_prefix(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) ? text : text + strlen(prefix);
}

int cli_parse_device(struct argp_state *state, const char *arg)
{
	uint64_t index;

	if (!strcasecmp(arg, "any"))
		return NPU_DEVICE_ANY;
	if (read_u64(skip_prefix(skip_prefix(arg, "/dev/accel/"), "accel"), &index) &&
	    index < NPU_MAX_DEVICES)
		return (int)index;
	refuse(state, "--device", arg, "\"any\" or the N of /dev/accel/accelN");
}
