// blocking CALL: a thread is blocked in that call during the first stage, and again during the second.
// The call must return only when it is meant to, with its proper result.
#include "attachable.h"
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#define LONG_SECONDS 1000

static const char *call;
static int ends[2], poller;
static volatile int woken, signalled, futex_word, blocked_tid;

static void on_signal(int signal) {
    signalled = 1;
}

static int is(const char *name) {
    return strcmp(call, name) == 0;
}

static int needs_signal(void) {
    return is("nanosleep") || is("sigsuspend") || is("pause") || is("sigwaitinfo");
}

static int was_interrupted(int result) {
    return result == -1 && errno == EINTR && signalled;
}

HOOKED int block(void) {
    char byte;
    sigset_t set;
    struct timespec left;
    sigemptyset(&set);
    if (is("read"))
        return read(ends[0], &byte, 1) == 1;
    // A socket's timeout makes the kernel give up after any stop.
    if (is("recv"))
        return recv(ends[0], &byte, 1, 0) == 1;
    if (is("recvmmsg")) {
        struct mmsghdr message = {{.msg_iov = &(struct iovec){&byte, 1}, .msg_iovlen = 1}};
        return recvmmsg(ends[0], &message, 1, 0, NULL) == 1;
    }
    if (is("poll"))
        return poll(&(struct pollfd){ends[0], POLLIN}, 1, LONG_SECONDS * 1000) == 1;
    if (is("epoll_wait"))
        return epoll_wait(poller, &(struct epoll_event){0}, 1, -1) == 1;
    if (is("futex"))
        return syscall(SYS_futex, &futex_word, FUTEX_WAIT, 0, &(struct timespec){LONG_SECONDS}) == 0;
    if (is("nanosleep"))
        return was_interrupted(nanosleep(&(struct timespec){LONG_SECONDS}, &left)) &&
               left.tv_sec < LONG_SECONDS && left.tv_sec > LONG_SECONDS / 2;
    if (is("sigsuspend"))
        return was_interrupted(sigsuspend(&set));
    if (is("sigwaitinfo"))
        return sigaddset(&set, SIGUSR1) == 0 && sigwaitinfo(&set, NULL) == SIGUSR1;
    return is("pause") && was_interrupted(pause());
}

static void *run(void *unused) {
    sigset_t wanted, found;
    sigemptyset(&wanted);
    sigaddset(&wanted, is("sigsuspend") || is("sigwaitinfo") ? SIGUSR1 : SIGUSR2);
    CHECK(pthread_sigmask(SIG_SETMASK, &wanted, NULL) == 0);
    blocked_tid = gettid();
    CHECK(block() && woken);
    CHECK(pthread_sigmask(SIG_SETMASK, NULL, &found) == 0 && memcmp(&found, &wanted, 8) == 0);
    return unused;
}

// Whether the thread is asleep in a system call.
static int is_blocked(void) {
    char path[64], text[16] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", blocked_tid);
    int file = open(path, O_RDONLY);
    int found = file >= 0 && read(file, text, sizeof text - 1) > 0 && text[0] >= '0' && text[0] <= '9';
    close(file);
    return found;
}

static void await_blocking(void) {
    do
        usleep(1000);
    while (!is_blocked());
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    call = argv[1];
    CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL) == 0);
    for (int round = 0; round < 2; round++) {
        woken = signalled = blocked_tid = 0;
        CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
        struct timeval limit = {is("read") ? 0 : LONG_SECONDS};
        CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0);
        poller = epoll_create1(0);
        CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){EPOLLIN}) == 0);
        pthread_t thread = start_thread(run, NULL);
        await_blocking();
        next_stage();
        await_blocking();
        woken = 1;
        if (needs_signal())
            CHECK(pthread_kill(thread, SIGUSR1) == 0);
        else if (is("futex"))
            CHECK(syscall(SYS_futex, &futex_word, FUTEX_WAKE, 1) == 1);
        else
            CHECK(write(ends[1], "x", 1) == 1);
        join(thread);
    }
    puts("finished");
}
