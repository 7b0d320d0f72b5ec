#include "tables/setting_table.h"

static gboolean only_passes_it_on(const struct frame *frame)
{
    static const char *const files[] = {"<frozen os>",   "<frozen _collections_abc>", "os.py",
                                        "contextlib.py", "_collections_abc.py",       NULL};
    return frame->is_installed &&
           (g_str_has_prefix(frame->file, "torch/") || g_strv_contains(files, frame->file));
}

const struct origin *setting_origin(Classifier *classifier, const struct setting *setting)
{
    const struct stack *stack = setting ? setting->stack : NULL;
    while (stack && stack->caller && only_passes_it_on(stack->frame))
        stack = stack->caller;
    return stack ? classifier_origin(classifier, stack) : NULL;
}

static gboolean begins_in_steady_step(const struct rank *rank, const struct setting *setting)
{
    const Timeline *timeline = rank->timeline;
    return setting->first_event > 0 && setting->first_event < timeline->events->len &&
           steady_covers(&rank->steady, timeline_event(timeline, setting->first_event)->step);
}

/* The value that it ends with. If that is only the default, which each `with` block puts back, the
 * value that the loop's first such block sets says more. */
static struct setting_row row_of(const struct rank *rank, enum setting_name name)
{
    const GArray *history = rank->timeline->settings.histories[name];
    const struct setting *shown = settings_at(rank->timeline, name, G_MAXUINT);
    gboolean varies = FALSE;
    for (guint i = 1; i < history->len; i++) {
        const struct setting *each = &g_array_index(history, struct setting, i);
        if (!begins_in_steady_step(rank, each))
            continue;
        varies = TRUE;
        if (each->stack && (!shown || !shown->stack))
            shown = each;
    }
    if (!shown || !shown->value[0])
        return (struct setting_row){0};
    return (struct setting_row){shown->value, setting_origin(rank->classifier, shown), shown->is_on,
                                varies};
}

void setting_table_add_rank(struct setting_table *table, const struct rank *rank)
{
    if (!table->gpu.name)
        table->gpu = rank->timeline->gpu;
    for (enum setting_name name = 0; name < SETTING_COUNT; name++) {
        struct setting_row *kept = &table->rows[name];
        struct setting_row row = setting_text(name) ? row_of(rank, name) : (struct setting_row){0};
        if (!kept->value || (row.is_on && !kept->is_on))
            *kept = row;
    }
}
