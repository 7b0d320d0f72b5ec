#include "tables/compiled_code.h"

#include <string.h>

#include "base/containers.h"
#include "base/text.h"

static void series_free(void *series)
{
    series_clear(series);
    g_free(series);
}

static Series *series_for(GHashTable *table, const void *key)
{
    return table_get_or_add(table, key, sizeof(Series));
}

GHashTable *compiled_runs_by_version(const Timeline *timeline)
{
    GHashTable *table = g_hash_table_new_full(NULL, NULL, NULL, series_free);
    for (guint i = 0; i < timeline->compiles.runs->len; i++) {
        struct compiled_runs each = g_array_index(timeline->compiles.runs, struct compiled_runs, i);
        series_add(series_for(table, each.compile), each.step, each.runs);
    }
    return table;
}

GHashTable *compiled_pieces_by_entry(const Timeline *timeline)
{
    GHashTable *table = g_hash_table_new_full(NULL, NULL, NULL, series_free);
    for (guint i = 0; i < timeline->compiles.runs->len; i++) {
        struct compiled_runs each = g_array_index(timeline->compiles.runs, struct compiled_runs, i);
        if (each.compile->record.operations > 0)
            series_add(series_for(table, each.compile->entry), each.step, each.runs);
    }
    return table;
}

static guint hash_function(const void *frame)
{
    return g_direct_hash(((const struct frame *)frame)->function);
}

static gboolean same_function(const void *left, const void *right)
{
    return frames_in_same_function(left, right);
}

static void mark_functions(GHashTable *table, GHashTable *visited, const struct event *event)
{
    for (const struct stack *at = event->stack; at && g_hash_table_add(visited, (void *)at);
         at = at->caller) {
        Series *series = g_hash_table_lookup(table, at->frame);
        guint length = series ? series_length(series) : 0;
        if (series && (length == 0 || series_point(series, length - 1).step != event->step))
            series_add(series, event->step, 1);
    }
}

GHashTable *compiled_eager_functions(const Timeline *timeline)
{
    GHashTable *table = g_hash_table_new_full(hash_function, same_function, NULL, series_free);
    for (guint i = 0; i < timeline->compiles.all->len; i++) {
        const struct compile *compile = timeline->compiles.all->pdata[i];
        if (compile->record.outcome == COMPILE_GAVE_UP)
            series_for(table, compile->function);
    }
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL); /* stacks, in this step */
    for (guint i = 0; i < timeline->events->len && g_hash_table_size(table) > 0; i++) {
        const struct event *event = timeline_event(timeline, i);
        if (event->step == timeline->steps->len)
            break;
        const struct step *step = timeline_step(timeline, event->step);
        if (step->is_examined)
            mark_functions(table, visited, event);
        if (i == step->last_event)
            g_hash_table_remove_all(visited);
    }
    return table;
}

gboolean frame_is_in_pytorch(const struct frame *frame, const char *part)
{
    const char *folder = g_strrstr(frame->path, "/torch/");
    return frame->is_installed && folder && g_str_has_prefix(folder + strlen("/torch/"), part);
}

const char *compiled_function_name(const struct frame *function)
{
    /* Dynamo calls PyTorch's own modules through a function of its own. */
    if (frame_is_in_pytorch(function, "_dynamo/"))
        return "the module";
    const char *local = g_strrstr(function->function, "<locals>.");
    return text_intern("%s", local ? local + strlen("<locals>.") : function->function);
}

const struct origin *compiled_origin(Classifier *classifier, const struct stack *stack)
{
    const struct frame *location = classifier_origin(classifier, stack)->location;
    while (stack && stack->frame != location)
        stack = stack->caller;
    return classifier_origin(classifier, stack);
}
