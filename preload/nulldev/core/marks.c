#include "nulldev/core/marks.h"

#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nulldev/core/device.h"
#include "nulldev/core/range_map.h"

enum {
    MAX_CAUSE = 320
};

const char null_unwritten[] = "memory that was never written";
const char null_pending[] = "a CUDA kernel's scratch memory";

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct range_map marks;
static void *causes; /* a tsearch tree */

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void survive_fork(void)
{
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

bool null_tracks_values(void)
{
    return stalltrace_null_status.values != VALUES_ZEROS;
}

bool null_hide_work(bool hidden)
{
    return stalltrace_null_status.hide_work && stalltrace_null_status.hide_work(hidden);
}

void null_note_wait_for_ranks(uint64_t ns)
{
    if (stalltrace_null_status.note_wait_for_ranks)
        stalltrace_null_status.note_wait_for_ranks(ns);
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(left, right);
}

const char *null_cause(const char *format, ...)
{
    char text[MAX_CAUSE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    bool was_hidden = null_hide_work(true);
    take_lock();
    const char **node = tfind(text, &causes, compare_texts);
    char *copy = node ? NULL : strdup(text);
    if (copy && !(node = tsearch(copy, &causes, compare_texts)))
        free(copy);
    const char *cause = node ? *node : "a kernel that did not run";
    drop_lock();
    null_hide_work(was_hidden);
    return cause;
}

void null_mark(const void *start, size_t size, const char *cause)
{
    if (!null_tracks_values())
        return;
    take_lock();
    range_map_set(&marks, range_of(start, size, cause));
    drop_lock();
}

/* Inside `within`, replaces each mark that equals `label` with `within.label`. */
static void relabel(struct range within, const char *label)
{
    take_lock();
    struct range part = {.end = within.start};
    while ((part = range_map_first(&marks, part.end, within.end)).label)
        if (part.label == label)
            range_map_set(&marks, (struct range){part.start, part.end, within.label});
    drop_lock();
}

void null_mark_partly_written(const void *start, size_t size)
{
    relabel(range_of(start, size, NULL), null_unwritten);
    relabel(range_of(start, size, NULL), null_pending);
}

void null_mark_all_unwritten(const char *cause)
{
    relabel((struct range){0, UINTPTR_MAX, cause}, null_unwritten);
}

void null_copy_marks(const void *to, const void *from, size_t size)
{
    struct range source = range_of(from, size, NULL);
    uintptr_t shift = (uintptr_t)to - (uintptr_t)from;
    if (shift < size || -shift < size) {
        null_mark(to, size, null_cause_of(from, size)); /* they overlap */
        return;
    }
    take_lock();
    range_map_set(&marks, range_of(to, size, NULL));
    struct range part = {.end = source.start};
    while ((part = range_map_first(&marks, part.end, source.end)).label)
        range_map_set(&marks, (struct range){part.start + shift, part.end + shift, part.label});
    drop_lock();
}

const char *null_cause_of(const void *start, size_t size)
{
    const char *cause = NULL;
    struct range within = range_of(start, size, NULL);
    struct range part = {.end = within.start};
    take_lock();
    while ((!cause || cause == null_pending) &&
           (part = range_map_first(&marks, part.end, within.end)).label)
        if (part.label != null_unwritten)
            cause = part.label;
    drop_lock();
    return cause;
}
