/* A program that replaces itself ends its trace first, and takes that back if the call fails.
 * libc's variants do not call each other through their exported names, so each is wrapped. */
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <unistd.h>

#include "base/compiler.h"
#include "track/coverage.h"
#include "track/steps.h"
#include "write/recorder.h"

/* A vfork child must not end the trace: it shares the memory of a parent that goes on running. */
static bool end_trace(void)
{
    if (!recorder_has_trace() || !recorder_owns_process() || !recorder_enter_even_if_off())
        return false;
    steps_finish();
    coverage_finish_without_loader();
    recorder_begin_exec();
    return true;
}

static void resume_trace(void)
{
    int failure = errno;
    recorder_cancel_exec();
    recorder_leave();
    errno = failure;
}

// clang-format off
#define EXECS(F) \
    F(execv, (const char *path, char *const *argv), (path, argv)) \
    F(execvp, (const char *file, char *const *argv), (file, argv)) \
    F(execve, (const char *path, char *const *argv, char *const *envp), (path, argv, envp)) \
    F(execvpe, (const char *file, char *const *argv, char *const *envp), (file, argv, envp)) \
    F(fexecve, (int file, char *const *argv, char *const *envp), (file, argv, envp)) \
    F(execveat, (int folder, const char *path, char *const *argv, char *const *envp, int flags), (folder, path, argv, envp, flags))

#define RESOLVE(name, ...) next_##name = dlsym(RTLD_NEXT, #name);
#define WRAP(name, parameters, arguments) \
    static int (*next_##name) parameters; /* NOLINT */ \
    EXPORT int name parameters; /* NOLINT */ \
    int name parameters /* NOLINT */ \
    { \
        find_next_execs(); \
        if (!next_##name) { \
            errno = ENOSYS; \
            return -1; \
        } \
        bool has_ended = end_trace(); \
        int result = next_##name arguments; \
        if (has_ended) \
            resume_trace(); \
        return result; \
    }

/* Copies a list of arguments, up to its NULL, into the caller's frame: malloc is not safe here. */
#define COLLECT(argv, first, rest) \
    va_list rest; \
    va_start(rest, first); \
    char **(argv) = alloca(count_arguments(first, rest) * sizeof(char *)); \
    copy_arguments(argv, first, &(rest))
// clang-format on

static void find_next_execs(void);

EXECS(WRAP)

/* Ahead of time, because the loader may not be called after vfork or in a signal handler. */
__attribute__((constructor)) static void find_next_execs(void)
{
    if (next_execv)
        return;
    int saved_errno = errno;
    EXECS(RESOLVE)
    errno = saved_errno;
}

static size_t count_arguments(const char *argument, va_list rest)
{
    size_t count = 1;
    va_list copy;
    va_copy(copy, rest);
    for (; argument; argument = va_arg(copy, const char *))
        count++;
    va_end(copy);
    return count;
}

static void copy_arguments(char **argv, const char *first, va_list *rest)
{
    argv[0] = (char *)first;
    for (size_t i = 0; argv[i]; i++)
        argv[i + 1] = va_arg(*rest, char *);
}

EXPORT int execl(const char *path, const char *first, ...)
{
    COLLECT(argv, first, rest);
    va_end(rest);
    return execv(path, argv);
}

EXPORT int execlp(const char *file, const char *first, ...)
{
    COLLECT(argv, first, rest);
    va_end(rest);
    return execvp(file, argv);
}

EXPORT int execle(const char *path, const char *first, ...)
{
    COLLECT(argv, first, rest);
    char *const *envp = va_arg(rest, char *const *);
    va_end(rest);
    return execve(path, argv, envp);
}
