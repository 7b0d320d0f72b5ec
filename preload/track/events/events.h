/* Puts events in the trace. Any thread may call these, inside the recorder.
 *
 * Rare events always get a record with a stack. Frequent ones get it in examined steps, and are
 * otherwise only tallied. `call` names the intercepted function, or is NULL. */
#pragma once

#include <stdbool.h>

#include "format/trace_format.h"

/* Fills in the thread, the phase and the hook, and the stack unless it has one. */
void events_record(struct event_record event, const char *call);

/* Only fills those in, for an event that its caller writes later. */
void events_locate(struct event_record *event, const char *call);
void events_write(const struct event_record *event);

/* How many events that are GPU work a thread has written, and how many it has added to CUDA graphs.
 * Both may wrap around. */
struct work_counts {
    uint32_t written, captured;
};

struct work_counts events_work_of_thread(void);
void events_count_captured(const struct event_record *event);

/* Fills in all but the stack. */
void events_add_scope(struct event_record *event);

void events_count(enum event_kind kind, uint64_t amount, const char *call);

/* The two halves of events_count: whether a frequent event gets a record, and what to do if not. */
bool events_take_stack(void);
void events_tally(enum event_kind kind, uint64_t count, uint64_t amount);

/* Records a boundary of steps or passes, after the tallies that belong before it. Returns its
 * time. */
uint64_t events_mark(enum event_kind kind, uint64_t amount);

void events_write_tallies(void);

/* Applies the schedule of examined steps. Steps are numbered from 1, which includes set-up.
 * Returns true if the step is examined in place of one that compiled. */
bool events_begin_step(uint64_t step);

/* Examines the rest of a step in which torch.compile works. */
void events_examine_compile(void);

/* Near `step`, every step whose number is a multiple of the result is examined. */
uint64_t events_examined_period(uint64_t step);

bool events_step_is_examined(void);

/* Whether any call of the CUDA runtime was seen. */
bool events_saw_cuda_call(void);

void events_reset_after_fork(void);
