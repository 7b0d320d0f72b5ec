/* Work in a recording has no stack, since taking one would add idle time. Its category comes from
 * the first of these that applies:
 * - a kernel of NCCL's is NET;
 * - a copy to or from the host, or work in a profile, has the category of its call;
 * - in a step with as many launches as an examined step, a launch has that of the same one there;
 * - work between two kernels of one category has theirs;
 * - the rest is FORWARD before a backward pass, BACKWARD in it, and OPTIMIZER up to the update. */
#include "gpu/work.h"

#include <string.h>

#include "base/containers.h"
#include "base/times.h"

enum {
    NOT_KNOWN = MAX_CATEGORIES
};

struct timed_event {
    guint64 time_ns;
    const struct event *event;
};
G_STATIC_ASSERT(offsetof(struct timed_event, time_ns) == 0); /* for base/times.h */

static GArray *events_by_time(const Timeline *timeline, gboolean (*test)(const struct event *))
{
    GArray *found = g_array_new(FALSE, FALSE, sizeof(struct timed_event));
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        if (!event->is_tally && test(event))
            g_array_append_vals(found, &(struct timed_event){event->record.time_ns, event}, 1);
    }
    times_sort(found);
    return found;
}

/* The category of the call that made a host copy. Such calls are recorded in every step, and only
 * the call's event knows whether it moves the input batch. */
static guint category_of_copy(const GArray *copies, const struct gpu_work_record *record)
{
    gboolean is_host_copy = record->kind == GPU_COPY_H2D || record->kind == GPU_COPY_D2H;
    guint begun = is_host_copy && record->queued_ns ? times_until(copies, record->queued_ns) : 0;
    if (begun == 0)
        return NOT_KNOWN;
    const struct event *copy = g_array_index(copies, struct timed_event, begun - 1).event;
    gboolean is_its_call = record->queued_ns - copy->record.time_ns <= copy->record.duration_ns &&
                           (!record->thread || record->thread == copy->record.thread);
    return is_its_call ? copy->origin->category : NOT_KNOWN;
}

/* For each name, whether it is ncclKernel_..., ncclDevKernel_... or the like, mangled or not. */
static bool *find_communication(const GArray *names)
{
    bool *found = g_new0(bool, names->len);
    for (guint i = 1; i < names->len; i++) {
        const char *nccl = strstr(g_array_index(names, const char *, i), "nccl");
        found[i] = nccl && strstr(nccl, "Kernel");
    }
    return found;
}

/* From a stack to its events' origin, which knows more than the stack's frames say. */
static GHashTable *origins_by_stack(const Timeline *timeline)
{
    GHashTable *origins = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        g_hash_table_insert(origins, (void *)event->stack, (void *)event->origin);
    }
    return origins;
}

static GArray *with_own_categories(const struct rank *rank, const GArray *records,
                                   const GArray *step_ends)
{
    g_autofree bool *communicates = find_communication(rank->trace->gpu_names);
    g_autoptr(GArray) copies = events_by_time(rank->timeline, event_is_host_copy);
    g_autoptr(GHashTable) origins = origins_by_stack(rank->timeline);
    GArray *all = g_array_sized_new(FALSE, FALSE, sizeof(struct gpu_work), records->len);
    for (guint i = 0; i < records->len; i++) {
        const struct gpu_work_record *record = &g_array_index(records, struct gpu_work_record, i);
        const struct stack *stack = rank->timeline->stacks->pdata[record->stack];
        guint category =
            communicates[record->name] ? CATEGORY_NET : category_of_copy(copies, record);
        if (category == NOT_KNOWN && stack) {
            const struct origin *origin = g_hash_table_lookup(origins, stack);
            category = (origin ? origin : classifier_origin(rank->classifier, stack))->category;
        }
        struct gpu_work work = {record, times_until(step_ends, gpu_work_queued_ns(record)),
                                (guint8)category, .is_communication = communicates[record->name]};
        g_array_append_val(all, work);
    }
    return all;
}

/* One step's launches. A replay is many launches, but one call, and GPU work is numbered by call.
 */
struct launches {
    guint64 count;
    guint calls;          /* that have a stack */
    guint first_category; /* the index of its first call, among all of those */
    guint32 first, last;  /* the range of call numbers in its GPU work; 0 if it has none */
};

/* Which of a replay's kernels is which is not known, so it has a category only if they agree. */
static void add_category(GByteArray *categories, struct launches *step, const struct event *event)
{
    guint8 category = (guint8)event->origin->category;
    gboolean continues_replay =
        event->record.flags & EVENT_REPLAYED && event->record.time_ns == 0 && step->calls > 0;
    if (!continues_replay) {
        g_byte_array_append(categories, &category, 1);
        step->calls++;
    } else if (categories->data[categories->len - 1] != category) {
        categories->data[categories->len - 1] = CATEGORY_UNKNOWN;
    }
}

static struct launches *count_launches(const Timeline *timeline, GByteArray *categories)
{
    struct launches *steps = g_new0(struct launches, timeline->steps->len + 1);
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        if (event->record.kind != EVENT_LAUNCH)
            continue;
        if (steps[event->step].count == 0)
            steps[event->step].first_category = categories->len;
        steps[event->step].count += event->count;
        if (!event->is_tally)
            add_category(categories, &steps[event->step], event);
    }
    return steps;
}

static void number_launches(struct launches *steps, const GArray *all)
{
    for (guint i = 0; i < all->len; i++) {
        struct launches *step = &steps[gpu_work_at(all, i)->step];
        guint32 launch = gpu_work_at(all, i)->record->launch;
        if (launch && (!step->first || launch < step->first))
            step->first = launch;
        step->last = MAX(step->last, launch);
    }
}

/* Two steps with equally many launches are taken to make the same ones. Step 0 is never used as the
 * model, since it holds set-up too. */
static void fill_from_examined_steps(const Timeline *timeline, GArray *all)
{
    g_autoptr(GByteArray) categories = g_byte_array_new();
    g_autofree struct launches *steps = count_launches(timeline, categories);
    g_autoptr(GHashTable) examined = g_hash_table_new(g_int64_hash, g_int64_equal); /* by count */
    number_launches(steps, all);
    for (guint step = 1; step < timeline->steps->len; step++)
        if (timeline_step(timeline, step)->is_examined)
            g_hash_table_insert(examined, &steps[step].count, &steps[step]);
    for (guint i = 0; i < all->len; i++) {
        struct gpu_work *work = gpu_work_at(all, i);
        const struct launches *own = &steps[work->step];
        if (work->category != NOT_KNOWN || !work->record->launch)
            continue;
        const struct launches *alike = g_hash_table_lookup(examined, &own->count);
        if (alike && own->last - own->first + 1 == alike->calls)
            work->category =
                categories->data[alike->first_category + work->record->launch - own->first];
    }
}

static int compare_queued(const void *left, const void *right)
{
    guint64 a = gpu_work_queued_ns(((const struct gpu_work *)left)->record);
    guint64 b = gpu_work_queued_ns(((const struct gpu_work *)right)->record);
    return COMPARE(a, b);
}

static guint category_before_mark(const GArray *marks, guint index)
{
    if (index == marks->len)
        return CATEGORY_UNKNOWN;
    switch (g_array_index(marks, struct timed_event, index).event->record.kind) {
    case EVENT_BACKWARD_BEGIN:
        return CATEGORY_FORWARD;
    case EVENT_BACKWARD_END:
        return CATEGORY_BACKWARD;
    case EVENT_OPTIMIZER_END:
        return CATEGORY_OPTIMIZER;
    default:
        return CATEGORY_UNKNOWN;
    }
}

static gboolean is_known_kernel(const struct gpu_work *work)
{
    return work->category != NOT_KNOWN && work->record->kind == GPU_KERNEL &&
           !work->is_communication;
}

/* `work` is all that was queued between two marks. What lies between two kernels of one category
 * has theirs, as a matrix product does between a layer's other kernels. */
static void fill_scope(struct gpu_work *work, guint count, guint scope)
{
    guint before = NOT_KNOWN;
    for (guint first = 0, next = 0; first < count; first = ++next) {
        while (next < count && !is_known_kernel(&work[next]))
            next++;
        guint after = next < count ? work[next].category : NOT_KNOWN;
        for (guint i = first; i < next; i++)
            if (work[i].category == NOT_KNOWN)
                work[i].category = (guint8)(before == after && after != NOT_KNOWN ? after : scope);
        before = after;
    }
}

static void fill_from_scopes(const Timeline *timeline, GArray *all)
{
    g_autoptr(GArray) marks = events_by_time(timeline, event_is_boundary);
    g_array_sort(all, compare_queued);
    for (guint first = 0, next = 0; first < all->len; first = next) {
        guint mark = times_until(marks, gpu_work_queued_ns(gpu_work_at(all, first)->record));
        while (next < all->len &&
               times_until(marks, gpu_work_queued_ns(gpu_work_at(all, next)->record)) == mark)
            next++;
        fill_scope(gpu_work_at(all, first), next - first, category_before_mark(marks, mark));
    }
}

static int compare_starts(const void *left, const void *right)
{
    const struct gpu_work_record *a = ((const struct gpu_work *)left)->record;
    const struct gpu_work_record *b = ((const struct gpu_work *)right)->record;
    if (a->device != b->device)
        return a->device - b->device;
    return COMPARE(a->start_ns, b->start_ns);
}

static void *stream_key(const struct gpu_work *work)
{
    return GSIZE_TO_POINTER((gsize)work->record->device << 32 | work->record->stream);
}

/* A stream runs its work in order. So work with no known call, ahead of the stream's first work
 * that has one, was queued before the trace began. Only the first step is judged so, since calls
 * through the driver may be missing all along. */
static void mark_left_overs(GArray *all)
{
    g_autoptr(GHashTable) first_calls = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < all->len; i++) {
        struct gpu_work *work = gpu_work_at(all, i);
        if (work->record->queued_ns && !g_hash_table_contains(first_calls, stream_key(work)))
            g_hash_table_insert(first_calls, stream_key(work), work);
    }
    for (guint i = 0; i < all->len; i++) {
        struct gpu_work *work = gpu_work_at(all, i);
        const struct gpu_work *first = g_hash_table_lookup(first_calls, stream_key(work));
        work->is_left_over = work->step == 0 && first && work < first;
    }
}

GArray *gpu_work_of(const struct rank *rank, const GArray *records, const GArray *step_ends)
{
    GArray *all = with_own_categories(rank, records, step_ends);
    fill_from_examined_steps(rank->timeline, all);
    fill_from_scopes(rank->timeline, all);
    g_array_sort(all, compare_starts);
    mark_left_overs(all);
    return all;
}
