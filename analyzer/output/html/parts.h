/* The data behind the HTML page. Each function that returns JSON returns a new reference.
 *
 * Every part has a limit, so that a page stays small whatever was recorded. */
#pragma once

#include "output/json/parts.h"

json_t *page_json(const Gate *gate);

/* The frames and stacks of one run, which the page's data refers to by number. */
struct stack_index {
    const Analysis *analysis;
    GHashTable *numbers; /* from 1, by frame or stack */
    json_t *frames;      /* [function, file, line, kind, is plumbing, source] */
    json_t *stacks;      /* caller, frame, caller, frame, ...; no caller is -1 */
    gsize size;          /* of both, as text */
};

struct stack_index stack_index_new(const Analysis *analysis);
void stack_index_clear(struct stack_index *index);

/* The number of a frame or a stack, which is added to the index if it is new. -1 for NULL. */
json_t *frame_number(struct stack_index *index, const struct frame *frame);
json_t *stack_number(struct stack_index *index, const struct stack *stack);

/* Rows of [stack, category, is the rest, each weight]. Stacks that do not fit are added up as the
 * rest of their category, so totals stay true. */
json_t *flame_json(struct stack_index *index);

json_t *series_json(const Analysis *analysis);
json_t *memory_curve_json(struct stack_index *index);
json_t *gpu_tracks_json(const Analysis *analysis);
json_t *host_charts_json(const Analysis *analysis);
json_t *ranks_json(const Analysis *analysis);

/* Whether the run measured a series. Each of the flame graph's weights is a series too. */
gboolean is_measured(const Analysis *analysis, guint series);

/* Cuts the array at `key` down to about `size` bytes of text, and any long string in it. The number
 * of rows that went is left at KEY_omitted. */
void limit_list(json_t *object, const char *key, gsize size);

/* Valid UTF-8, and not very long. */
json_t *short_string(const char *bytes);

/* Writes JSON that is safe inside a script element. text_size is the number of bytes that takes. */
void append_page_json(GString *out, const json_t *value);
gsize text_size(const json_t *value);
