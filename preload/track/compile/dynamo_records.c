#include "track/compile/dynamo_records.h"

#include "python/python_api.h"
#include "python/python_values.h"
#include "stack/stack.h"
#include "track/compile/dynamo_text.h"
#include "track/compile/first_optimizer.h"
#include "write/recorder.h"

#define LIMIT_TITLE "Dynamo recompile limit exceeded"
#define WENT_BACK_REASON "step_unsupported"

enum {
    MAX_EXPECTED_VALUES = 4096
};

static void *dynamo_global(const char *name)
{
    return python_global("torch._dynamo.utils", name);
}

/* Borrowed from the deque that holds it. */
static void *latest_metrics(void)
{
    void *all = dynamo_global("_compilation_metrics");
    bool is_deque = all && strcmp(python_type_name(all), "collections.deque") == 0;
    void *latest = is_deque ? py.sequence_item(all, -1) : NULL;
    py.clear_error();
    py.release(latest);
    return latest;
}

static void *unsupported_counts(void)
{
    return python_item(dynamo_global("counters"), "unimplemented");
}

struct dynamo_start dynamo_records_begin(void)
{
    void *arguments = py.locals();
    void *code = python_item(arguments, "code");
    void *counts = unsupported_counts();
    struct dynamo_start start = {
        .code = python_is_exactly(code, python_runtime()->code_type) ? code : NULL,
        .unsupported = counts ? py.dict_copy(counts) : NULL,
    };
    py.clear_error();
    start.latest_metrics = latest_metrics();
    start.breaks = python_list_length(dynamo_global("graph_break_reasons"));
    start.is_of_first_optimizer =
        first_optimizer_is(python_item(python_item(arguments, "locals"), "self"));
    return start;
}

void dynamo_records_release(struct dynamo_start *start)
{
    py.release(start->unsupported);
    *start = (struct dynamo_start){0};
}

/* A hash of a short value would give it away, so values are numbered. Dynamo's lock covers this. */
static uint32_t number_expected(uint64_t hash)
{
    static uint64_t hashes[MAX_EXPECTED_VALUES];
    static uint32_t count;
    for (uint32_t i = 0; i < count && i < MAX_EXPECTED_VALUES; i++)
        if (hashes[i] == hash)
            return i + 1;
    if (count < MAX_EXPECTED_VALUES)
        hashes[count] = hash;
    return ++count;
}

static void write_guard(uint32_t compile, const char *reason)
{
    struct guard_text guard;
    struct text_frame frame;
    dynamo_text_guard(reason, &guard);
    struct failed_guard_record record = {compile, guard.id.version, number_expected(guard.expected),
                                         0};
    for (const char *rest = strstr(reason, "\nUser stack trace:");
         (rest = dynamo_text_frame(rest, &frame));)
        record.use = stack_push_line(record.use, frame.file, frame.function, frame.line);
    recorder_define(0, RECORD_FAILED_GUARD, &record, sizeof record,
                    (const char *[]){guard.check, NULL});
}

/* The metrics have the first version's reason. The function's list has that same object, followed
 * by the reasons of its other versions. */
static void write_guards(uint32_t compile, void *code, void *first)
{
    if (!python_text(first)[0])
        return;
    void *failures = dynamo_global("guard_failures");
    void *reasons = failures ? py.dict_item(failures, code) : NULL;
    ssize_t end = python_list_length(reasons), at = end - 1;
    while (at >= 0 && py.list_item(reasons, at) != first)
        at--;
    write_guard(compile, python_text(first));
    for (ssize_t i = at + 1; at >= 0 && i < end && i - at < TRACE_MAX_GUARDS; i++)
        write_guard(compile, python_text(py.list_item(reasons, i)));
}

/* `summary` is a traceback.FrameSummary, whose attributes are slots. */
static uint32_t push_summary(uint32_t caller, void *summary)
{
    static const char *const names[] = {"filename", "name", "lineno"};
    static void *_Atomic strings[LENGTH(names)];
    void *values[LENGTH(names)];
    for (size_t i = 0; i < LENGTH(names); i++) {
        values[i] = python_string(&strings[i], names[i]) ? py.attribute(summary, strings[i]) : NULL;
        py.clear_error();
    }
    uint32_t stack = stack_push_line(caller, python_text(values[0]), python_text(values[1]),
                                     python_number(values[2]));
    for (size_t i = 0; i < LENGTH(names); i++)
        py.release(values[i]);
    return stack;
}

static void write_break(struct graph_break_record record, const char *message, void *summaries)
{
    struct break_text text;
    dynamo_text_break(message, &text);
    for (ssize_t i = 0; i < python_list_length(summaries) && i < TRACE_MAX_PYTHON_FRAMES; i++)
        record.place = push_summary(record.place, py.list_item(summaries, i));
    recorder_define(0, RECORD_GRAPH_BREAK, &record, sizeof record,
                    (const char *[]){text.kind, text.callee, text.home, NULL});
}

/* The message of something that this compile could not trace, or "". */
static const char *newly_unsupported(const struct dynamo_start *start)
{
    void *counts = unsupported_counts(), *message, *count;
    for (ssize_t at = 0; counts && py.dict_next(counts, &at, &message, &count);) {
        void *before = start->unsupported ? py.dict_item(start->unsupported, message) : NULL;
        if (python_number(count) > python_number(before))
            return python_text(message);
    }
    return "";
}

static void write_breaks(uint32_t compile, const struct dynamo_start *start)
{
    void *breaks = dynamo_global("graph_break_reasons");
    for (ssize_t i = start->breaks; i < python_list_length(breaks); i++) {
        void *each = py.list_item(breaks, i);
        const char *message = python_text(python_field(each, "reason"));
        bool went_back = strcmp(message, WENT_BACK_REASON) == 0;
        write_break((struct graph_break_record){compile, 0, went_back ? BREAK_WENT_BACK : 0},
                    went_back ? newly_unsupported(start) : message,
                    python_field(each, "user_stack"));
    }
}

/* _compile is leaving its `with` statement, so the exception is the one being handled. */
static void write_failure(uint32_t compile, void *metrics)
{
    void *type, *exception, *traceback;
    py.handled_exception(&type, &exception, &traceback);
    bool has_title = python_field(exception, "gb_type") != NULL;
    write_break((struct graph_break_record){.compile = compile},
                python_text(has_title ? python_field(exception, "msg")
                                      : python_field(metrics, "fail_type")),
                python_field(exception, "real_stack"));
    py.release(type);
    py.release(exception);
    py.release(traceback);
}

static enum compile_outcome outcome_of(void *metrics)
{
    if (strncmp(python_text(python_field(metrics, "fail_reason")), LIMIT_TITLE,
                strlen(LIMIT_TITLE)) == 0)
        return COMPILE_HIT_LIMIT;
    if (python_field(metrics, "fail_type") != py.none)
        return COMPILE_GAVE_UP;
    return python_field(metrics, "graph_op_count") == py.none ? COMPILE_NOTHING_TO_DO
                                                              : COMPILE_DONE;
}

/* What is missing of the records that this file reads, or NULL. */
static const char *missing_record(const struct dynamo_start *start, void *metrics)
{
    static const char *const fields[] = {"compile_id", "recompile_reason", "graph_op_count",
                                         "fail_type", "fail_reason"};
    if (!start->code)
        return "the function that it compiles was not found";
    if (!metrics || metrics == start->latest_metrics)
        return "it keeps no compilation metrics";
    for (size_t i = 0; i < LENGTH(fields); i++)
        if (!python_field(metrics, fields[i]))
            return "its compilation metrics lack a field";
    if (!python_is_exactly(dynamo_global("graph_break_reasons"), py.list_type))
        return "it keeps no list of graph breaks";
    return dynamo_global("guard_failures") ? NULL : "it keeps no failed guards";
}

struct compile_id dynamo_records_latest_id(void)
{
    const char *id = python_text(python_field(latest_metrics(), "compile_id"));
    return dynamo_text_id(id, strlen(id));
}

void dynamo_records_write(const struct dynamo_start *start, struct compile_record record)
{
    void *metrics = latest_metrics();
    const char *missing = missing_record(start, metrics);
    if (missing) {
        recorder_note_gap(GAP_DYNAMO, missing);
        recorder_define(0, RECORD_COMPILE, &record, sizeof record, NULL);
        return;
    }
    record.id = dynamo_records_latest_id();
    record.function = stack_of_python_frame((struct python_frame){start->code, -1, 0});
    record.outcome = outcome_of(metrics);
    record.operations = python_number(python_field(metrics, "graph_op_count"));
    record.optimizer = start->is_of_first_optimizer ? first_optimizer_stack() : 0;
    uint32_t compile = recorder_define(0, RECORD_COMPILE, &record, sizeof record, NULL);
    if (!compile)
        return;
    write_guards(compile, start->code, python_field(metrics, "recompile_reason"));
    if (record.outcome == COMPILE_GAVE_UP)
        write_failure(compile, metrics);
    else
        write_breaks(compile, start);
}
