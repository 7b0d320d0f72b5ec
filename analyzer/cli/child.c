#include "cli/child.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WITNESS_WAIT_NS = 50000000
};

static const int forwarded[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

/* A signal that was sent to the process group, such as Ctrl-C, has already reached the job, and
 * many jobs take a second one as "abort now". So only signals that were sent to us alone are
 * forwarded. A signal does not say how it was addressed, so an idle process, the witness, is kept
 * in the group and asked whether it got the signal too. */
static void be_witness(int channel)
{
    prctl(PR_SET_NAME, "signal-witness");
    for (int number; recv(channel, &number, sizeof number, 0) == sizeof number;) {
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, number);
        char got_it = (char)(sigtimedwait(&only, NULL, &(struct timespec){0, WITNESS_WAIT_NS}) > 0);
        send(channel, &got_it, 1, MSG_NOSIGNAL);
    }
    _exit(0);
}

struct witness {
    pid_t process;
    int channel;
};

/* If it cannot be started, every signal is forwarded. */
static struct witness start_witness(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return (struct witness){-1, -1};
    struct witness witness = {fork(), ends[0]};
    close(ends[witness.process == 0 ? 0 : 1]);
    if (witness.process == 0)
        be_witness(ends[1]);
    return witness;
}

static gboolean reached_the_group(struct witness witness, int number)
{
    char got_it = 0;
    return witness.process > 0 && send(witness.channel, &number, sizeof number, MSG_NOSIGNAL) > 0 &&
           recv(witness.channel, &got_it, 1, 0) > 0 && got_it;
}

static int wait_and_forward(pid_t child, const sigset_t *signals)
{
    struct witness witness = start_witness();
    int status = -1;
    do {
        siginfo_t info;
        int number = sigwaitinfo(signals, &info);
        if (number > 0 && number != SIGCHLD &&
            !(reached_the_group(witness, number) && getpgid(child) == getpgrp()) &&
            info.si_pid != child)
            kill(child, number);
    } while (waitpid(child, &status, WNOHANG) == 0);
    close(witness.channel);
    if (witness.process > 0)
        waitpid(witness.process, NULL, 0);
    return status;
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
    /* The signals stay blocked afterwards, so that a late one cannot kill us before we have saved
     * the job's symbol names and returned its status. */
    return wait_and_forward(child, &signals);
}

int child_pass_on(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    int number = WTERMSIG(wait_status);
    sigset_t only;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); /* our core dump would overwrite the job's */
    signal(number, SIG_DFL);
    sigemptyset(&only);
    sigaddset(&only, number);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    return 128 + number;
}
