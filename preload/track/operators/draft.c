#include "track/operators/draft.h"

#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "track/cuda/graphs.h"
#include "track/events/progress.h"
#include "track/operators/schedule.h"
#include "write/recorder.h"

enum {
    LONGEST_WORD = 24,
};

static bool is_whole(const struct operator_draft *draft)
{
    return draft->length < sizeof draft->text;
}

static void put_bytes(struct operator_draft *draft, const char *bytes, size_t length)
{
    if (draft->length + length < sizeof draft->text)
        memcpy(draft->text + draft->length, bytes, length);
    draft->length += length;
}

static void put(struct operator_draft *draft, const char *text)
{
    put_bytes(draft, text, strlen(text));
}

static void put_integer(struct operator_draft *draft, int64_t value)
{
    char digits[24], *first = digits + sizeof digits;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do
        *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        *--first = '-';
    put_bytes(draft, first, (size_t)(digits + sizeof digits - first));
}

static void begin_value(struct operator_draft *draft)
{
    if (is_whole(draft) && draft->text[draft->length - 1] != '[')
        put(draft, ",");
}

void draft_begin(struct operator_draft *draft)
{
    draft->record = (struct operator_record){
        .thread = recorder_thread_id(), .flags = progress_phase() > 0 ? OPERATOR_IN_BACKWARD : 0};
    draft->is_for_step = operator_schedule_has_step();
    draft->work_before = events_work_of_thread();
    draft->tensors = draft->length = 0;
    put(draft, "[[");
}

void draft_begin_results(struct operator_draft *draft)
{
    put(draft, "],[");
}

void draft_add_none(struct operator_draft *draft)
{
    begin_value(draft);
    put(draft, "null");
}

void draft_add_integer(struct operator_draft *draft, int64_t value)
{
    begin_value(draft);
    put_integer(draft, value);
}

/* It keeps six digits. printf would use the job's locale, which may have a decimal comma. */
void draft_add_real(struct operator_draft *draft, double value)
{
    if (!isfinite(value)) {
        const char *name = isnan(value) ? "nan" : value < 0 ? "-inf" : "inf";
        draft_add_word(draft, name, strlen(name));
        return;
    }
    double size = value < 0 ? -value : value;
    int exponent = 0;
    for (; size >= 1e6; exponent++)
        size /= 10;
    for (; size > 0 && size < 1e5; exponent--)
        size *= 10;
    int64_t digits = (int64_t)(size + 0.5);
    for (; digits > 0 && digits % 10 == 0; exponent++)
        digits /= 10;
    draft_add_integer(draft, value < 0 ? -digits : digits);
    put(draft, "e");
    put_integer(draft, exponent);
}

void draft_add_word(struct operator_draft *draft, const char *text, size_t length)
{
    if (length > LONGEST_WORD || strspn(text, "abcdefghijklmnopqrstuvwxyz_-") < length) {
        draft_add_none(draft);
        return;
    }
    begin_value(draft);
    put(draft, "\"");
    put_bytes(draft, text, length);
    put(draft, "\"");
}

static void put_field(struct operator_draft *draft, const char *start, const int64_t *numbers,
                      size_t count)
{
    put(draft, start);
    for (size_t i = 0; i < count; i++)
        draft_add_integer(draft, numbers[i]);
    put(draft, "]");
}

static void begin_tensor(struct operator_draft *draft, const struct tensor_view *tensor)
{
    if (draft->tensors < TRACE_MAX_PLACES)
        draft->record.places[draft->tensors++] = tensor->place;
    begin_value(draft);
    put(draft, tensor->is_on_gpu ? "{\"t\":" : "{\"host\":1,\"t\":");
    put_integer(draft, tensor->type);
}

void draft_add_tensor(struct operator_draft *draft, const struct tensor_view *tensor)
{
    begin_tensor(draft, tensor);
    put_field(draft, ",\"n\":[", tensor->sizes, tensor->dimensions);
    put_field(draft, ",\"s\":[", tensor->strides, tensor->dimensions);
    put(draft, "}");
}

void long_list_add(struct long_list *list, const struct tensor_view *tensor)
{
    if (list->count++ == 0)
        list->first = *tensor;
    uint64_t values = 1;
    for (size_t i = 0; i < tensor->dimensions; i++)
        values *= (uint64_t)tensor->sizes[i];
    list->values += values;
}

void draft_add_long_list(struct operator_draft *draft, const struct long_list *list)
{
    begin_tensor(draft, &list->first);
    put_field(draft, ",\"n\":[", &(int64_t){(int64_t)list->values}, 1);
    put(draft, ",\"count\":");
    put_integer(draft, (int64_t)list->count);
    put(draft, "}");
}

void draft_begin_list(struct operator_draft *draft)
{
    begin_value(draft);
    put(draft, "[");
}

void draft_end_list(struct operator_draft *draft)
{
    put(draft, "]");
}

static struct work_counts work_of(const struct operator_draft *draft)
{
    struct work_counts now = events_work_of_thread();
    return (struct work_counts){draft->is_for_step ? now.written - draft->work_before.written : 0,
                                now.captured - draft->work_before.captured};
}

bool draft_has_work(const struct operator_draft *draft)
{
    struct work_counts work = work_of(draft);
    return draft->record.thread == recorder_thread_id() && (work.written || work.captured);
}

void draft_write(struct operator_draft *draft, const char *name, const char *overload)
{
    put(draft, "]]");
    size_t length = is_whole(draft) ? draft->length : 0;
    draft->text[length] = '\0';
    uint64_t key = hash_bytes(RECORD_SIGNATURE, name, strlen(name));
    key = hash_bytes(hash_bytes(key, overload, strlen(overload)), draft->text, length);
    draft->record.signature = recorder_intern(key, RECORD_SIGNATURE, NULL, 0,
                                              (const char *[]){name, overload, draft->text, NULL});
    struct work_counts work = work_of(draft);
    draft->record.work = work.written;
    if (draft->record.signature && work.written)
        recorder_write(RECORD_OPERATOR, &draft->record, sizeof draft->record);
    if (draft->record.signature && work.captured)
        graphs_capture_operator(draft->record, work.captured);
}
