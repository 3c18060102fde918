#include "base/stop_signals.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/log.h"

int stop_signals_open(void)
{
	struct sigaction hangup;
	sigset_t signals;
	int fd;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	/* A blocked signal is queued even if ignored, which would defeat nohup. */
	sigaction(SIGHUP, NULL, &hangup);
	if (hangup.sa_handler != SIG_IGN)
		sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	return fd < 0 ? log_errno("cannot wait for signals") : fd;
}

void stop_signals_release(int fd)
{
	struct signalfd_siginfo spent;
	sigset_t none;

	while (read(fd, &spent, sizeof(spent)) > 0)
		continue;
	sigemptyset(&none);
	pthread_sigmask(SIG_SETMASK, &none, NULL);
}

static void *await_stop(void *context)
{
	struct stop_flag *flag = context;

	TEMP_FAILURE_RETRY(poll(&(struct pollfd){ .fd = flag->fd, .events = POLLIN }, 1, -1));
	flag->is_set = true;
	stop_signals_release(flag->fd);
	pause();
	return NULL;
}

int stop_flag_open(struct stop_flag *flag)
{
	*flag = (struct stop_flag){ .fd = stop_signals_open() };
	if (flag->fd < 0)
		return flag->fd;
	errno = pthread_create(&flag->thread, NULL, await_stop, flag);
	if (!errno)
		return 0;
	close(flag->fd);
	return flag->fd = log_errno("cannot start a thread");
}

void stop_flag_close(struct stop_flag *flag)
{
	if (flag->fd < 0)
		return;
	pthread_cancel(flag->thread);
	pthread_join(flag->thread, NULL);
	close(flag->fd);
}
