#include "detect/frameworks.h"

#include <string.h>

#include "base/embed.h"
#include "base/text.h"
#include "detect/rule.h"
#include "rank/precision.h"

EMBED_TEXT(framework_entries, "detect/frameworks.ini");

/* FILE:FUNCTION[:CODE]. Strings are interned. */
struct frame_pattern {
    const char *file;      /* a glob */
    const char *in_folder; /* the same, after any folder */
    const char *function;  /* a glob */
    const char *code;      /* that the frame's line holds, or NULL */
};

/* Strings are interned. What an entry leaves out is NULL. */
struct entry {
    const char *name, *rule;
    GStrv subjects, precisions;
    GArray *at, *unless, *job; /* struct frame_pattern: any one of them matches */
    GPtrArray *through;        /* of such arrays: each must match */
    const char *setting, *message, *fix, *also;
};

struct frameworks {
    GArray *entries;
};

static const char *read_text(GKeyFile *file, const char *name, const char *key)
{
    g_autofree char *text = g_key_file_get_value(file, name, key, NULL);
    return g_intern_string(text);
}

static GStrv read_words(GKeyFile *file, const char *name, const char *key)
{
    const char *text = read_text(file, name, key);
    return text ? g_strsplit(text, " ", -1) : NULL;
}

static GArray *parse_patterns(const char *text)
{
    if (!text)
        return NULL;
    GArray *patterns = g_array_new(FALSE, FALSE, sizeof(struct frame_pattern));
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    for (char **word = words; *word; word++) {
        g_auto(GStrv) parts = g_strsplit(*word, ":", 3);
        if (!parts[0] || !parts[1])
            continue;
        struct frame_pattern pattern = {g_intern_string(parts[0]), text_intern("*/%s", parts[0]),
                                        g_intern_string(parts[1]), g_intern_string(parts[2])};
        g_array_append_val(patterns, pattern);
    }
    return patterns;
}

static GPtrArray *read_through(GKeyFile *file, const char *name)
{
    GPtrArray *all = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_auto(GStrv) parts = g_key_file_get_string_list(file, name, "through", NULL, NULL);
    for (char **part = parts; part && *part; part++)
        g_ptr_array_add(all, parse_patterns(*part));
    return all;
}

static struct entry read_entry(GKeyFile *file, const char *name)
{
    return (struct entry){.name = g_intern_string(name),
                          .rule = read_text(file, name, "rule"),
                          .precisions = read_words(file, name, "precision"),
                          .subjects = read_words(file, name, "subject"),
                          .at = parse_patterns(read_text(file, name, "at")),
                          .unless = parse_patterns(read_text(file, name, "unless")),
                          .job = parse_patterns(read_text(file, name, "job")),
                          .through = read_through(file, name),
                          .setting = read_text(file, name, "setting"),
                          .message = read_text(file, name, "message"),
                          .fix = read_text(file, name, "fix"),
                          .also = read_text(file, name, "also")};
}

static void entry_clear(void *data)
{
    struct entry *entry = data;
    g_strfreev(entry->subjects);
    g_strfreev(entry->precisions);
    g_clear_pointer(&entry->at, g_array_unref);
    g_clear_pointer(&entry->unless, g_array_unref);
    g_clear_pointer(&entry->job, g_array_unref);
    g_ptr_array_unref(entry->through);
}

Frameworks *frameworks_new(void)
{
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autoptr(GError) error = NULL;
    if (!g_key_file_load_from_data(file, framework_entries, strlen(framework_entries),
                                   G_KEY_FILE_NONE, &error))
        g_error("frameworks.ini: %s", error->message);
    Frameworks *frameworks = g_new(Frameworks, 1);
    frameworks->entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
    g_array_set_clear_func(frameworks->entries, entry_clear);
    g_auto(GStrv) names = g_key_file_get_groups(file, NULL);
    for (char **name = names; *name; name++) {
        struct entry entry = read_entry(file, *name);
        g_array_append_val(frameworks->entries, entry);
    }
    return frameworks;
}

void frameworks_free(Frameworks *frameworks)
{
    g_array_unref(frameworks->entries);
    g_free(frameworks);
}

/* A comprehension counts as the function that it is in, as it does from Python 3.12 on. Python 3.10
 * and imported profiles name a method without its class. */
static gboolean function_matches(const char *glob, const char *function)
{
    const char *nested = strstr(function, ".<locals>.<");
    g_autofree char *name =
        g_strndup(function, nested ? (gsize)(nested - function) : strlen(function));
    const char *last_dot = strrchr(glob, '.');
    return g_pattern_match_simple(last_dot && !strchr(name, '.') ? last_dot + 1 : glob, name);
}

static gboolean pattern_matches(const struct frame_pattern *pattern, const struct frame *frame)
{
    return frame->kind == FRAME_PYTHON &&
           (g_pattern_match_simple(pattern->in_folder, frame->path) ||
            g_pattern_match_simple(pattern->file, frame->path)) &&
           function_matches(pattern->function, frame->function) &&
           (!pattern->code || (frame->source && strstr(frame->source, pattern->code)));
}

static gboolean frame_matches(const GArray *patterns, const struct frame *frame)
{
    for (guint i = 0; i < patterns->len; i++)
        if (pattern_matches(&g_array_index(patterns, struct frame_pattern, i), frame))
            return TRUE;
    return FALSE;
}

static gboolean stack_matches(const GArray *patterns, const struct stack *stack)
{
    for (; stack; stack = stack->caller)
        if (frame_matches(patterns, stack->frame))
            return TRUE;
    return FALSE;
}

/* Stacks share their callers, so each is looked at once. */
static gboolean any_stack_matches(const GArray *patterns, const Timeline *timeline)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < timeline->events->len; i++)
        for (const struct stack *at = timeline_event(timeline, i)->stack;
             at && g_hash_table_add(seen, (void *)at); at = at->caller)
            if (frame_matches(patterns, at->frame))
                return TRUE;
    return FALSE;
}

static gboolean is_among(GStrv words, const char *word)
{
    return word && g_strv_contains((const char *const *)words, word);
}

static gboolean fits_cause(const struct entry *entry, const struct finding *finding)
{
    return g_strcmp0(entry->rule, finding->rule->name) == 0 &&
           (!entry->subjects || is_among(entry->subjects, finding->subject));
}

static gboolean fits_place(const struct entry *entry, const struct origin *origin)
{
    if (entry->at && (origin->is_inexact || !frame_matches(entry->at, origin->location)))
        return FALSE;
    for (guint i = 0; i < entry->through->len; i++)
        if (!stack_matches(entry->through->pdata[i], origin->stack))
            return FALSE;
    return !entry->unless || !stack_matches(entry->unless, origin->stack);
}

static gboolean fits_job(const struct entry *entry, const struct rank *rank)
{
    if (!rank)
        return !entry->precisions && !entry->job;
    return (!entry->precisions || is_among(entry->precisions, rank_precision(rank))) &&
           (!entry->job || any_stack_matches(entry->job, rank->timeline));
}

static void apply(const struct entry *entry, struct finding *finding)
{
    finding->framework = (struct framework_advice){entry->name, entry->setting};
    if (entry->message)
        finding->message = entry->message;
    finding->fix = entry->fix ? entry->fix : text_intern("%s %s", finding->fix, entry->also);
}

void frameworks_advise(const Frameworks *frameworks, const struct rank *rank,
                       struct finding *finding)
{
    if (finding->is_harmless)
        return;
    for (guint i = 0; i < frameworks->entries->len; i++) {
        const struct entry *entry = &g_array_index(frameworks->entries, struct entry, i);
        if (fits_cause(entry, finding) && fits_place(entry, finding->origin) &&
            fits_job(entry, rank)) {
            apply(entry, finding);
            return;
        }
    }
}
