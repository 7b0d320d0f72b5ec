#include "model/settings.h"

#include "model/timeline_parts.h"

enum {
    DEEPEST_NEST = 16
};

const char *setting_text(enum setting_name name)
{
#define TEXT(name, number, text) [SETTING_##name] = (text),
    static const char *const texts[SETTING_COUNT] = {SETTING_SWITCHES(TEXT)
                                                         SETTING_VARIABLES(TEXT)};
#undef TEXT
    return texts[name];
}

gboolean setting_is_variable(enum setting_name name)
{
    return setting_text(name) && g_ascii_isupper(setting_text(name)[0]);
}

static gboolean means_on(const char *value)
{
    static const char *const words_for_off[] = {"", "0", SETTING_OFF, "n", "no", "f", "false"};
    for (size_t i = 0; i < G_N_ELEMENTS(words_for_off); i++)
        if (g_ascii_strcasecmp(value, words_for_off[i]) == 0)
            return FALSE;
    return TRUE;
}

static gboolean ends_with_block(const struct stack *stack)
{
    for (; stack; stack = stack->caller)
        if (g_str_has_suffix(stack->frame->function, "__exit__"))
            return TRUE;
    return FALSE;
}

/* What is known of one setting's places, as its records are read in order. */
struct places {
    GHashTable *latest; /* by value: a record with no stack has that of the last with its value */
    GArray *nest;       /* struct setting: those that a `with` block may put back, innermost last */
};

/* Returns where the value comes from. The end of a `with` block only uncovers an earlier one. */
static const struct stack *follow_nesting(GArray *nest, struct setting setting)
{
    gboolean puts_back = ends_with_block(setting.stack);
    for (guint i = nest->len; i-- > 0;) {
        const struct setting *earlier = &g_array_index(nest, struct setting, i);
        if (earlier->value == setting.value && (puts_back || earlier->stack == setting.stack)) {
            setting.stack = earlier->stack;
            g_array_set_size(nest, i + 1);
            return setting.stack;
        }
    }
    if (puts_back)
        return NULL;
    if (nest->len == DEEPEST_NEST)
        g_array_remove_index(nest, 0);
    g_array_append_val(nest, setting);
    return setting.stack;
}

static struct setting read_setting(const Timeline *timeline, const struct trace_setting *raw,
                                   const struct places *places)
{
    struct setting setting = {.first_event = raw->position};
    if (raw->record.flags & SETTING_IS_UNKNOWN)
        return setting;
    g_autofree char *valid = g_utf8_make_valid(raw->value, -1);
    setting.value = g_intern_string(valid);
    setting.is_on = means_on(setting.value);
    if (raw->record.stack)
        g_hash_table_insert(places->latest, (void *)setting.value,
                            timeline->stacks->pdata[raw->record.stack]);
    setting.stack = g_hash_table_lookup(places->latest, setting.value);
    setting.stack = follow_nesting(places->nest, setting);
    return setting;
}

static GArray *read_history(const Timeline *timeline, const Trace *trace, enum setting_name name)
{
    GArray *history = g_array_new(FALSE, FALSE, sizeof(struct setting));
    g_autoptr(GHashTable) latest = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) nest = g_array_new(FALSE, FALSE, sizeof(struct setting));
    for (guint i = 0; i < trace->settings->len; i++) {
        const struct trace_setting *raw = &g_array_index(trace->settings, struct trace_setting, i);
        if (raw->record.name != name)
            continue;
        struct setting setting = read_setting(timeline, raw, &(struct places){latest, nest});
        /* A switch's default is read some time after the start, and has held since then. */
        if (history->len == 0 && !raw->record.stack && !setting_is_variable(name))
            setting.first_event = 0;
        g_array_append_val(history, setting);
    }
    return history;
}

static guint capability_from(const char *text)
{
    char *end;
    guint64 major = g_ascii_strtoull(text, &end, 10);
    if (major > 99 || end[0] != '.' || !g_ascii_isdigit(end[1]))
        return 0;
    return (guint)major * 10 + (guint)g_ascii_digit_value(end[1]);
}

void timeline_add_settings(Timeline *timeline, const Trace *trace)
{
    for (guint name = 0; name < SETTING_COUNT; name++)
        timeline->settings.histories[name] = read_history(timeline, trace, name);
    const struct setting *name = settings_at(timeline, SETTING_GPU_NAME, G_MAXUINT);
    const struct setting *capability = settings_at(timeline, SETTING_GPU_CAPABILITY, G_MAXUINT);
    timeline->gpu.name = name ? name->value : NULL;
    timeline->gpu.capability = capability ? capability_from(capability->value) : 0;
}

const struct setting *settings_at(const Timeline *timeline, enum setting_name name,
                                  guint event_index)
{
    const GArray *history = timeline->settings.histories[name];
    guint begun = 0, end = history->len;
    while (begun < end) {
        guint middle = begun + (end - begun) / 2;
        if (g_array_index(history, struct setting, middle).first_event <= event_index)
            begun = middle + 1;
        else
            end = middle;
    }
    const struct setting *latest =
        begun ? &g_array_index(history, struct setting, begun - 1) : NULL;
    return latest && latest->value ? latest : NULL;
}

void settings_clear(struct settings *settings)
{
    for (guint name = 0; name < SETTING_COUNT; name++)
        g_array_unref(settings->histories[name]);
}
