/* Divides the training thread's time into the parts of trace_host.h. Any thread may call these, and
 * they do nothing on one that is not training. Unless a comment says so, they write nothing, take
 * no lock, and may be called outside the recorder. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "base/compiler.h"
#include "format/trace_host.h"

enum thread_role {
    ROLE_NONE = 0,
    ROLE_TRAINER,  /* it began a pass or ended a step */
    ROLE_AUTOGRAD, /* it runs the trainer's backward passes */
};

extern THREAD_LOCAL enum thread_role host_role;

/* What the sampler's thread may read. */
struct host_state {
    _Atomic uint32_t trainer;    /* its thread id */
    _Atomic enum host_part part; /* the trainer's */
    atomic_bool is_in_block;     /* a call that may block, which writes its own span */
};

extern struct host_state host_state;

/* One stay in a part. It lives in its caller's frame, or in a thread-local variable. */
struct host_scope {
    bool is_open;
    enum host_part part, outer;
    uint64_t start_ns;
    uint64_t own_ns_before;
};

/* Whether the calling thread's time counts just now. */
bool host_clock_counts_thread(void);

/* The part that the calling thread is in. */
enum host_part host_clock_part(void);

/* `now_ns` is elapsed_ns(). Scopes nest, and each is left by the thread that entered it. */
struct host_scope host_clock_enter(enum host_part part, uint64_t now_ns);

/* Returns the stay as a span, with no stack or cause yet. All zeros if the scope was not open. */
struct host_span_record host_clock_leave(struct host_scope *scope, uint64_t now_ns);

/* Moves time that has just passed out of the thread's current part. It is cheaper than a scope. */
void host_clock_credit(enum host_part part, uint64_t ns);

/* Inside the recorder. Gives the span the calling thread's stack and writes it, if the process is
 * training. `call` is as for stack_capture. */
void host_clock_write_span(struct host_span_record span, const char *call);

void host_clock_take_role(enum thread_role role);

/* Inside the recorder, just before an event that may end a step. */
void host_clock_write_parts(uint64_t now_ns);

void host_clock_reset_after_fork(void);
