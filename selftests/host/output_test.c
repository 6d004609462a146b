// SPDX-License-Identifier: GPL-2.0-only
/* <npu/output.h>: what is there stays until the commit, and only regular files are replaced. */
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <sys/stat.h>

#include <npu/output.h>

#include "kselftest_harness.h"

static int put(int fd, const char *text)
{
	return write(fd, text, strlen(text)) == strlen(text) ? 0 : -1;
}

static const char *text_of(const char *path)
{
	static char text[64];
	int fd = open(path, O_RDONLY);
	ssize_t length = read(fd, text, sizeof(text) - 1);

	close(fd);
	if (length < 0)
		return "(missing)";
	text[length] = '\0';
	return text;
}

static mode_t mode_of(const char *path)
{
	struct stat st;

	return lstat(path, &st) ? 0 : st.st_mode;
}

static size_t count_files(void)
{
	glob_t found;
	size_t count;

	glob("{*,.[!.]*}", GLOB_BRACE, NULL, &found);
	count = found.gl_pathc;
	globfree(&found);
	return count;
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *walk)
{
	return remove(path);
}

FIXTURE(output)
{
	char folder[32];
	struct npu_output *output;
};

/* Each test starts in a folder that has only the file "old". */
FIXTURE_SETUP(output)
{
	int fd;

	umask(022);
	ASSERT_NE(NULL, mkdtemp(strcpy(self->folder, "/tmp/output.XXXXXX")));
	ASSERT_EQ(0, chdir(self->folder));
	fd = creat("old", 0666);
	ASSERT_EQ(0, put(fd, "before"));
	close(fd);
}

FIXTURE_TEARDOWN(output)
{
	nftw(self->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

TEST_F(output, leaves_no_trace_without_a_commit)
{
	const char *paths[] = { "old", "new", "new" };

	for (int i = 0; i < 3; i++) {
		ASSERT_EQ(0, npu_output_open(paths[i], i == 2 ? NPU_OUTPUT_NEW : 0, &self->output));
		ASSERT_EQ(0, put(npu_output_fd(self->output), "after"));
		npu_output_close(self->output);
		EXPECT_STREQ("before", text_of("old"));
		EXPECT_EQ(1, count_files());
	}
}

TEST_F(output, grows_after_the_commit_and_keeps_the_mode)
{
	ASSERT_EQ(0, chmod("old", 0662));
	ASSERT_EQ(0, npu_output_open("old", 0, &self->output));
	EXPECT_TRUE(npu_output_is_file(self->output));
	ASSERT_EQ(0, put(npu_output_fd(self->output), "af"));
	EXPECT_STREQ("before", text_of("old"));
	ASSERT_EQ(0, npu_output_commit(self->output));
	ASSERT_EQ(0, put(npu_output_fd(self->output), "ter"));
	npu_output_close(self->output);
	EXPECT_STREQ("after", text_of("old"));
	EXPECT_EQ(S_IFREG | 0662, mode_of("old"));
}

TEST_F(output, is_private_over_a_public_file)
{
	ASSERT_EQ(0, npu_output_open("old", NPU_OUTPUT_PRIVATE, &self->output));
	ASSERT_EQ(0, npu_output_commit(self->output));
	npu_output_close(self->output);
	EXPECT_EQ(S_IFREG | 0600, mode_of("old"));
}

TEST_F(output, refuses_what_it_cannot_write)
{
	ASSERT_EQ(0, symlink("loop", "loop"));
	EXPECT_EQ(-EEXIST, npu_output_open("old", NPU_OUTPUT_NEW, &self->output));
	EXPECT_EQ(-EISDIR, npu_output_open(".", 0, &self->output));
	EXPECT_EQ(-ENOENT, npu_output_open("", 0, &self->output));
	EXPECT_EQ(-ENOENT, npu_output_open("no/such", 0, &self->output));
	EXPECT_EQ(-ELOOP, npu_output_open("loop", 0, &self->output));
	EXPECT_EQ(-EINVAL, npu_output_open("old", 1U << 31, &self->output));
	EXPECT_STREQ("before", text_of("old"));
}

TEST_F(output, writes_through_links)
{
	ASSERT_EQ(0, mkdir("links", 0777) | symlink("../old", "links/a") |
			     symlink("../new", "links/dangling"));
	ASSERT_EQ(0, npu_file_write("links/a", "one", 3));
	ASSERT_EQ(0, npu_file_write("links/dangling", "two", 3));
	EXPECT_STREQ("one", text_of("old"));
	EXPECT_STREQ("two", text_of("new"));
	EXPECT_TRUE(S_ISLNK(mode_of("links/a")) && S_ISLNK(mode_of("links/dangling")));
}

TEST_F(output, writes_into_a_pipe)
{
	char text[8] = "";
	int reader;

	ASSERT_EQ(0, mkfifo("pipe", 0644));
	reader = open("pipe", O_RDONLY | O_NONBLOCK);
	ASSERT_EQ(0, npu_output_open("pipe", NPU_OUTPUT_NEW | NPU_OUTPUT_PRIVATE, &self->output));
	EXPECT_FALSE(npu_output_is_file(self->output));
	ASSERT_EQ(0, put(npu_output_fd(self->output), "piped"));
	npu_output_close(self->output);
	EXPECT_EQ(5, read(reader, text, sizeof(text)));
	EXPECT_EQ(S_IFIFO | 0644, mode_of("pipe"));
}

TEST_F(output, appends_to_a_redirected_stdout)
{
	int saved = dup(STDOUT_FILENO), err;

	dup2(open("old", O_WRONLY | O_APPEND), STDOUT_FILENO);
	err = npu_file_write("-", " 1", 2) ?: npu_file_write("/dev/stdout", " 2", 2);
	dup2(saved, STDOUT_FILENO);
	EXPECT_EQ(0, err);
	EXPECT_STREQ("before 1 2", text_of("old"));
	EXPECT_EQ(1, count_files());
}

TEST_HARNESS_MAIN
