/* What the kernels of an imported profile add to its calls. A kernel's record has the thread and
 * the time of the launch, as the launch's event does. */
#include <string.h>

#include "base/containers.h"
#include "model/signatures/demands.h"
#include "model/timeline_parts.h"

struct launch {
    guint32 thread;
    guint64 time_ns;
    const char *kernel;
};

static int compare_launches(const void *left, const void *right)
{
    const struct launch *a = left;
    const struct launch *b = right;
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->time_ns, b->time_ns);
}

static GArray *sorted_launches(const Trace *trace)
{
    g_autofree const char **names = g_new0(const char *, trace->gpu_names->len);
    for (guint i = 1; i < trace->gpu_names->len; i++)
        names[i] = g_intern_string(g_array_index(trace->gpu_names, const char *, i));
    GArray *launches = g_array_new(FALSE, FALSE, sizeof(struct launch));
    for (guint i = 0; i < trace->gpu_work->len; i++) {
        const struct gpu_work_record *work =
            &g_array_index(trace->gpu_work, struct gpu_work_record, i);
        if (work->name)
            g_array_append_vals(
                launches, &(struct launch){work->thread, work->queued_ns, names[work->name]}, 1);
    }
    g_array_sort(launches, compare_launches);
    return launches;
}

/* How many come before the event's own. With `is_inclusive`, its own count too. */
static guint count_until(const GArray *launches, const struct event *event, gboolean is_inclusive)
{
    struct launch key = {event->record.thread, event->record.time_ns, NULL};
    guint low = 0, high = launches->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        int order = compare_launches(&g_array_index(launches, struct launch, middle), &key);
        if (order < 0 || (order == 0 && is_inclusive))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void name_kernels(struct operators *operators, const Trace *trace)
{
    g_autoptr(GArray) launches = sorted_launches(trace);
    operators->kernels = g_new(const char *, launches->len + 1);
    for (guint i = 0; i < launches->len; i++)
        operators->kernels[i] = g_array_index(launches, struct launch, i).kernel;
    for (guint i = 0; i < operators->all->len; i++) {
        struct op *op = operators->all->pdata[i];
        guint first = count_until(launches, op->event, FALSE);
        op->kernels = operators->kernels + first;
        op->kernel_count = MAX(count_until(launches, op->last_event, TRUE), first) - first;
    }
}

/* PyTorch's default is off for products, and on for convolutions. */
static gboolean tf32_seems_off(const Timeline *timeline, enum op_kind kind)
{
    gboolean is_off = kind == OP_PRODUCT || gpu_is_before(timeline->gpu, CAPABILITY_AMPERE);
    for (guint i = 0; i < timeline->operators.all->len; i++) {
        const struct op *op = timeline->operators.all->pdata[i];
        if (op->signature->kind != kind)
            continue;
        if (op->arithmetic == ARITHMETIC_TF32)
            return FALSE;
        is_off |= convolution_forbids_tf32(op->signature);
    }
    return is_off;
}

/* With TF32 on, cuBLAS and cuDNN still choose a plain kernel where they expect it to be faster. */
static void excuse_plain_kernels(Timeline *timeline, enum op_kind kind)
{
    if (tf32_seems_off(timeline, kind))
        return;
    for (guint i = 0; i < timeline->operators.all->len; i++) {
        struct op *op = timeline->operators.all->pdata[i];
        if (op->signature->kind == kind && op->arithmetic == ARITHMETIC_FLOAT32)
            op->arithmetic = ARITHMETIC_UNKNOWN;
    }
}

void timeline_add_kernels(Timeline *timeline, const Trace *trace)
{
    if (!trace_is_profile(trace) || timeline->operators.all->len == 0)
        return;
    name_kernels(&timeline->operators, trace);
    excuse_plain_kernels(timeline, OP_PRODUCT);
    excuse_plain_kernels(timeline, OP_CONVOLUTION);
}

const char *op_kernel_with(const struct op *op, const char *part)
{
    for (guint i = 0; i < op->kernel_count; i++)
        if (strstr(op->kernels[i], part))
            return op->kernels[i];
    return NULL;
}
