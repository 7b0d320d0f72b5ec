/* A libcupti with a simulated GPU. Its records are the newest structs of the headers that it is
 * built with. They come shuffled, late and from another thread. If the recorder breaks one of
 * CUPTI's rules, the process ends with status 86. Its other calls are stubs that the tests
 * generate. These variables steer it:
 *
 * SIMULATED_LOG             a file that gets counts of what was asked of it, at exit
 * SIMULATED_LAG             the GPU starts a piece of work only when this many more are queued
 * SIMULATED_DROP            the records of work with this name are dropped
 * SIMULATED_WITHHOLD        unfinished work gets no record, in place of a record with no times
 * SIMULATED_INCOMPLETE      each buffer ends in a record that cannot be read
 * SIMULATED_VERSION         what cuptiGetVersion gives
 * SIMULATED_SUBSCRIBE       the error that cuptiSubscribe returns
 * SIMULATED_REFUSED_KIND    an activity that cannot be enabled
 * SIMULATED_ALLOW_TAGS      the recorder may push tags beside a subscriber that it has not yet seen
 * SIMULATED_HOARD           how many buffers it asks for at once
 * SIMULATED_DRIVER_IS_IDLE  the driver says that it is not initialised */
#pragma once

#include <cupti_activity.h>
#include <cupti_version.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../simulated_gpu.h"

#if CUPTI_API_VERSION >= 130200
typedef CUpti_ActivityKernel11 kernel_activity;
#elif CUPTI_API_VERSION >= 130000
typedef CUpti_ActivityKernel10 kernel_activity;
#else
typedef CUpti_ActivityKernel9 kernel_activity;
#endif

enum {
    MAX_PENDING = 1 << 16
};

struct pending {
    union {
        CUpti_Activity any;
        kernel_activity kernel;
        CUpti_ActivityMemcpy6 copy;
        CUpti_ActivityMemcpyPtoP4 peer_copy;
        CUpti_ActivityMemset4 fill;
        CUpti_ActivityAPI call;
        CUpti_ActivityExternalCorrelation tag;
    };
    uint64_t start, end; /* on CLOCK_MONOTONIC; 0 until the GPU has it */
    uint64_t duration, place;
    bool loses_its_times;
};

#define CHECK_CALL() check_call(__builtin_return_address(0))

/* The library is preloaded, and these must not replace the job's own symbols. */
#pragma GCC visibility push(hidden)

/* session.c */
uint64_t setting(const char *name);
void require(bool holds, const char *rule);
bool is_in_recorder(const void *code);
bool is_forked_child(void);
void check_call(const void *caller);

/* clock.c */
extern CUpti_TimestampCallbackFunc other_clock;
uint64_t now(void);
double other_clock_rate(void);
/* Converts from CLOCK_MONOTONIC to the clock of the records. 0 stays 0. */
uint64_t reported_time(uint64_t time, double other_ticks_per_ns);

/* buffers.c. Hold the lock to add or deliver records. */
extern pthread_mutex_t lock;
extern struct pending pending[MAX_PENDING];
extern size_t pending_count, dropped, held_count, most_held;
extern uint64_t enabled;
extern atomic_uint rounds;
bool is_enabled(CUpti_ActivityKind kind);
void add_record(struct pending record);
void deliver_if_due(void);

/* queue.c */
extern uint64_t queued;
extern bool is_capturing;

#pragma GCC visibility pop
