/* docs/report.md lists the fields. They are an interface: add, but never rename or remove. */
#include <jansson.h>
#include <stdlib.h>

#include "base/text.h"
#include "output/output.h"

enum {
    SCHEMA = 1
};

/* In the schema, but not recorded. They are null, since 0 would be a claim. */
static const char *const unrecorded_counters[] = {"host_allocs", "collectives", "collective_bytes",
                                                  "cross_host_bytes"};

struct field {
    const char *key;
    json_t *value;
};

static json_t *object_of(const struct field *fields, size_t count)
{
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++)
        json_object_set_new(object, fields[i].key, fields[i].value);
    return object;
}

static json_t *string(const char *bytes)
{
    g_autofree char *valid = bytes ? text_valid(bytes) : NULL;
    return valid ? json_string(valid) : json_null();
}

static json_t *integer(guint64 value)
{
    return json_integer((json_int_t)MIN(value, G_MAXINT64));
}

static json_t *number(double value)
{
    return value < 1e18 && value == (double)(guint64)value ? integer((guint64)value)
                                                           : json_real(value);
}

static json_t *milliseconds(const Analysis *analysis, double ns)
{
    return analysis->device == DEVICE_GPU ? json_real(ns / 1e6) : json_null();
}

static json_t *counters_json(const Analysis *analysis, const struct counters *counters)
{
    json_t *object = json_object();
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        if (counter != COUNTER_BLOCKED_NS)
            json_object_set_new(object, counter_names[counter], integer(counters->value[counter]));
    json_object_set_new(object, "blocked_ms",
                        milliseconds(analysis, (double)counters->value[COUNTER_BLOCKED_NS]));
    for (size_t i = 0; i < G_N_ELEMENTS(unrecorded_counters); i++)
        json_object_set_new(object, unrecorded_counters[i], json_null());
    return object;
}

static json_t *categories_json(const Analysis *analysis)
{
    json_t *object = json_object();
    for (guint category = 0; category < rules_category_count(analysis->rules); category++)
        json_object_set_new(object, rules_category_name(analysis->rules, category),
                            counters_json(analysis, &analysis->counts.categories[category]));
    return object;
}

static json_t *frame_json(const struct frame *frame)
{
    static const char *const kinds[] = {"python", "native", "cuda"};
    if (!frame)
        return json_null();
    return json_pack("{so so so ss}", "function", string(frame->function), "file",
                     string(frame->file), "line", integer(frame->line), "kind", kinds[frame->kind]);
}

static json_t *rule_json(const struct origin *origin)
{
    if (!origin->rule)
        return json_null();
    return json_pack("{so so so}", "rule", string(origin->rule->text), "defined_at",
                     string(origin->rule->place), "frame", frame_json(origin->rule_frame));
}

static json_t *finding_json(const Analysis *analysis, const struct finding *finding)
{
    const struct origin *origin = finding->origin;
    const struct frame *location = origin->location;
    json_t *stack = json_array();
    for (const struct stack *at = origin->stack; at; at = at->caller)
        json_array_append_new(stack, frame_json(at->frame));
    const struct field fields[] = {
        {"rule", string(finding->detector->rule)},
        {"severity", string(severity_name(finding->severity))},
        {"category", string(rules_category_name(analysis->rules, origin->category))},
        {"function", string(location->function)},
        {"file", string(location->file)},
        {"line", integer(location->line)},
        {"per_step", number(finding->per_step)},
        {"message", string(finding->message)},
        {"fix", string(finding->fix)},
        {"path", string(location->path)},
        {"library", string(location->library)},
        {"source", string(location->source)},
        {"operation", string(origin->operation)},
        {"cuda_call", string(origin->call)},
        {"user_frame", frame_json(origin->user)},
        {"in_hook", json_boolean(origin->in_hook)},
        {"input_batch", json_boolean(origin->is_input_batch)},
        {"count", integer(finding->total)},
        {"steps_fired", integer(finding->steps_fired)},
        {"min_bytes", integer(finding->least_bytes)},
        {"max_bytes", integer(finding->most_bytes)},
        {"blocked_ms", milliseconds(analysis, finding->blocked_ns)},
        {"ranks", integer(finding->ranks)},
        {"category_rule", rule_json(origin)},
        {"stack", stack},
    };
    return object_of(fields, G_N_ELEMENTS(fields));
}

static json_t *notices_json(const Analysis *analysis)
{
    static const char *const effects[] = {"none", "inconclusive", "incomplete"};
    json_t *array = json_array();
    for (guint i = 0; i < analysis->notices->len; i++) {
        const struct notice *notice = analysis->notices->pdata[i];
        json_array_append_new(array,
                              json_pack("{ss ss so so}", "kind", notice->kind, "effect",
                                        effects[notice->effect], "message", string(notice->message),
                                        "processes", integer(notice->processes)));
    }
    return array;
}

void output_json(GString *out, const Analysis *analysis, const struct output_options *options)
{
    static const char *const step_sources[] = {"none", "optimizer", "named"};
    (void)options;
    json_t *findings = json_array();
    for (guint i = 0; i < analysis->findings->len; i++)
        json_array_append_new(findings, finding_json(analysis, &g_array_index(analysis->findings,
                                                                              struct finding, i)));
    const struct field fields[] = {
        {"schema", integer(SCHEMA)},
        {"verdict", string(verdict_name(analysis->verdict))},
        {"complete", json_boolean(analysis->is_complete)},
        {"device", string(device_name(analysis->device))},
        {"values", string(analysis->device == DEVICE_NULL ? "zeros" : "real")},
        {"ranks", integer(analysis->ranks)},
        {"steps", integer(analysis->steps)},
        {"warmup_steps", integer(analysis->warm_up_steps)},
        {"merged_steps", integer(analysis->merged_steps)},
        {"steady_steps", integer(analysis->steady_steps)},
        {"step_source", string(step_sources[analysis->step_source])},
        {"notices", notices_json(analysis)},
        {"per_step", counters_json(analysis, &analysis->counts.per_step)},
        {"totals", counters_json(analysis, &analysis->counts.totals)},
        {"categories", categories_json(analysis)},
        {"findings", findings},
    };
    json_t *report = object_of(fields, G_N_ELEMENTS(fields));
    char *text = json_dumps(report, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
    g_string_append_printf(out, "%s\n", text);
    free(text);
    json_decref(report);
}
