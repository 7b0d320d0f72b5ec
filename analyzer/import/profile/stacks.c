/* A stack is made of the spans that are open on a thread. Spans need not nest: an annotation begins
 * inside one Python call (__enter__) and ends inside another (__exit__). */
#include <string.h>

#include "import/profile/names.h"
#include "import/profile/replay.h"

enum {
    MAX_OPEN = 512
};

/* Old profiles count whole microseconds, so a span of zero length may start exactly where its
 * caller ends. */
static gboolean holds(const struct span *outer, const struct span *inner)
{
    return span_end(outer) > inner->start_ns || span_end(outer) >= span_end(inner);
}

struct thread *replay_move_to(struct replay *replay, const struct span *span)
{
    struct thread *thread = &replay->threads[span->thread];
    for (guint i = thread->open->len; replay->writes_operators && i-- > 0;)
        if (!holds(open_at(thread, i)->span, span))
            replay_close_operator(replay, thread, i);
    guint kept = 0;
    for (guint i = 0; i < thread->open->len; i++)
        if (holds(open_at(thread, i)->span, span))
            *open_at(thread, kept++) = *open_at(thread, i);
    g_array_set_size(thread->open, kept);
    return thread;
}

void replay_open(struct thread *thread, const struct span *span)
{
    if (thread->open->len < MAX_OPEN)
        g_array_append_vals(thread->open,
                            &(struct open_span){.span = span, .work_before = thread->work}, 1);
}

const struct span *replay_innermost(const struct thread *thread)
{
    return thread->open->len ? open_at(thread, thread->open->len - 1)->span : NULL;
}

/* Replaces numbers with N, so that a range whose name includes the step's number has the same name
 * in every step. Digits inside a word, as in all2all, are kept. */
static char *without_numbers(const char *text)
{
    GString *plain = g_string_new(NULL);
    for (const char *at = text; *at;) {
        size_t digits = strspn(at, G_CSET_DIGITS), length = MAX(digits, 1);
        if (digits == 0 || (at > text && g_ascii_isalpha(at[-1]) && g_ascii_isalpha(at[digits])))
            g_string_append_len(plain, at, (gssize)length);
        else
            g_string_append_c(plain, 'N');
        at += length;
    }
    return g_string_free(plain, FALSE);
}

static guint32 write_frame(struct replay *replay, const struct name *name, guint32 line)
{
    static const char *const libraries[SPAN_KIND_COUNT] = {
        [SPAN_INFERRED] = LIBRARY_INFERRED,     [SPAN_BUILTIN] = LIBRARY_BUILTIN,
        [SPAN_ANNOTATION] = LIBRARY_ANNOTATION, [SPAN_NODE] = LIBRARY_OPERATOR,
        [SPAN_OPERATOR] = LIBRARY_OPERATOR,
    };
    const Profile *profile = replay->profile;
    if (name->kind == SPAN_CALL)
        return trace_writer_call_frame(replay->writer, name->text);
    /* In a profile of several steps, a name that occurs only once may include its step's number. */
    gboolean is_numbered = name->kind == SPAN_ANNOTATION && name->uses == 1 &&
                           MAX(profile->steps->len, profile->counts[SPAN_OPTIMIZER_END]) > 1;
    g_autofree char *text = is_numbered ? without_numbers(name->text) : g_strdup(name->text);
    if (name->kind != SPAN_PYTHON)
        return trace_writer_library_frame(replay->writer, libraries[name->kind], text);
    guint32 first_line;
    const char *function = name_split_python(text, &first_line);
    return trace_writer_python_frame(replay->writer, function == text ? "" : text, function,
                                     line ? line : first_line);
}

static guint32 push(struct replay *replay, guint32 stack, guint32 name_number, guint32 line)
{
    struct name *name = profile_name(replay->profile, name_number);
    if (!line && !name->number)
        name->number = write_frame(replay, name, 0);
    stack = trace_writer_push(replay->writer, stack,
                              line ? write_frame(replay, name, line) : name->number);
    replay->highest_stack = MAX(replay->highest_stack, stack);
    return stack;
}

/* An operator's call stack repeats that of the operator around it. */
static guint32 push_call_stack(struct replay *replay, guint32 stack, const struct thread *thread,
                               guint index)
{
    const Profile *profile = replay->profile;
    g_autofree char *text =
        g_strdup(profile_name(profile, open_at(thread, index)->span->name)->text);
    while (index-- > 0) {
        const struct span *outer = open_at(thread, index)->span;
        if (outer->kind == SPAN_CALL_STACK) {
            name_cut_call_stack(text, profile_name(profile, outer->name)->text);
            break;
        }
    }
    g_auto(GStrv) frames = g_strsplit(text, ";", 0);
    for (guint i = g_strv_length(frames); i-- > 0;) {
        guint32 line;
        const char *function = name_split_python(frames[i], &line);
        if (function != frames[i])
            stack = trace_writer_push(
                replay->writer, stack,
                trace_writer_python_frame(replay->writer, frames[i], function, line));
    }
    replay->highest_stack = MAX(replay->highest_stack, stack);
    return stack;
}

/* A Python function's current line is recorded on the function that it calls. */
static guint32 line_of(const struct thread *thread, guint index)
{
    if (open_at(thread, index)->span->kind != SPAN_PYTHON)
        return 0;
    while (++index < thread->open->len) {
        const struct span *callee = open_at(thread, index)->span;
        if (callee->kind != SPAN_ANNOTATION)
            return span_is_python_call(callee) ? callee->detail : 0;
    }
    return 0;
}

guint32 replay_stack(struct replay *replay, struct thread *thread)
{
    guint32 stack = thread->runs_backward && replay->in_backward ? replay->backward_stack : 0;
    for (guint i = 0; i < thread->open->len; i++) {
        struct open_span *open = open_at(thread, i);
        guint32 line = line_of(thread, i);
        if (!open->stack || open->caller != stack || open->line != line) {
            open->stack = open->span->kind == SPAN_CALL_STACK
                              ? push_call_stack(replay, stack, thread, i)
                              : push(replay, stack, open->span->name, line);
            open->caller = stack;
            open->line = line;
        }
        stack = open->stack;
    }
    return stack;
}

guint32 replay_push_inferred(struct replay *replay, guint32 stack, const char *name)
{
    return push(replay, stack, profile_intern(replay->profile, SPAN_INFERRED, name), 0);
}

guint32 replay_push_call(struct replay *replay, guint32 stack, const struct span *call)
{
    return push(replay, stack, call->name, 0);
}
