/* What the scenarios of the stress program share. */
#pragma once

#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stalltrace.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KB ((size_t)1024)
#define REPEAT(times) for (int repeat = 0; repeat < (times); repeat++)

/* Defines a function that the command line can name. */
#define SCENARIO(name)                                        \
    static void name(void);                                   \
    __attribute__((constructor)) static void add_##name(void) \
    {                                                         \
        add_scenario(#name, name);                            \
    }                                                         \
    static void name(void)

enum {
    HANG_S = 100,
    MAX_THREADS = 64,
};

typedef void *work_fn(void *);

/* The program exports its symbols, and these must not replace a library's. */
#pragma GCC visibility push(hidden)

extern const char *argument;
extern atomic_long syncs;
extern atomic_bool is_over;
extern pthread_t threads[MAX_THREADS];

void add_scenario(const char *name, void (*run)(void));
void require(bool holds, const char *what);
void sync_once(void);
void print_syncs(void);
void allocate(void);
void start_threads(int count, work_fn *work);
void join_threads(int count);
int status_of(pid_t child);

void *work_once(void *data);
void *work_until_joined(void *data);
void *work_deep_down(void *data);
/* Goes through every table that the recorder shares between threads. */
void *use_everything(void *data);

#pragma GCC visibility pop
