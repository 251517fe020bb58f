// Makes the calls that a stop would cut short or fail, and checks their results and data.
#include "attachable.h"
#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>

enum { SIZE = 4 << 20, ROUNDS = 40, SIGNALS = 20000 };

static char sent[SIZE], received[SIZE], scratch[SIZE];
static int ends[2];
static volatile int signals;

static void on_signal(int signal) {
    signals++;
}

static void *receive(void *unused) {
    for (int round = 0; round < 3 * ROUNDS; round++)
        CHECK(recv(ends[0], received, SIZE, MSG_WAITALL) == SIZE && memcmp(sent, received, SIZE) == 0);
    return unused;
}

int main(void) {
    int zeroes = open("/dev/zero", O_RDONLY), poller = epoll_create1(0);
    struct iovec pieces[] = {{sent, 1000}, {sent + 1000, SIZE / 2}, {sent + 1000 + SIZE / 2, SIZE / 2 - 1000}};
    CHECK(getrandom(sent, SIZE, 0) == SIZE && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    pthread_t receiver = start_thread(receive, NULL);
    for (int round = 0; round < ROUNDS; round++) {
        CHECK(write(ends[1], sent, SIZE) == SIZE);
        CHECK(writev(ends[1], pieces, 3) == SIZE);
        CHECK(sendmsg(ends[1], &(struct msghdr){.msg_iov = pieces, .msg_iovlen = 3}, 0) == SIZE);
        CHECK(read(zeroes, scratch, SIZE) == SIZE);
    }
    join(receiver);
    // A short datagram is all that there is to receive.
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends) == 0 && send(ends[1], sent, 10, 0) == 10);
    for (int round = 0; round < 50000; round++)
        CHECK(send(ends[1], sent, 10, 0) == 10 && recv(ends[0], received, 100, MSG_WAITALL) == 10);
    for (int round = 0; round < 3000; round++)
        CHECK(epoll_pwait2(poller, &(struct epoll_event){0}, 1, &(struct timespec){0, 1000}, NULL) == 0);
    signal(SIGUSR1, on_signal);
    for (int round = 0; round < SIGNALS; round++)
        raise(SIGUSR1);
    CHECK(signals == SIGNALS);
    puts("finished");
}
