/* Scenarios that handle signals, wait for them, or leave from a handler. */
#include <setjmp.h>
#include <signal.h>

#include "stress.h"

static atomic_int signals_handled;

static void count_signal(int number)
{
    signals_handled += number == SIGUSR1;
}

SCENARIO(signals)
{
    sigset_t mask;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count_signal}, NULL);
    start_threads(2, work_until_joined);
    REPEAT (300) {
        pthread_kill(threads[repeat % 2], SIGUSR1);
        while (signals_handled == repeat)
            usleep(50);
        stalltrace_step();
    }
    join_threads(2);
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    printf("%d handled, mask is empty: %d\n", signals_handled, sigisemptyset(&mask));
}

static void leave_at_once(int number)
{
    _exit(number);
}

/* Most of these signals arrive inside the recorder, and some while it holds its lock. */
SCENARIO(exits_in_handlers)
{
    signal(SIGUSR1, leave_at_once);
    REPEAT (20) {
        pid_t child = fork();
        if (child == 0) {
            alarm(HANG_S);
            start_threads(2, work_until_joined);
            while (syncs < 500)
                sched_yield();
            pthread_kill(threads[0], SIGUSR1);
            pause();
        }
        printf("%d\n", status_of(child));
        fflush(stdout);
    }
}

static sigjmp_buf timed_out;

static void jump_out(int number)
{
    siglongjmp(timed_out, number); /* NOLINT(bugprone-signal-handler, cert-sig30-c) */
}

static __attribute__((noinline)) void sync_from_deeper(void)
{
    volatile char room[4 * KB];
    room[0] = 0;
    sync_once();
    room[1] = room[0];
}

/* The mock runtime faults on this argument, so the jump leaves from inside it. */
SCENARIO(jumps)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = jump_out}, NULL);
    REPEAT (3) {
        if (!sigsetjmp(timed_out, 1))
            cudaGetDeviceCount(NULL);
        sync_from_deeper();
        cudaDeviceSynchronize();
        syncs++;
    }
}

/* The signal would end the process if any thread took it. */
SCENARIO(waits_for_a_signal)
{
    sigset_t wanted;
    sync_once();
    stalltrace_step();
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &wanted, NULL);
    kill(getpid(), SIGTERM);
    stalltrace_step();
    printf("%d\n", sigwaitinfo(&wanted, NULL));
}
