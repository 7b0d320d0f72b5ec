/* Makes calls that block on a thread that trains, and prints what each one did. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stalltrace.h"

/* As a program that was linked before glibc 2.3.2 calls them. */
int old_init(pthread_cond_t *, const void *);
int old_wait(pthread_cond_t *, pthread_mutex_t *, const struct timespec *);
__asm__(".symver old_init, pthread_cond_init@GLIBC_2.2.5");
__asm__(".symver old_wait, pthread_cond_timedwait@GLIBC_2.2.5");

static int ends[2];
static sigjmp_buf escape;

static void write_a_byte(int number)
{
    (void)number;
    if (write(ends[1], "x", 1) != 1)
        _exit(1);
}

static void jump_out(int number)
{
    siglongjmp(escape, number);
}

static void signal_soon(void (*handler)(int))
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 20000}}, NULL);
}

static void say_cancelled(void *data)
{
    (void)data;
    puts("cancelled");
}

static void *train_until_cancelled(void *data)
{
    pthread_cleanup_push(say_cancelled, NULL);
    for (;;) {
        stalltrace_step();
        sleep(100);
    }
    pthread_cleanup_pop(0);
    return data;
}

static void wait_on_conditions(void)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t old, new = PTHREAD_COND_INITIALIZER;
    const struct timespec past = {1, 0};
    old_init(&old, NULL);
    pthread_mutex_lock(&mutex);
    printf("old condition: %d\n", old_wait(&old, &mutex, &past));
    printf("new condition: %d\n", pthread_cond_timedwait(&new, &mutex, &past));
    /* The old function keeps a pointer in the variable, and the new one a count. */
    printf("layouts: %d %d\n", *(size_t *)&old > 4096, *(size_t *)&new > 4096);
}

static void create_file(const char *path)
{
    struct stat file;
    umask(0);
    int descriptor = open(path, O_CREAT | O_WRONLY, 0641);
    printf("mode: %o\n", fstat(descriptor, &file) == 0 ? file.st_mode & 0777 : 0);
    close(descriptor);
    unlink(path);
}

int main(int argc, char **argv)
{
    char byte;
    pthread_t thread;
    if (argc != 2 || pipe(ends) != 0)
        return 1;
    stalltrace_step();
    errno = EDOM;
    printf("slept: %d", usleep(2000));
    printf(" %d\nbad pointer: ", errno);
    printf("%d", nanosleep((const void *)8, NULL));
    printf(" %d\ninterrupted: ", errno);
    signal_soon(write_a_byte);
    printf("%d", usleep(5000000));
    printf(" %d %zd\n", errno, read(ends[0], &byte, 1));
    if (sigsetjmp(escape, 1) == 0) {
        signal_soon(jump_out);
        sleep(5);
    }
    wait_on_conditions();
    create_file(argv[1]);
    pthread_create(&thread, NULL, train_until_cancelled, NULL);
    usleep(20000);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
    for (int step = 0; step < 14; step++) {
        stalltrace_step();
        usleep(5000); /* planted */
    }
    return 0;
}
