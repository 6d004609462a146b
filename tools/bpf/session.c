// SPDX-License-Identifier: MIT
#include <bpf/bpf.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include <npu/cgroup.h>
#include <npu/runtime.h>

#include "pace.h"
#include "session.h"

/* Programs may leave events in the ring without a wake-up. */
#define POLL_NS 100000000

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
		session->pid = (pid_t)cli_parse_u64(state, "--pid", arg, 1, INT_MAX);
		return 0;
	case 'c':
		session->cgroup = arg;
		return 0;
	case 'd':
	case ARGP_KEY_ARG:
		if (key == ARGP_KEY_ARG && (session->duration_ns || !strtod(arg, NULL)))
			cli_usage_error(state, "unexpected '%s': a command goes after --", arg);
		session->duration_ns = cli_parse_duration(state, "the duration", arg);
		if (!session->duration_ns)
			cli_usage_error(state, "the duration must be more than 0");
		return 0;
	case 'o':
		session->output_path = arg;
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
	libbpf_set_print(print_libbpf);
	argp_program_version_hook = print_version;
	cli_parse(argp, argc, argv, input);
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
		exit(cli_error("BPF sees the host's PIDs: run this on the host, or use --cgroup"));
	if (session->pid && supervisor_watch(&session->supervisor, session->pid))
		exit(EXIT_FAILURE);
}

static int map_fd(const struct session *session, const char *name)
{
	return bpf_object__find_map_fd_by_name(*session->skeleton->obj, name);
}

static void load_programs(struct session *session)
{
	int cgroup = session->cgroup ? npu_cgroup_open(session->cgroup) : -1;
	int err, first = 0;

	if (session->cgroup && cgroup < 0)
		exit(cli_lib_error());
	if (session->cgroup)
		cli_note_cgroups();
	if (access("/sys/module/npu", F_OK))
		exit(cli_error("the driver is not loaded: run 'modprobe npu'"));

	err = bpf_object__load_skeleton(session->skeleton);
	if (!err && cgroup >= 0)
		err = bpf_map_update_elem(map_fd(session, "filter_cgroup"), &first, &cgroup,
					  BPF_ANY);
	if (err == -EPERM)
		exit(cli_error("no permission to load BPF programs: run this as root"));
	if (err)
		exit(cli_error("cannot load the BPF programs: %s; --verbose says why",
			       strerror(-err)));
	if (cgroup >= 0)
		close(cgroup);
}

void session_load(struct session *session, struct bpf_object_skeleton *skeleton,
		  struct filter *filter)
{
	session->supervisor = (struct supervisor)SUPERVISOR_INIT;
	session->skeleton = skeleton;
	set_filter(session, filter);
	load_programs(session);
	if (output_open(&session->output, session->output_path, 0) ||
	    supervisor_take_signals(&session->supervisor))
		exit(EXIT_FAILURE);
}

static uint64_t count_misses(const struct session *session)
{
	struct bpf_program *program;
	uint64_t misses = 0;

	bpf_object__for_each_program(program, *session->skeleton->obj) {
		struct bpf_prog_info info = {};
		uint32_t size = sizeof(info);

		if (!bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size))
			misses += info.recursion_misses;
	}
	return misses;
}

static void flush_results(struct session *session)
{
	if (session->streams && !session->status)
		session->status = output_commit(&session->output);
}

void session_begin(struct session *session, ring_buffer_sample_fn handler, void *context)
{
	bool keep_stdout = session->output_path && cli_is_stdout(session->output_path);
	int err = bpf_object__attach_skeleton(session->skeleton);

	if (err)
		exit(cli_error(
			"cannot attach to the tracepoints: %s; is tracefs at /sys/kernel/tracing, and is the module as new as this tool?",
			strerror(-err)));
	session->ring =
		cli_nonnull(ring_buffer__new(map_fd(session, "events"), handler, context, NULL));

	/* On stdout, a heading must come before the command's lines. A file waits for its start. */
	if (session->output.file == stdout)
		flush_results(session);
	if (session->command && supervisor_run(&session->supervisor, session->command, keep_stdout))
		exit(EXIT_FAILURE);
	flush_results(session);
	if (!session->command)
		fprintf(stderr, "%s: tracing; Ctrl-C ends\n", program_invocation_short_name);
}

void session_follow(struct session *session, int fd, bool (*read)(void *context), void *context)
{
	int news = ring_buffer__epoll_fd(session->ring);
	uint64_t now = npu_now_ns();
	uint64_t end = session->duration_ns ? now + session->duration_ns : UINT64_MAX;
	bool more = false;

	if (read && epoll_ctl(news, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN }))
		exit(cli_error("cannot wait for the profile log: %m"));
	while (now < end && !session->supervisor.done && !session->status) {
		supervisor_wait(&session->supervisor, more ? -1 : news,
				MIN(now + (more ? PACE_PAUSE_NS : POLL_NS), end));
		if (ring_buffer__consume(session->ring))
			flush_results(session);
		more = read && read(context);
		now = npu_now_ns();
	}
}

uint64_t session_detach(struct session *session)
{
	bpf_object__detach_skeleton(session->skeleton);
	ring_buffer__consume(session->ring);
	ring_buffer__free(session->ring);
	return count_misses(session);
}

int session_finish(struct session *session)
{
	int status = output_close(&session->output, session->status);

	return supervisor_finish(&session->supervisor, 0) ?: status;
}
