/* A signal handler that blocks, and a thread that keeps setting it off on the caller's thread. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

void start_interrupting(void);

static pthread_t target;

static void sleep_briefly(int number)
{
    (void)number;
    int saved_errno = errno;
    nanosleep(&(struct timespec){0, 60000}, NULL);
    errno = saved_errno;
}

static void *interrupt(void *data)
{
    while (usleep(300) == 0)
        pthread_kill(target, SIGUSR2);
    return data;
}

void start_interrupting(void)
{
    pthread_t thread;
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = sleep_briefly, .sa_flags = SA_RESTART},
              NULL);
    target = pthread_self();
    pthread_create(&thread, NULL, interrupt, NULL);
}
