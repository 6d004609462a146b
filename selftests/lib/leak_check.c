// SPDX-License-Identifier: GPL-2.0-only
/*
 * The kselftest harness ends each test with _exit(), which skips LeakSanitizer and gcov. Host
 * tests are linked with --wrap=_exit, so that both still run.
 */

int __lsan_do_recoverable_leak_check(void) __attribute__((weak));
void __gcov_dump(void) __attribute__((weak));
void __real__exit(int status) __attribute__((noreturn));
void __wrap__exit(int status) __attribute__((noreturn));

void __wrap__exit(int status)
{
	if (__gcov_dump)
		__gcov_dump();
	if (!status && __lsan_do_recoverable_leak_check && __lsan_do_recoverable_leak_check())
		status = 1;
	__real__exit(status);
}
