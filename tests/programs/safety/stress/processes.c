/* Scenarios that start other programs, or fail to. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>

#include "stress.h"

SCENARIO(subprocesses)
{
    char *const command[] = {"sh", "-c", "exit 3", NULL};
    sync_once();
    pid_t child = vfork(); /* NOLINT */
    if (child == 0) {
        execvp("no such program", command);
        _exit(2);
    }
    printf("%d\n", status_of(child));
    sync_once();
    if ((child = vfork()) == 0) { /* NOLINT */
        execvp("sh", command);
        _exit(2);
    }
    printf("%d\n", status_of(child));
    sync_once();
    posix_spawnp(&child, "sh", NULL, NULL, command, environ);
    printf("%d\n", status_of(child));
    sync_once();
    fflush(stdout);
    printf("%d\n", system("ls /proc/self/fd")); /* NOLINT(cert-env33-c) */
    sync_once();
}

static void exec_by(int way, const char *path, const char *file)
{
    char *const words[] = {"sh", "-c", "echo $0 $1 ${GIVEN-inherited}", "a", "b", NULL};
    char *const given[] = {"GIVEN=given", NULL};
    switch (way) {
    case 0:
        execl(path, words[0], words[1], words[2], words[3], words[4], NULL);
        break;
    case 1:
        execle(path, words[0], words[1], words[2], words[3], words[4], NULL, given);
        break;
    case 2:
        execlp(file, words[0], words[1], words[2], words[3], words[4], NULL);
        break;
    case 3:
        execv(path, words);
        break;
    case 4:
        execve(path, words, given);
        break;
    case 5:
        execvp(file, words);
        break;
    case 6:
        execvpe(file, words, given);
        break;
    default:
        fexecve(open(path, O_RDONLY), words, given);
    }
}

SCENARIO(execs)
{
    REPEAT (8) {
        pid_t child = fork();
        if (child == 0) {
            sync_once();
            exec_by(repeat, "/dev/null", "no such program");
            printf("%s\n", strerror(errno));
            sync_once();
            print_syncs();
            exec_by(repeat, "/bin/sh", "sh");
        }
        require(status_of(child) == 0, "the new program runs");
    }
}

SCENARIO(killed_after_a_failed_exec)
{
    sync_once();
    exec_by(0, "/dev/null", NULL);
    print_syncs();
    raise(SIGKILL);
}

/* exit flushes streams after every handler has run. The recorder's thread writes twice a second. */
static ssize_t fail_to_exec(void *cookie, const char *text, size_t size)
{
    exec_by(0, "/dev/null", NULL);
    usleep(700000);
    return (ssize_t)size;
}

SCENARIO(fails_to_exec_after_exit)
{
    sync_once();
    fputs("late", fopencookie(NULL, "w", (cookie_io_functions_t){.write = fail_to_exec}));
}
