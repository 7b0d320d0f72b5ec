/* What a reader must know about a recording itself: above all, what it could not see. A new notice
 * is a row in notice_rows.h. */
#pragma once

#include <glib.h>

#include "rank/notice_rows.h"

enum effect {
    EFFECT_NONE,
    EFFECT_INCONCLUSIVE, /* the data is whole, but it cannot clear the job */
    EFFECT_INCOMPLETE,   /* data is missing, which is inconclusive too */
};

#define NOTICE_ID(id, ...) id,
enum notice_id {
    NOTICE_ROWS(NOTICE_ID)
};

/* Each text is a constant, so that the compiler checks the arguments of notices_add against it. */
#define NOTICE_TEXT(id, name, effect, text) static const char id##_text[] = text;
NOTICE_ROWS(NOTICE_TEXT)

struct notice {
    const char *name;
    enum effect effect;
    char *message;
    guint processes;
};

/* An array of struct notice. */
GPtrArray *notices_new(void);

/* Takes the arguments of the row's text. A repeated message is only counted. */
#define notices_add(notices, id, ...) notices_format(notices, id, id##_text, ##__VA_ARGS__)
void notices_format(GPtrArray *notices, enum notice_id id, const char *text, ...)
    G_GNUC_PRINTF(3, 4);

/* For a row that is chosen at run time. Its text must take one string. */
void notices_add_detail(GPtrArray *notices, enum notice_id id, const char *detail);

/* Copies those that make another run inconclusive, each after "In NAME: ". */
void notices_add_from(GPtrArray *notices, const GPtrArray *others, const char *name);

/* These go by the row's name, so they also match the other rows that share it. */
gboolean notice_has_name_of(const struct notice *notice, enum notice_id id);
gboolean notices_have_name_of(const GPtrArray *notices, enum notice_id id);

/* Whether any keeps the run from passing. */
gboolean notices_are_inconclusive(const GPtrArray *notices);
gboolean notices_are_incomplete(const GPtrArray *notices);

/* "none" in the JSON report, and "Notice" for people. */
const char *effect_name(enum effect effect);
const char *effect_label(enum effect effect);
