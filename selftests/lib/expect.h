/* SPDX-License-Identifier: GPL-2.0-only */
/* Checks of libnpu's calls, for tests on kselftest_harness.h. */
#ifndef SELFTESTS_EXPECT_H
#define SELFTESTS_EXPECT_H

#include <string.h>

#include <npu/base.h>

#define ASSERT_NPU_OK(call) ASSERT_EQ(0, (call)) TH_LOG("%s", npu_last_error())

/* @call fails with @error, such as EINVAL, and a message that contains @text. */
#define EXPECT_NPU_ERROR(error, text, call)                                                     \
	do {                                                                                    \
		EXPECT_EQ(-(error), (call)) TH_LOG("%s", npu_last_error());                     \
		EXPECT_NE(NULL, strstr(npu_last_error(), text)) TH_LOG("%s", npu_last_error()); \
	} while (0)

#endif /* SELFTESTS_EXPECT_H */
