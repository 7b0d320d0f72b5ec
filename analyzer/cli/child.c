#include "cli/child.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const int forwarded[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

static int wait_and_forward(pid_t child, const sigset_t *signals)
{
    for (;;) {
        siginfo_t info;
        int status;
        int number = sigwaitinfo(signals, &info);
        /* The terminal's signals reach the whole foreground group, and must not arrive twice. */
        if (number > 0 && number != SIGCHLD && info.si_code != SI_KERNEL && info.si_pid != child)
            kill(child, number);
        pid_t ended = waitpid(child, &status, WNOHANG);
        if (ended != 0)
            return ended < 0 ? -1 : status;
    }
}

int child_run(char **command, char **environment)
{
    sigset_t signals, original;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    for (size_t i = 0; i < G_N_ELEMENTS(forwarded); i++)
        sigaddset(&signals, forwarded[i]);
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, there would be no status to collect */
    sigprocmask(SIG_BLOCK, &signals, &original);

    posix_spawnattr_t attributes;
    pid_t child;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &original);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int cause = posix_spawnp(&child, command[0], NULL, &attributes, command, environment);
    posix_spawnattr_destroy(&attributes);
    if (cause != 0) {
        errno = cause;
        return -1;
    }
    /* The signals stay blocked: a late one must not cost the job's status or its names. */
    return wait_and_forward(child, &signals);
}

int child_pass_on(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    int number = WTERMSIG(wait_status);
    sigset_t only;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); /* ours would overwrite the job's */
    signal(number, SIG_DFL);
    sigemptyset(&only);
    sigaddset(&only, number);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    return 128 + number;
}
