#include "core/late_flush.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#include "core/recorder.h"

enum {
    DELAY_NS = 500000000
};

enum state {
    STOPPED,
    IDLE, /* the thread runs, and has written all that was asked */
    REQUESTED,
};

static _Atomic enum state state;

static void *flush_while_requested(void *data)
{
    for (;;) {
        nanosleep(&(struct timespec){0, DELAY_NS}, NULL);
        enum state idle = IDLE;
        if (atomic_compare_exchange_strong(&state, &idle, STOPPED))
            return data;
        state = IDLE;
        if (recorder_enter()) {
            recorder_flush();
            recorder_leave();
        }
    }
}

void late_flush_request(void)
{
    if (atomic_exchange(&state, REQUESTED) != STOPPED)
        return;
    /* The thread must never be handed one of the job's signals. */
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, flush_while_requested, NULL) == 0)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void late_flush_reset_after_fork(void)
{
    state = STOPPED;
}
