/* One call of an operator, built up while it runs. A draft belongs to the thread that begins it,
 * which must be inside the recorder. */
#pragma once

#include <stddef.h>

#include "format/trace_operators.h"
#include "track/events/events.h"

struct tensor_view {
    int type; /* c10::ScalarType */
    bool is_on_gpu;
    size_t dimensions;
    const int64_t *sizes, *strides;
    struct tensor_place place;
};

/* Tensors that are too many to keep one by one. Zero it to start. */
struct long_list {
    struct tensor_view first;
    size_t count;
    uint64_t values;
};

void long_list_add(struct long_list *list, const struct tensor_view *tensor);

struct operator_draft {
    struct operator_record record;
    struct work_counts work_before;
    bool is_for_step; /* else only a capture wants it */
    size_t tensors;
    size_t length; /* of the text; past its capacity if something did not fit */
    char text[TRACE_MAX_STRING / 2];
};

/* Add its arguments next. */
void draft_begin(struct operator_draft *draft);
void draft_begin_results(struct operator_draft *draft);

void draft_add_none(struct operator_draft *draft);
void draft_add_integer(struct operator_draft *draft, int64_t value);
void draft_add_real(struct operator_draft *draft, double value);
/* Only a short word is kept, such as "tanh". Any other string may be the user's, and is left out.
 */
void draft_add_word(struct operator_draft *draft, const char *text, size_t length);
void draft_add_tensor(struct operator_draft *draft, const struct tensor_view *tensor);
void draft_add_long_list(struct operator_draft *draft, const struct long_list *list);
void draft_begin_list(struct operator_draft *draft);
void draft_end_list(struct operator_draft *draft);

/* Whether its thread has queued or captured work since it began. Only then is it worth writing. */
bool draft_has_work(const struct operator_draft *draft);

/* Call it after draft_begin_results and the results. What it captured is kept with the graph. */
void draft_write(struct operator_draft *draft, const char *name, const char *overload);
