// SPDX-License-Identifier: MIT
/* What the thread that serves the collectors sleeps on. */
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <time.h>

#include "collector.h"
#include "util.h"

#define NS_PER_SECOND 1000000000ULL

/* If the application closes our descriptors, nothing can wake the thread but time. */
#define LONGEST_SLEEP_NS NS_PER_SECOND

void npu_waiter_close(struct npu_waiter *waiter)
{
	npu_descriptor_close(&waiter->epoll);
	npu_descriptor_close(&waiter->wake);
}

static int add(int epoll_fd, int fd, uint32_t events)
{
	struct epoll_event event = { .events = events };

	if (epoll_fd < 0 || fd < 0)
		return MIN(epoll_fd, fd);
	return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event) && errno != EEXIST ? -errno : 0;
}

int npu_waiter_open(struct npu_waiter *waiter)
{
	int err;

	if (npu_descriptor_get(&waiter->epoll) >= 0 && npu_descriptor_get(&waiter->wake) >= 0)
		return 0;
	npu_waiter_close(waiter);
	err = npu_descriptor_adopt(&waiter->epoll, epoll_create1(EPOLL_CLOEXEC));
	err = err ?: npu_descriptor_adopt(&waiter->wake, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	/* Each write is an edge, so the eventfd never needs to be read. */
	err = err ?: add(waiter->epoll.number, waiter->wake.number, EPOLLIN | EPOLLET);
	if (!err)
		return 1;
	npu_waiter_close(waiter);
	return npu_fail(err, "cannot make the files that the collectors wait on: %s",
			strerror(-err));
}

int npu_waiter_add(struct npu_waiter *waiter, int fd)
{
	int err = add(npu_descriptor_get(&waiter->epoll), fd, EPOLLIN);

	return err ? npu_fail(err, "cannot watch the profile log: %s", npu_descriptor_error(err)) :
		     0;
}

void npu_waiter_remove(struct npu_waiter *waiter, int fd)
{
	epoll_ctl(npu_descriptor_get(&waiter->epoll), EPOLL_CTL_DEL, fd, NULL);
}

void npu_waiter_wake(struct npu_waiter *waiter)
{
	eventfd_write(npu_descriptor_get(&waiter->wake), 1);
}

void npu_waiter_sleep(const struct npu_waiter *waiter, uint64_t until_ns)
{
	uint64_t now_ns = npu_now_ns(),
		 ns = MIN(until_ns - MIN(until_ns, now_ns), LONGEST_SLEEP_NS);
	const struct timespec timeout = { ns / NS_PER_SECOND, ns % NS_PER_SECOND };
	struct epoll_event event;

	if (epoll_pwait2(npu_descriptor_get(&waiter->epoll), &event, 1, &timeout, NULL) < 0 &&
	    errno != EINTR)
		nanosleep(&timeout, NULL);
}
