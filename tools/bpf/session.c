// SPDX-License-Identifier: MIT
#include <bpf/bpf.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wchar.h>

#include <npu/runtime.h>

#include "session.h"

#define NS_PER_MS     1000000ULL
#define NS_PER_SECOND 1000000000ULL

/* Programs may leave events in the ring without a wake-up. */
#define POLL_MS 100

#define CGROUP_ROOT	  "/sys/fs/cgroup"
#define INIT_PID_NS_INODE 0xeffffffcU

static bool verbose;

static const struct argp_option options[] = {
	{ "pid", 'p', "PID", 0, "Only this process, and end when it does" },
	{ "cgroup", 'c', "PATH", 0, "Only this cgroup and those below it" },
	{ "duration", 'd', "SECONDS", 0, "End after this long" },
	{ "output", 'o', "FILE", 0, "Write to FILE, not to standard output" },
	{ "verbose", 'v', NULL, 0, "Show libbpf's messages" },
	{},
};

uint64_t session_parse_time(struct argp_state *state, const char *text, uint64_t unit_ns)
{
	const struct {
		const char *suffix;
		uint64_t ns;
	} units[] = {
		{ "", unit_ns },	{ "ns", 1 }, { "us", 1000 }, { "ms", NS_PER_MS },
		{ "s", NS_PER_SECOND },
	};
	char *end;
	double value = strtod(text, &end);

	for (size_t i = 0; end != text && i < sizeof(units) / sizeof(*units); i++)
		if (!strcmp(end, units[i].suffix) && value >= 0 && value * units[i].ns < 1e18)
			return value * units[i].ns;
	argp_error(state, "'%s' is not a time, such as 5, 0.5s, 20ms or 100us", text);
	return 0;
}

uint32_t session_parse_number(struct argp_state *state, const char *text, uint32_t max)
{
	char *end;
	long long value = strtoll(text, &end, 10);

	if (*end || value < 1 || value > max)
		argp_error(state, "'%s' is not a number from 1 to %u", text, max);
	return value;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct session *session = state->input;

	if (key == ARGP_KEY_ARG && state->quoted && state->next > state->quoted) {
		session->command = &state->argv[state->next - 1];
		state->next = state->argc;
		return 0;
	}

	switch (key) {
	case 'p':
		session->pid = session_parse_number(state, arg, INT_MAX);
		return 0;
	case 'c':
		session->cgroup = arg;
		return 0;
	case 'd':
	case ARGP_KEY_ARG:
		if (key == ARGP_KEY_ARG && (session->duration_ns || !strtod(arg, NULL)))
			argp_error(state, "unexpected '%s': a command goes after --", arg);
		session->duration_ns = session_parse_time(state, arg, NS_PER_SECOND);
		if (!session->duration_ns)
			argp_error(state, "the duration must be more than 0");
		return 0;
	case 'o':
		session->output = arg;
		return 0;
	case 'v':
		verbose = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp session_argp = { .options = options, .parser = parse_option };

__attribute__((format(printf, 2, 0))) static int print_libbpf(enum libbpf_print_level level,
							      const char *format, va_list args)
{
	return verbose ? vfprintf(stderr, format, args) : 0;
}

static void print_version(FILE *out, struct argp_state *state)
{
	fprintf(out, "%s %s\n", state->name, NPU_VERSION);
}

void session_parse(const struct argp *argp, int argc, char **argv, void *input)
{
	setlocale(LC_CTYPE, "C.UTF-8");
	libbpf_set_print(print_libbpf);
	argp_program_version_hook = print_version;
	argp_err_exit_status = 2;
	argp_parse(argp, argc, argv, ARGP_IN_ORDER, NULL, input);
}

static bool is_cgroup(int fd)
{
	struct statfs fs;

	return !fstatfs(fd, &fs) && fs.f_type == CGROUP2_SUPER_MAGIC;
}

/* @path is a folder, or a cgroup's name as /proc/PID/cgroup gives it. */
static int open_cgroup(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	char below_root[PATH_MAX];

	if (fd >= 0 && is_cgroup(fd))
		return fd;
	if (fd >= 0)
		close(fd);

	snprintf(below_root, sizeof(below_root), CGROUP_ROOT "/%s", path);
	fd = open(below_root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || !is_cgroup(fd))
		errx(1, "%s is not a cgroup: name a folder in " CGROUP_ROOT, path);
	return fd;
}

static void set_filter(struct session *session, struct filter *filter)
{
	struct stat ns;

	/* With a command as well, --pid says whom to trace and the command for how long. */
	filter->pid = session->pid;
	filter->ancestor = session->command && !session->pid && !session->cgroup ? getpid() : 0;
	filter->by_cgroup = !!session->cgroup;

	if ((filter->pid || filter->ancestor) && !stat("/proc/self/ns/pid", &ns) &&
	    ns.st_ino != INIT_PID_NS_INODE)
		errx(1, "BPF sees the host's PIDs: run this on the host, or use --cgroup");

	session->watched = session->pid ? pidfd_open(session->pid, 0) : -1;
	if (session->pid && session->watched < 0)
		errx(1, "there is no process %d", session->pid);
}

static int map_fd(const struct session *session, const char *name)
{
	return bpf_object__find_map_fd_by_name(*session->skeleton->obj, name);
}

static void catch_signals(struct session *session)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGHUP);
	sigaddset(&set, SIGCHLD);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &set, NULL);
	session->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	if (session->signals < 0)
		err(1, "signalfd");
}

void session_start(struct session *session, struct bpf_object_skeleton *skeleton,
		   struct filter *filter)
{
	int cgroup = session->cgroup ? open_cgroup(session->cgroup) : -1;
	int ret, first = 0;

	session->skeleton = skeleton;
	set_filter(session, filter);
	if (access("/sys/module/npu", F_OK))
		errx(1, "the driver is not loaded: run 'modprobe npu'");

	ret = bpf_object__load_skeleton(skeleton);
	if (!ret && cgroup >= 0)
		ret = bpf_map_update_elem(map_fd(session, "filter_cgroup"), &first, &cgroup,
					  BPF_ANY);
	if (ret == -EPERM)
		errx(1, "no permission to load BPF programs: run this as root");
	if (ret)
		errx(1, "cannot load the BPF programs: %s; --verbose says why", strerror(-ret));
	if (cgroup >= 0)
		close(cgroup);

	session->out = session->output ? fopen(session->output, "we") : stdout;
	if (!session->out)
		err(1, "cannot write %s", session->output);

	catch_signals(session);
	ret = bpf_object__attach_skeleton(skeleton);
	if (ret)
		errx(1, "cannot attach to the tracepoints: %s; is tracefs at /sys/kernel/tracing?",
		     strerror(-ret));
}

static void start_command(struct session *session)
{
	posix_spawnattr_t attr;
	sigset_t none;

	/* Its orphans stay our descendants, which is what the filter asks. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	sigemptyset(&none);
	posix_spawnattr_init(&attr);
	posix_spawnattr_setsigmask(&attr, &none);
	posix_spawnattr_setflags(&attr, POSIX_SPAWN_SETSIGMASK);
	errno = posix_spawnp(&session->child, *session->command, NULL, &attr, session->command,
			     environ);
	if (errno)
		err(1, "cannot run %s", *session->command);
	posix_spawnattr_destroy(&attr);
}

/* Returns whether the command has ended. */
static bool reap_children(struct session *session)
{
	bool ended = false;
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		if (!session->command || pid != session->child)
			continue;
		if (WIFSIGNALED(status))
			warnx("%s: %s", *session->command, strsignal(WTERMSIG(status)));
		else if (status)
			warnx("%s exited with status %d", *session->command, WEXITSTATUS(status));
		session->failed |= status != 0;
		session->child = 0;
		ended = true;
	}
	return ended;
}

static bool signalled_to_end(struct session *session)
{
	struct signalfd_siginfo info;

	while (read(session->signals, &info, sizeof(info)) == sizeof(info))
		if (info.ssi_signo != SIGCHLD || reap_children(session))
			return true;
	return false;
}

static uint64_t count_misses(const struct session *session)
{
	struct bpf_program *program;
	uint64_t misses = 0;

	bpf_object__for_each_program(program, *session->skeleton->obj) {
		struct bpf_prog_info info = {};
		uint32_t size = sizeof(info);

		if (!bpf_prog_get_info_by_fd(bpf_program__fd(program), &info, &size))
			misses += info.recursion_misses;
	}
	return misses;
}

static void flush_results(struct session *session)
{
	if (!session->write_error && (fflush(session->out) || ferror(session->out)))
		session->write_error = errno ?: EIO;
}

uint64_t session_trace(struct session *session, ring_buffer_sample_fn handler, void *context)
{
	struct ring_buffer *ring =
		must(ring_buffer__new(map_fd(session, "events"), handler, context, NULL));
	uint64_t now = npu_now_ns();
	uint64_t end = session->duration_ns ? now + session->duration_ns : UINT64_MAX;
	struct pollfd fds[] = {
		{ .fd = session->watched, .events = POLLIN },
		{ .fd = session->signals, .events = POLLIN },
		{ .fd = ring_buffer__epoll_fd(ring), .events = POLLIN },
	};

	flush_results(session);
	if (session->command)
		start_command(session);
	else
		warnx("tracing; Ctrl-C ends");

	while (now < end && !fds[0].revents && !signalled_to_end(session) &&
	       !session->write_error) {
		poll(fds, sizeof(fds) / sizeof(*fds), MIN(POLL_MS, (end - now) / NS_PER_MS + 1));
		ring_buffer__consume(ring);
		flush_results(session);
		now = npu_now_ns();
	}

	bpf_object__detach_skeleton(session->skeleton);
	ring_buffer__consume(ring);
	ring_buffer__free(ring);
	if (session->child)
		kill(session->child, SIGTERM);
	return count_misses(session);
}

int session_finish(struct session *session)
{
	flush_results(session);
	errno = session->write_error;
	if (errno || fclose(session->out))
		err(1, "cannot write %s", session->output ?: "the results");
	return session->failed;
}

void *must(void *pointer)
{
	if (!pointer)
		err(1, "cannot continue");
	return pointer;
}

static bool is_direction_control(wchar_t c)
{
	return (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

char *text_clean(char *text, const char *also)
{
	char *at = text;

	while (*at) {
		mbstate_t state = {};
		wchar_t c;
		size_t size = mbrtowc(&c, at, MB_LEN_MAX, &state);

		if (size > MB_LEN_MAX || wcwidth(c) < 0 || is_direction_control(c) ||
		    strchr(also, *at))
			*at++ = '?';
		else
			at += size;
	}
	return text;
}
