// SPDX-License-Identifier: MIT
/* Finds cgroups by name, wherever their hierarchy is mounted. */
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <npu/cgroup.h>

#include "util.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

/* Where the hierarchy is on a host that has those of version 1 as well. */
#define HYBRID_ROOT CGROUP_ROOT "/unified"

/* Gives -1 unless @path is a directory of cgroup v2. */
static int open_cgroup_at(int parent, const char *path, int flags)
{
	int fd = openat(parent, path, flags | O_DIRECTORY | O_CLOEXEC);
	struct statfs fs;

	if (fd < 0 || (!fstatfs(fd, &fs) && fs.f_type == CGROUP2_SUPER_MAGIC))
		return fd;
	close(fd);
	return -1;
}

static int open_root(void)
{
	int fd = open_cgroup_at(AT_FDCWD, CGROUP_ROOT, O_PATH);

	return fd < 0 ? open_cgroup_at(AT_FDCWD, HYBRID_ROOT, O_PATH) : fd;
}

static int open_named(const char *name, int flags)
{
	const char *relative = name + strspn(name, "/"), *note;
	int fd = open_cgroup_at(AT_FDCWD, name, flags), root;

	if (fd < 0 && name[0] && (root = open_root()) >= 0) {
		fd = open_cgroup_at(root, relative[0] ? relative : ".", flags);
		close(root);
	}
	if (fd >= 0)
		return fd;
	note = npu_cgroup_note();
	return npu_fail(-ENOENT, "\"%s\" is not a cgroup; %s", name,
			note ?: "name a directory of cgroup v2, such as one in " CGROUP_ROOT);
}

int npu_cgroup_open(const char *name)
{
	return open_named(name, O_RDONLY);
}

int npu_cgroup_id(const char *name, uint64_t *id)
{
	int fd = open_named(name, O_PATH), err = 0;
	struct stat st;

	if (fd < 0)
		return fd;
	if (fstat(fd, &st))
		err = npu_fail(-errno, "cannot read the cgroup %s: %m", name);
	else
		*id = st.st_ino;
	close(fd);
	return err;
}

int npu_cgroup_path(const char *name, char **path)
{
	int hybrid = open_cgroup_at(AT_FDCWD, HYBRID_ROOT, O_PATH);
	const char *root = hybrid < 0 ? CGROUP_ROOT : HYBRID_ROOT;
	char *real = realpath(name, NULL), *to;

	if (hybrid >= 0)
		close(hybrid);
	if (real && npu_cgroup_contains(root, real))
		name = real;
	if (npu_cgroup_contains(root, name))
		name += strlen(root);

	to = *path = calloc(1, strlen(name) + sizeof("/"));
	while (to && *(name += strspn(name, "/"))) {
		size_t length = strcspn(name, "/");

		*to++ = '/';
		to = mempcpy(to, name, length);
		name += length;
	}
	free(real);
	if (!to)
		return npu_fail_nomem();
	**path = '/';
	return 0;
}

bool npu_cgroup_contains(const char *outer, const char *inner)
{
	size_t length = strcmp(outer, "/") != 0 ? strlen(outer) : 0;

	return !strncmp(outer, inner, length) && (!inner[length] || inner[length] == '/');
}

/* Whether this process is in a hierarchy of version 1, and only in the root of version 2. */
static bool placed_by_v1_alone(void)
{
	FILE *file = fopen("/proc/self/cgroup", "re");
	bool v1 = false, v2 = false;
	char *line = NULL;
	size_t size = 0;

	if (!file)
		return false;
	while (getline(&line, &size, file) > 0) {
		if (strncmp(line, "0::", 3) != 0)
			v1 = true;
		else
			v2 = strcmp(line, "0::/\n") != 0;
	}
	free(line);
	fclose(file);
	return v1 && !v2;
}

static bool has_v2_children(void)
{
	int root = open_root();
	struct stat st;
	bool found;

	if (root < 0)
		return false;
	/* A directory has two links, and one more for each directory in it. */
	found = !fstat(root, &st) && st.st_nlink > 2;
	close(root);
	return found;
}

const char *npu_cgroup_note(void)
{
	if (!placed_by_v1_alone() || has_v2_children())
		return NULL;
	return "this host uses cgroup v1, so all work is charged to the cgroup /; boot with cgroup v2 to tell cgroups apart";
}
