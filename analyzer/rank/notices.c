#include "rank/notices.h"

#include <string.h>

#define ROW(id, name, effect, text) [id] = {name, effect, id##_text},
static const struct {
    const char *name;
    enum effect effect;
    const char *text;
} rows[] = {NOTICE_ROWS(ROW)};

static const struct {
    const char *name, *label;
} effects[] = {
    [EFFECT_NONE] = {"none", "Notice"},
    [EFFECT_INCONCLUSIVE] = {"inconclusive", "Inconclusive"},
    [EFFECT_INCOMPLETE] = {"incomplete", "Incomplete"},
};

static void notice_free(void *data)
{
    g_free(((struct notice *)data)->message);
    g_free(data);
}

GPtrArray *notices_new(void)
{
    return g_ptr_array_new_with_free_func(notice_free);
}

/* Takes over the message. */
static void add(GPtrArray *notices, const char *name, enum effect effect, char *message)
{
    for (guint i = 0; i < notices->len; i++) {
        struct notice *known = notices->pdata[i];
        if (strcmp(known->message, message) == 0) {
            known->processes++;
            g_free(message);
            return;
        }
    }
    struct notice notice = {name, effect, message, 1};
    g_ptr_array_add(notices, g_memdup2(&notice, sizeof notice));
}

void notices_format(GPtrArray *notices, enum notice_id id, const char *text, ...)
{
    va_list arguments;
    va_start(arguments, text);
    add(notices, rows[id].name, rows[id].effect, g_strdup_vprintf(text, arguments));
    va_end(arguments);
}

void notices_add_detail(GPtrArray *notices, enum notice_id id, const char *detail)
{
    notices_format(notices, id, rows[id].text, detail);
}

void notices_add_from(GPtrArray *notices, const GPtrArray *others, const char *name)
{
    for (guint i = 0; i < others->len; i++) {
        const struct notice *other = others->pdata[i];
        if (other->effect != EFFECT_NONE)
            add(notices, other->name, EFFECT_INCONCLUSIVE,
                g_strdup_printf("In %s: %s", name, other->message));
    }
}

gboolean notice_has_name_of(const struct notice *notice, enum notice_id id)
{
    return strcmp(notice->name, rows[id].name) == 0;
}

gboolean notices_have_name_of(const GPtrArray *notices, enum notice_id id)
{
    for (guint i = 0; i < notices->len; i++)
        if (notice_has_name_of(notices->pdata[i], id))
            return TRUE;
    return FALSE;
}

static gboolean have_effect(const GPtrArray *notices, enum effect effect)
{
    for (guint i = 0; i < notices->len; i++)
        if (((const struct notice *)notices->pdata[i])->effect == effect)
            return TRUE;
    return FALSE;
}

gboolean notices_are_inconclusive(const GPtrArray *notices)
{
    return have_effect(notices, EFFECT_INCONCLUSIVE) || notices_are_incomplete(notices);
}

gboolean notices_are_incomplete(const GPtrArray *notices)
{
    return have_effect(notices, EFFECT_INCOMPLETE);
}

const char *effect_name(enum effect effect)
{
    return effects[effect].name;
}

const char *effect_label(enum effect effect)
{
    return effects[effect].label;
}
