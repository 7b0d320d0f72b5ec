#include "classify/place.h"

#include <string.h>

#include "base/text.h"

static const char *function_of(const struct frame *frame)
{
    const char *address = frame->kind == FRAME_NATIVE ? strstr(frame->function, "+0x") : NULL;
    int length = (int)(address ? address - frame->function : (gssize)strlen(frame->function));
    return text_intern("%.*s", length, frame->function);
}

struct place place_at(const struct frame *frame, const struct origin *origin)
{
    const char *function = function_of(frame);
    const char *file = frame->file[0] == '/' ? strrchr(frame->file, '/') + 1 : frame->file;
    const char *code = text_intern("%08x", g_str_hash(frame->source ? frame->source : function));
    return (struct place){text_intern("%s", file), function, code, origin, frame};
}

int place_compare(const struct place *a, const struct place *b)
{
    int order = strcmp(a->file, b->file);
    if (order == 0)
        order = strcmp(a->function, b->function);
    if (order == 0)
        order = g_strcmp0(a->code, b->code);
    return order;
}

/* Installed native frames are left out: their names are long, and change with each build. */
void place_find_callers(const struct place *place, Classifier *classifier,
                        const char *callers[CALLERS_KEPT])
{
    const struct stack *entry = place->origin->entry;
    const char *inner = place->function;
    guint count = 0;
    for (const struct stack *at = entry ? entry->caller : NULL; at && count < CALLERS_KEPT;
         at = at->caller) {
        const struct frame *frame = at->frame;
        if (frame->kind != place->frame->kind ||
            (frame->kind == FRAME_NATIVE && frame->is_installed) ||
            classifier_match(classifier, frame, TRAIT_WRAPPER) || function_of(frame) == inner)
            continue;
        inner = function_of(frame);
        callers[count++] = inner;
    }
}
