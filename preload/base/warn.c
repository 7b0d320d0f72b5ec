#include "base/warn.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Standard error may be a pipe with no reader or a file at its size limit, and SIGPIPE or SIGXFSZ
 * would end the job. The system calls are raw because libc's are cancellation points, and the
 * caller may hold a lock. */
static void write_without_signals(const char *text, size_t size)
{
    sigset_t raised, before;
    sigemptyset(&raised);
    sigaddset(&raised, SIGPIPE);
    sigaddset(&raised, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &raised, &before);
    if (syscall(SYS_write, STDERR_FILENO, text, size) < 0 && (errno == EPIPE || errno == EFBIG)) {
        sigdelset(&raised, errno == EPIPE ? SIGXFSZ : SIGPIPE);
        syscall(SYS_rt_sigtimedwait, &raised, NULL, &(struct timespec){0}, _NSIG / 8);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void warn_user(const char *format, ...)
{
    char text[1024];
    char line[sizeof text + sizeof "stalltrace: \n"];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    write_without_signals(line, (size_t)snprintf(line, sizeof line, "stalltrace: %s\n", text));
}
