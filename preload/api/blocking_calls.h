/* The calls of libc in which a thread may block. None has more than six arguments, and all of those
 * are passed in general registers. */
#pragma once

/* (function, how its arguments and result are read) */
#define BLOCKING_CALLS(CALL)              \
    CALL(nanosleep, sleep_for)            \
    CALL(clock_nanosleep, sleep_on_clock) \
    CALL(usleep, sleep_microseconds)      \
    CALL(sleep, sleep_seconds)            \
    CALL(select, selection)               \
    CALL(pselect, socket_wait)            \
    CALL(poll, socket_wait)               \
    CALL(ppoll, socket_wait)              \
    CALL(epoll_wait, socket_wait)         \
    CALL(epoll_pwait, socket_wait)        \
    CALL(getaddrinfo, socket_wait)        \
    CALL(connect, socket_wait)            \
    CALL(accept, socket_wait)             \
    CALL(accept4, socket_wait)            \
    CALL(send, socket_wait)               \
    CALL(sendto, socket_wait)             \
    CALL(sendmsg, socket_wait)            \
    CALL(recvmsg, socket_wait)            \
    CALL(recv, reply)                     \
    CALL(recvfrom, reply)                 \
    CALL(read, transfer)                  \
    CALL(readv, transfer)                 \
    CALL(write, transfer)                 \
    CALL(writev, transfer)                \
    CALL(pread, file_wait)                \
    CALL(pread64, file_wait)              \
    CALL(pwrite, file_wait)               \
    CALL(pwrite64, file_wait)             \
    CALL(open, file_wait)                 \
    CALL(open64, file_wait)               \
    CALL(close, file_wait)                \
    CALL(fclose, file_wait)               \
    CALL(rename, file_wait)               \
    CALL(unlink, file_wait)               \
    CALL(sendfile64, file_wait)           \
    CALL(flock, lock_wait)                \
    CALL(fsync, disk_flush)               \
    CALL(fdatasync, disk_flush)           \
    CALL(waitpid, child_end)              \
    CALL(wait4, child_end)                \
    CALL(system, command)                 \
    CALL(sem_wait, lock_wait)             \
    CALL(sem_timedwait, lock_wait)        \
    CALL(sem_clockwait, lock_wait)        \
    CALL(pthread_join, lock_wait)         \
    CALL(pthread_cond_clockwait, condition)

/* glibc has an older function of each of these names, for another layout of the variable. */
#define CONDITION_CALLS(CALL)          \
    CALL(pthread_cond_wait, condition) \
    CALL(pthread_cond_timedwait, condition)

#define CONDITION_VERSION "GLIBC_2.3.2"
#define OLD_CONDITION_VERSION "GLIBC_2.2.5"
