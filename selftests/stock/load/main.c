// SPDX-License-Identifier: GPL-2.0-only
/* stock-load: jobs for an upstream driver, through its own ioctls. It knows nothing of npu.ko. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <glob.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include <drm/drm.h>

#include "load.h"

#define EXIT_USAGE 2
#define MAX_LENGTH 10000000

/* Each keeps its frame and its name, however alike they are. */
#if __has_attribute(noipa)
#define OWN_FRAME __attribute__((noipa))
#else
#define OWN_FRAME __attribute__((noinline))
#endif

static const char usage[] =
	"Usage: stock-load [OPTION]... DRIVER JOBS DEPTH\n"
	"\n"
	"DRIVER is ethosu, v3d, vgem, or one of the mock's: mock_queue, mock_shared or mock_gpu.\n"
	"Submits JOBS jobs, with DEPTH of them in flight, or fewer if SIGTERM or SIGINT comes.\n"
	"heavy_caller() submits three of every four, and light_caller() the other. Prints how many\n"
	"there were, and busy_ns: for ethosu by the fixture's clock, for v3d from its fdinfo, for\n"
	"vgem the time for which this program left a fence unsignalled, and for the mock the sum\n"
	"of the jobs' lengths.\n"
	"\n"
	"  --length N        microseconds a job (1000); for v3d, timestamp queries a job (1000)\n"
	"  --pause MS        sleep before each job\n"
	"  --time            print elapsed_ns too, from the first job to the end of the last\n"
	"  --kill            die of SIGKILL once the last job is submitted\n"
	"\n"
	"For ethosu and the mock. A job that faults or hangs adds nothing to the figures.\n"
	"  --fault N         job number N, from 1, ends in an error\n"
	"  --hang N          job number N never ends\n"
	"  --kernel N        the mock only: a kernel thread pushes job number N\n"
	"\n"
	"For ethosu only.\n"
	"  --counters        print the fixture's cycles and bytes too\n"
	"  --perfmon EVENT   count this event with a perfmon, and print it; may be repeated\n";

static const struct driver *const drivers[] = {
	&ethosu_driver,	     &v3d_driver,      &vgem_driver, &mock_queue_driver,
	&mock_shared_driver, &mock_gpu_driver, NULL
};

static const struct driver *driver;
static struct load load = { .length = 1000 };
static uint64_t nr_jobs, nr_submitted, pause_ms, odd_job[NR_JOB_KINDS];
static bool kill_self, print_time;
static volatile sig_atomic_t stopping;

void call(int fd, unsigned long request, void *argument, const char *name)
{
	while (ioctl(fd, request, argument))
		if (errno != EINTR)
			err(EXIT_FAILURE, "%s", name);
}

void *allocate(uint64_t count, uint64_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		err(EXIT_FAILURE, "calloc");
	return memory;
}

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

void sleep_until(uint64_t ns)
{
	struct timespec until = { ns / NS_PER_SECOND, ns % NS_PER_SECOND };

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
		;
}

static uint64_t number(const char *what, const char *text, uint64_t min, uint64_t max)
{
	char *end;
	uint64_t value = strtoull(text, &end, 10);

	if (end == text || *end || *text == '-' || value < min || value > max)
		errx(EXIT_USAGE, "%s takes a number from %" PRIu64 " to %" PRIu64 ", not \"%s\"",
		     what, min, max, text);
	return value;
}

static void parse_options(int argc, char **argv)
{
	static const struct option options[] = {
		{ "length", required_argument, NULL, 'l' },
		{ "pause", required_argument, NULL, 'p' },
		{ "time", no_argument, NULL, 't' },
		{ "kill", no_argument, NULL, 'k' },
		{ "fault", required_argument, NULL, 'f' },
		{ "hang", required_argument, NULL, 'g' },
		{ "kernel", required_argument, NULL, 'n' },
		{ "counters", no_argument, NULL, 'c' },
		{ "perfmon", required_argument, NULL, 'm' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};

	for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
		switch (option) {
		case 'l':
			load.length = number("--length", optarg, 1, MAX_LENGTH);
			break;
		case 'p':
			pause_ms = number("--pause", optarg, 0, INT32_MAX);
			break;
		case 't':
			print_time = true;
			break;
		case 'k':
			kill_self = true;
			break;
		case 'f':
			odd_job[JOB_FAULT] = number("--fault", optarg, 1, INT64_MAX);
			break;
		case 'g':
			odd_job[JOB_HANG] = number("--hang", optarg, 1, INT64_MAX);
			break;
		case 'n':
			odd_job[JOB_KERNEL] = number("--kernel", optarg, 1, INT64_MAX);
			break;
		case 'c':
			load.counters = true;
			break;
		case 'm':
			if (load.nr_perfmon_events == MAX_PERFMON_EVENTS)
				errx(EXIT_USAGE, "too many --perfmon events");
			load.perfmon_events[load.nr_perfmon_events++] = number("--perfmon", optarg,
									       0, UINT16_MAX);
			break;
		case 'h':
			fputs(usage, stdout);
			exit(EXIT_SUCCESS);
		default:
			exit(EXIT_USAGE);
		}
	}
}

static void parse_operands(int count, char **operands)
{
	const char *name;

	if (count != 3)
		errx(EXIT_USAGE, "give DRIVER, JOBS and DEPTH; see --help");
	name = strcmp(operands[0], "ethosu-patched") ? operands[0] : "ethosu";
	for (int i = 0; drivers[i]; i++)
		if (!strcmp(drivers[i]->name, name))
			driver = drivers[i];
	if (!driver)
		errx(EXIT_USAGE, "there is no driver \"%s\"; see --help", name);

	nr_jobs = number("JOBS", operands[1], 0, INT64_MAX);
	load.depth = number("DEPTH", operands[2], 1, MAX_DEPTH);
	for (int odd = JOB_FAULT; odd < NR_JOB_KINDS; odd++)
		if (odd_job[odd] && !(driver->kinds & 1 << odd))
			errx(EXIT_USAGE, "%s does not take that kind of job; see --help", name);
	if (!driver->has_counters && (load.counters || load.nr_perfmon_events))
		errx(EXIT_USAGE, "%s takes neither --counters nor --perfmon", name);
}

static int open_device(void)
{
	glob_t nodes;
	int refusal = 0;

	glob(driver->nodes, 0, NULL, &nodes);
	for (size_t i = 0; i < nodes.gl_pathc; i++) {
		char name[32] = "";
		struct drm_version version = { .name = name, .name_len = sizeof(name) - 1 };
		int fd = open(nodes.gl_pathv[i], O_RDWR | O_CLOEXEC);

		if (fd < 0) {
			refusal = errno;
		} else if (!ioctl(fd, DRM_IOCTL_VERSION, &version) && !strcmp(name, driver->name)) {
			globfree(&nodes);
			return fd;
		} else {
			close(fd);
		}
	}
	errx(EXIT_FAILURE, "cannot open a device of %s: %s", driver->name,
	     refusal ? strerror(refusal) : "there is none");
}

OWN_FRAME static void heavy_caller(unsigned int slot, enum job_kind kind)
{
	driver->submit(&load, slot, kind);
	nr_submitted++;
}

OWN_FRAME static void light_caller(unsigned int slot, enum job_kind kind)
{
	driver->submit(&load, slot, kind);
	nr_submitted++;
}

static void run_jobs(void)
{
	uint64_t nr_done = 0;

	while (nr_submitted < nr_jobs && !stopping) {
		enum job_kind kind = JOB_NORMAL;

		for (int odd = JOB_FAULT; odd < NR_JOB_KINDS; odd++)
			if (odd_job[odd] == nr_submitted + 1)
				kind = odd;
		if (nr_submitted - nr_done == load.depth)
			driver->wait(&load, nr_done++ % load.depth);
		if (pause_ms)
			sleep_until(now_ns() + pause_ms * 1000 * NS_PER_US);
		(nr_submitted % 4 == 3 ? light_caller : heavy_caller)(nr_submitted % load.depth,
								      kind);
	}
	if (kill_self)
		raise(SIGKILL);
	while (nr_done < nr_submitted)
		driver->wait(&load, nr_done++ % load.depth);
}

static void stop(int number)
{
	stopping = true;
}

int main(int argc, char **argv)
{
	uint64_t elapsed_ns;

	signal(SIGTERM, stop);
	signal(SIGINT, stop);
	parse_options(argc, argv);
	parse_operands(argc - optind, argv + optind);

	load.fd = open_device();
	if (driver->prepare)
		driver->prepare(&load);
	elapsed_ns = now_ns();
	run_jobs();
	elapsed_ns = now_ns() - elapsed_ns;

	printf("{\"jobs\": %" PRIu64 ", ", nr_submitted);
	driver->report(&load);
	if (print_time)
		printf(", \"elapsed_ns\": %" PRIu64, elapsed_ns);
	puts("}");
	return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
