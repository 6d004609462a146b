// SPDX-License-Identifier: MIT
/* Finds the subcommand and runs it. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include <npu/base.h>

#include "cli.h"

typedef const struct command *const command_entry;

/* The linker marks the ends of the section that COMMAND() fills. */
extern command_entry first_command[] __asm__("__start_npu_commands");
extern command_entry end_of_commands[] __asm__("__stop_npu_commands");

static const char *const headings[NR_COMMAND_GROUPS] = {
	[COMMAND_RUN] = "Run models",
	[COMMAND_PROFILE] = "Explain one request",
	[COMMAND_RECORD] = "Record and analyse a system",
	[COMMAND_MONITOR] = "Watch the devices",
};

static void usage(FILE *out)
{
	fputs("Usage: npu COMMAND [ARGUMENT...]\n"
	      "Run neural networks on an NPU, and see where its cycles and bytes go.\n",
	      out);
	for (unsigned int group = 0; group < NR_COMMAND_GROUPS; group++) {
		bool first = true;

		for (command_entry *entry = first_command; entry < end_of_commands; entry++) {
			if ((*entry)->group != group)
				continue;
			if (first)
				fprintf(out, "\n%s:\n", headings[group]);
			fprintf(out, "  %-10s %s\n", (*entry)->name, (*entry)->summary);
			first = false;
		}
	}
	fputs("\n\"npu COMMAND --help\" describes a command, and \"npu --version\" gives the version.\n"
	      "The exit status is 0 when done, 1 after a failure and 2 for wrong usage.\n",
	      out);
}

static int run_command(int argc, char **argv)
{
	static char name[64];

	for (command_entry *entry = first_command; entry < end_of_commands; entry++) {
		if (strcmp((*entry)->name, argv[0]) != 0)
			continue;
		snprintf(name, sizeof(name), "npu %s", (*entry)->name);
		program_invocation_name = name;
		program_invocation_short_name = name;
		argv[0] = name;
		return (*entry)->run(argc, argv);
	}
	cli_error("\"%s\" is not a command; \"npu --help\" lists them", argv[0]);
	return EXIT_USAGE;
}

static int dispatch(int argc, char **argv)
{
	static char help_option[] = "--help";
	bool help;

	if (argc < 2) {
		usage(stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
		printf("npu %s\n", npu_version());
		return EXIT_SUCCESS;
	}

	help = !strcmp(argv[1], "help") || !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h");
	if (help && argc == 2) {
		usage(stdout);
		return EXIT_SUCCESS;
	}
	if (help)
		return run_command(2, (char *[]){ argv[2], help_option, NULL });
	return run_command(argc - 1, argv + 1);
}

static void ignore_signal(int number)
{
}

int main(int argc, char **argv)
{
	int status;

	/* Fail a write past "ulimit -f" and clean up. Unlike SIG_IGN, this does not outlive exec. */
	signal(SIGXFSZ, ignore_signal);
	status = dispatch(argc, argv);
	if (fflush(stdout))
		return cli_error("cannot write the output: %m");
	if (ferror(stdout))
		return cli_error("cannot write all of the output");
	return status;
}
