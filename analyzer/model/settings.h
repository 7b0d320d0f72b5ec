/* The job's switches and environment variables over time, and its GPU. format/trace_settings.h has
 * `enum setting_name`. */
#pragma once

#include "format/trace_settings.h"
#include "model/stacks.h"

struct timeline; /* model/timeline.h */

struct setting {
    const char *value; /* interned: "on", "off", autocast's "bfloat16", or a variable's text */
    gboolean is_on;    /* of a variable: it is set, and not to 0 or a word for that */
    /* Where the job set it, or NULL for a default or an inherited variable. A value that the end of
     * a `with` block puts back keeps the place that it had. */
    const struct stack *stack;
    guint first_event;
};

struct settings {
    GArray *histories[SETTING_COUNT]; /* struct setting, in order. A NULL value is not known. */
};

struct gpu_identity {
    const char *name; /* interned, as in "NVIDIA A100-SXM4-80GB"; or NULL */
    guint capability; /* 80 for 8.0; 0 if it is not known */
};

/* Compute capabilities. */
enum {
    CAPABILITY_VOLTA = 70,  /* the first with tensor cores, for float16 */
    CAPABILITY_AMPERE = 80, /* the first with TF32, bfloat16 and flash attention */
};

/* A GPU that is not known is taken to be a recent one. */
static inline gboolean gpu_is_before(struct gpu_identity gpu, guint capability)
{
    return gpu.capability > 0 && gpu.capability < capability;
}

/* The value at that event, or NULL if it was not recorded. In a step that is not examined, a
 * setting that changes back and forth may show the value that the step began with.
 *
 * The TF32 switches are PyTorch's own. If NVIDIA_TF32_OVERRIDE is "0", they have no effect. */
const struct setting *settings_at(const struct timeline *timeline, enum setting_name name,
                                  guint event_index);

/* Its name in reports. NULL for those of the GPU and the optimizer. */
const char *setting_text(enum setting_name name);

gboolean setting_is_variable(enum setting_name name);

void settings_clear(struct settings *settings);
