// A timer's handler forks, often in the middle of a probe, and both processes go back to what they were doing.
// It prints how many children crashed, and the parent's calls of do_work.
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int is_child, children, crashed, sum;

__attribute__((noinline)) void do_work(int amount) {
    sum += amount;
}

static void on_alarm(int signal) {
    (void)signal;
    int status;
    if (fork() == 0) {
        is_child = 1;
        return;
    }
    wait(&status);
    crashed += status != 0;
    if (++children < 100)
        ualarm(100, 0);
}

int main(void) {
    signal(SIGALRM, on_alarm);
    ualarm(100, 0);
    while (children < 100 && !is_child)
        do_work(1);
    if (is_child)
        _exit(0);
    printf("%d %d\n", crashed, sum);
}
