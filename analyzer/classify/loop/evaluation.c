/* Evaluation lies between an update and the next backward pass, as a frozen teacher does, and
 * neither saves anything for that pass. So a line that calls a model is evaluation only with two of
 * three signs: its results are dropped before training goes on, some steps lack it, and the host
 * reads a result. Steps that were not examined show none of this, and only names are left. */
#include "base/containers.h"
#include "classify/loop/parts.h"

static const struct renaming evaluation = {
    CATEGORY_EVAL, .reason = "it belongs to a forward pass that feeds no backward pass"};

/* In how many steps something happens. Steps must be added in order. */
struct steps_seen {
    guint steps, last;
};

static void count_step(struct steps_seen *count, guint step)
{
    if (count->steps == 0 || count->last != step)
        count->steps++;
    count->last = step;
}

/* A line that calls a model or a loss, and allocates tensors there. */
struct model_call {
    struct steps_seen seen; /* in whole steps */
    gboolean trains, may_feed, is_read;
};

/* An operation of the loop's own code, which may work on an evaluation's results. */
struct operation {
    const struct model_call *follows;
    gboolean also_runs_alone;
};

struct search {
    const struct loop *loop;
    GHashTable *lines;      /* from an origin to its calling_line */
    GHashTable *calls;      /* struct model_call, by its line's stack */
    GHashTable *operations; /* struct operation, by entry */
    GHashTable *training;   /* the stacks under which a pass or an update runs */
    struct steps_seen examined;
};

static gboolean is_forward_frame(Classifier *classifier, const struct frame *frame)
{
    const struct category_rule *rule = classifier_match(classifier, frame, TRAIT_CATEGORY);
    return (rule && rule->category == CATEGORY_FORWARD) ||
           classifier_match(classifier, frame, TRAIT_COMPILED);
}

/* The stack of the line that calls the outermost FORWARD frame. NULL if there is none. */
static const struct stack *calling_line(const struct search *search, const struct origin *origin)
{
    Classifier *classifier = search->loop->classifier;
    void *known;
    if (g_hash_table_lookup_extended(search->lines, origin, NULL, &known))
        return known;
    const struct stack *line = NULL;
    for (const struct stack *at = origin->stack; at; at = at->caller) {
        if (is_forward_frame(classifier, at->frame))
            line = NULL;
        else if (!line && at->frame->kind == FRAME_PYTHON &&
                 !classifier_match(classifier, at->frame, TRAIT_WRAPPER))
            line = at;
    }
    g_hash_table_insert(search->lines, (void *)origin, (void *)line);
    return line;
}

static void add_training(const struct search *search, const struct stack *stack)
{
    while (stack && g_hash_table_add(search->training, (void *)stack))
        stack = stack->caller;
}

static void add_model_calls(struct search *search, const struct stretch *stretch)
{
    const struct loop *loop = search->loop;
    struct model_call *last_to_feed = NULL;
    for (guint i = stretch->first; i < stretch->end; i++) {
        const struct event *event = loop_event(loop, stretch, i);
        const struct lifetime *result = &loop->lifetimes[i];
        if (!event || !result->freed_at || event->origin->category != CATEGORY_FORWARD)
            continue;
        const struct stack *line = calling_line(search, event->origin);
        struct model_call *call = table_get_or_add(search->calls, line, sizeof *call);
        if (event->step < loop->timeline->steps->len) {
            count_step(&call->seen, event->step);
            count_step(&search->examined, event->step);
        }
        call->trains |= result->is_saved;
        call->may_feed |= result->may_feed;
        if (result->is_saved)
            add_training(search, line);
        if (result->may_feed)
            last_to_feed = call;
    }
    /* With retain_graph, a backward pass frees nothing. */
    if (last_to_feed && stretch->leads_to_backward)
        last_to_feed->trains = TRUE;
}

static guint count_signs(const struct search *search, const struct model_call *call)
{
    if (!call || call->trains)
        return 0;
    return (guint)(!call->may_feed + (call->seen.steps < search->examined.steps) + call->is_read);
}

/* What has run since a call that may be evaluation, while its results live. */
struct chain {
    const struct model_call *first; /* NULL if there is no chain */
    GHashTable *calls, *operations; /* that no read has followed yet */
    guint alive_until;
    gboolean has_result; /* something was computed from the first call's output */
};

static void settle_operations(struct chain *chain, gboolean belong_to_it)
{
    GHashTableIter each;
    struct operation *operation;
    for (g_hash_table_iter_init(&each, chain->operations);
         g_hash_table_iter_next(&each, (void **)&operation, NULL);
         g_hash_table_iter_remove(&each)) {
        operation->follows = chain->first;
        operation->also_runs_alone |= !belong_to_it;
    }
}

static void end_chain(struct chain *chain, gboolean is_dropped)
{
    settle_operations(chain, is_dropped);
    g_hash_table_remove_all(chain->calls);
    *chain = (struct chain){.calls = chain->calls, .operations = chain->operations};
}

static gboolean mark_as_read(void *call, void *value, void *data)
{
    (void)value, (void)data;
    ((struct model_call *)call)->is_read = TRUE;
    return TRUE;
}

/* A result that is left in a variable would tie all later code to the chain, so then the first read
 * ends it. */
static void follow_read(struct chain *chain, const struct stretch *stretch)
{
    if (chain->has_result)
        g_hash_table_foreach_remove(chain->calls, mark_as_read, NULL);
    settle_operations(chain, TRUE);
    if (chain->alive_until >= stretch->end)
        end_chain(chain, TRUE);
}

static void follow_model(const struct search *search, struct chain *chain,
                         const struct origin *origin)
{
    struct model_call *call = g_hash_table_lookup(search->calls, calling_line(search, origin));
    gboolean is_candidate = count_signs(search, call) > 0;
    /* The calls of one evaluation are in the same steps. */
    if (!is_candidate || (chain->first && chain->first->seen.steps != call->seen.steps))
        end_chain(chain, FALSE);
    if (!is_candidate)
        return;
    chain->first = chain->first ? chain->first : call;
    chain->has_result |= call != chain->first;
    g_hash_table_add(chain->calls, call);
}

static void follow_loop_code(const struct search *search, struct chain *chain, guint index,
                             const struct event *event)
{
    struct operation *operation =
        table_get_or_add(search->operations, event->origin->entry, sizeof *operation);
    if (chain->first && index > chain->alive_until)
        end_chain(chain, TRUE);
    if (!chain->first) {
        operation->also_runs_alone = TRUE;
        return;
    }
    chain->has_result |= event->record.kind == EVENT_LAUNCH;
    g_hash_table_add(chain->operations, operation);
}

static void follow_results(const struct search *search, const struct stretch *stretch)
{
    const struct loop *loop = search->loop;
    g_autoptr(GHashTable) calls = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) operations = g_hash_table_new(NULL, NULL);
    struct chain chain = {.calls = calls, .operations = operations};
    for (guint i = stretch->first; i < stretch->end; i++) {
        const struct event *event = loop_event(loop, stretch, i);
        if (!event || event->ends_copy)
            continue;
        if (event->origin->category == CATEGORY_FORWARD)
            follow_model(search, &chain, event->origin);
        else if (event->origin->category == CATEGORY_UNKNOWN)
            follow_loop_code(search, &chain, i, event);
        if (chain.first)
            chain.alive_until = MAX(chain.alive_until, loop->lifetimes[i].freed_at);
        if (chain.first && event->record.kind == EVENT_COPY_D2H)
            follow_read(&chain, stretch);
    }
    end_chain(&chain, chain.alive_until < stretch->end);
}

static gboolean has_tensors(const struct loop *loop, const struct stretch *stretch)
{
    for (guint i = stretch->first; i < stretch->end; i++)
        if (loop->lifetimes[i].freed_at)
            return TRUE;
    return FALSE;
}

static void add_by_behaviour(struct search *search)
{
    const struct loop *loop = search->loop;
    for (guint i = 0; i < loop->stretches->len; i++)
        if (has_tensors(loop, loop_stretch(loop, i)))
            follow_results(search, loop_stretch(loop, i));
    GHashTableIter each;
    void *stack;
    const struct model_call *call;
    const struct operation *operation;
    for (g_hash_table_iter_init(&each, search->calls);
         g_hash_table_iter_next(&each, &stack, (void **)&call);)
        if (count_signs(search, call) >= 2)
            loop_add_part(loop, stack, &evaluation);
    for (g_hash_table_iter_init(&each, search->operations);
         g_hash_table_iter_next(&each, &stack, (void **)&operation);)
        if (!operation->also_runs_alone && count_signs(search, operation->follows) >= 2)
            loop_add_part(loop, stack, &evaluation);
}

/* The stack that calls the outermost function with an evaluation's name, of those that do not
 * train. NULL if there is none. */
static const struct stack *named_call(const struct search *search, const struct stack *stack)
{
    const struct stack *call = NULL;
    for (const struct stack *at = stack; at && at->caller; at = at->caller)
        if (at->frame->kind == FRAME_PYTHON &&
            classifier_match(search->loop->classifier, at->frame, TRAIT_EVALUATION) &&
            !g_hash_table_contains(search->training, at->caller))
            call = at->caller;
    return call;
}

static gboolean is_examined_step(const Timeline *timeline, guint step)
{
    return step < timeline->steps->len && timeline_step(timeline, step)->is_examined;
}

/* A function that is part of the usual step may as well check the input or compute a reward,
 * whatever its name. So an examined step must lack it. */
static void add_by_name(const struct search *search)
{
    static const struct renaming named = {
        CATEGORY_EVAL, .reason = "its function has an evaluation's name, and some steps lack it"};
    const Timeline *timeline = search->loop->timeline;
    g_autoptr(GHashTable) calls = g_hash_table_new(NULL, NULL); /* by origin */
    g_autoptr(GHashTable) counts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        void *call;
        if (!g_hash_table_lookup_extended(calls, event->origin, NULL, &call)) {
            call = (void *)named_call(search, event->stack);
            g_hash_table_insert(calls, (void *)event->origin, call);
        }
        struct steps_seen *count = call ? table_get_or_add(counts, call, sizeof *count) : NULL;
        if (count && is_examined_step(timeline, event->step))
            count_step(count, event->step);
    }
    guint examined = 0;
    for (guint step = 0; step < timeline->steps->len; step++)
        examined += is_examined_step(timeline, step) ? 1 : 0;
    GHashTableIter each;
    void *call;
    const struct steps_seen *count;
    for (g_hash_table_iter_init(&each, counts);
         g_hash_table_iter_next(&each, &call, (void **)&count);)
        if (count->steps < examined)
            loop_add_part(search->loop, call, &named);
}

void find_evaluation(const struct loop *loop)
{
    const Timeline *timeline = loop->timeline;
    g_autoptr(GHashTable) lines = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) calls = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) operations = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) training = g_hash_table_new(NULL, NULL);
    struct search search = {loop, lines, calls, operations, training, {0}};
    /* Where nothing trains, the forward pass is the job. */
    if (timeline->passes->len == 0)
        return;
    for (guint i = 0; i < loop->stretches->len; i++) {
        const struct stretch *stretch = loop_stretch(loop, i);
        add_model_calls(&search, stretch);
        if (stretch->end < timeline->events->len)
            add_training(&search, timeline_event(timeline, stretch->end)->stack);
    }
    add_by_behaviour(&search);
    add_by_name(&search);
}
