/* Writes the operators of a profile with shapes, as the recorder would have. A profile has no
 * results, and does not say where a tensor is. */
#include <string.h>

#include "base/containers.h"
#include "import/profile/inputs.h"
#include "import/profile/kernel_names.h"
#include "import/profile/replay.h"

enum {
    /* Later steps would only repeat these, and every report holds them in memory. */
    ENOUGH_OPERATORS = 50000,
    ENOUGH_STEADY_STEPS = 2,
};

/* All that decides a call's signature. It has no padding, since its bytes are a key. */
struct call_form {
    guint32 name, inputs;
    guint32 node_inputs; /* if its result must be taken from its node */
    guint16 kernel_traits, copy_kind;
};

struct known_signature {
    guint32 number;
    enum arithmetic arithmetic;
};

void replay_note_work(struct replay *replay, struct thread *thread, enum event_kind kind,
                      const struct work *work)
{
    guint8 traits =
        work ? profile_name(replay->profile, work->name)->kernel_traits : KERNEL_UNKNOWN_CORES;
    for (guint i = 0; i < thread->open->len; i++) {
        struct open_span *open = open_at(thread, i);
        if (kind == EVENT_LAUNCH)
            open->kernel_traits |= traits;
        else if (kind_is_copy(kind))
            open->copy_kind = (guint8)kind;
    }
}

static void mark_host_side(json_t *arguments, enum event_kind copy_kind)
{
    json_t *tensor = json_array_get(arguments, copy_kind == EVENT_COPY_H2D ? 1 : 0);
    if (json_is_object(tensor) && (copy_kind == EVENT_COPY_H2D || copy_kind == EVENT_COPY_D2H))
        json_object_set_new(tensor, "host", json_integer(1));
}

/* Before PyTorch 1.11, cuDNN had its own backward operator, with the input before the gradient. Its
 * other arguments have no values in such a profile. */
static json_t *as_convolution_backward(const json_t *arguments)
{
    return json_pack("[O?O?O?]", json_array_get(arguments, 1), json_array_get(arguments, 0),
                     json_array_get(arguments, 2));
}

/* A node is given the gradient of its operator's result, which has that result's shape. */
static json_t *results_of(const Profile *profile, struct call_form form, enum dtype likely_type)
{
    if (!form.node_inputs)
        return json_array();
    json_auto_t *gradients = inputs_to_values(profile, form.node_inputs, likely_type);
    json_t *result = json_array_get(gradients, 0);
    return json_is_object(result) ? json_pack("[O]", result) : json_array();
}

static struct known_signature write_signature(struct replay *replay, struct call_form form)
{
    const char *name = profile_name(replay->profile, form.name)->text;
    enum dtype likely_type = kernel_traits_type((guint8)form.kernel_traits);
    json_auto_t *inputs = inputs_to_values(replay->profile, form.inputs, likely_type);
    gboolean is_old_backward = g_str_equal(name, "aten::cudnn_convolution_backward");
    if (g_str_equal(name, "aten::copy_"))
        mark_host_side(inputs, form.copy_kind);
    json_auto_t *whole =
        json_pack("[oo]", is_old_backward ? as_convolution_backward(inputs) : json_incref(inputs),
                  results_of(replay->profile, form, likely_type));
    char text[TRACE_MAX_STRING];
    size_t length = json_dumpb(whole, text, sizeof text, JSON_COMPACT | JSON_REAL_PRECISION(6));
    text[length < sizeof text ? length : 0] = '\0';
    const json_t *type = json_object_get(json_array_get(inputs, 0), "t");
    return (struct known_signature){
        trace_writer_signature(replay->writer,
                               is_old_backward ? "aten::convolution_backward" : name,
                               g_str_has_prefix(name, "triton_") ? OVERLOAD_COMPILED : "", text),
        json_integer_value(type) == DTYPE_FLOAT32
            ? kernel_traits_arithmetic((guint8)form.kernel_traits)
            : ARITHMETIC_UNKNOWN};
}

static const struct known_signature *signature_of(struct replay *replay, struct call_form form)
{
    g_autoptr(GBytes) key = g_bytes_new(&form, sizeof form);
    struct known_signature *known = g_hash_table_lookup(replay->signatures, key);
    if (!known) {
        known = g_new(struct known_signature, 1);
        *known = write_signature(replay, form);
        g_hash_table_insert(replay->signatures, g_steal_pointer(&key), known);
    }
    return known;
}

/* The details of the innermost span with a sequence number, up to the one at `index`. With
 * `only_nodes`, that must be a node. */
static const struct range_details *numbered_around(const Profile *profile,
                                                   const struct thread *thread, guint index,
                                                   gboolean only_nodes)
{
    for (guint i = index + 1; i-- > 0;) {
        const struct span *span = open_at(thread, i)->span;
        if (span_is_operator(span) && (span->kind == SPAN_NODE || !only_nodes) &&
            range_details_of(profile, span)->sequence)
            return range_details_of(profile, span);
    }
    return NULL;
}

/* Before PyTorch 2.1, a profile lacks a convolution's stride and padding. */
static guint32 find_node_inputs(const Profile *profile, const struct span *span,
                                const struct range_details *numbered)
{
    if (profile->has_values || !numbered || numbered->forward_thread ||
        span_role(profile, span) != ROLE_CONVOLUTION)
        return 0;
    return GPOINTER_TO_UINT(
        g_hash_table_lookup(profile->node_inputs, GUINT_TO_POINTER(numbered->sequence)));
}

/* Each thread numbers its own nodes, and an operator does not say which thread's number it has. So
 * only the nodes of the first thread are linked, which leaves out those of a recomputation. */
static void link_to_nodes(const Profile *profile, const struct thread *thread, guint index,
                          struct operator_record *record)
{
    const struct range_details *node = numbered_around(profile, thread, index, TRUE);
    if (!node)
        record->node = range_details_of(profile, open_at(thread, index)->span)->sequence;
    else if (node->forward_thread == profile->first_forward_thread)
        record->backward_of = node->sequence;
}

/* Newer releases put a second range, with the node's own name, inside each node's. Collectives have
 * events of their own. */
static gboolean is_operator_call(const Profile *profile, const struct span *span)
{
    const struct name *name = profile_name(profile, span->name);
    return span->kind == SPAN_OPERATOR && range_details_of(profile, span)->inputs &&
           !name->is_node && !g_str_has_prefix(name->text, "torch::autograd::") &&
           name->role != ROLE_COLLECTIVE_CALL && !g_str_equal(name->text, "record_param_comms");
}

void replay_close_operator(struct replay *replay, const struct thread *thread, guint index)
{
    const Profile *profile = replay->profile;
    const struct open_span *open = open_at(thread, index);
    const struct span *span = open->span;
    if (!replay->writes_operators || thread->work == open->work_before ||
        !is_operator_call(profile, span))
        return;
    const struct range_details *numbered = numbered_around(profile, thread, index, FALSE);
    const struct known_signature *signature =
        signature_of(replay, (struct call_form){span->name, range_details_of(profile, span)->inputs,
                                                find_node_inputs(profile, span, numbered),
                                                open->kernel_traits, open->copy_kind});
    struct operator_record record = {
        .signature = signature->number,
        .thread = g_array_index(profile->threads, guint32, span->thread),
        .work = thread->work - open->work_before,
        .flags = numbered && !numbered->forward_thread ? OPERATOR_GRAD_ENABLED : 0,
        .arithmetic = signature->arithmetic};
    link_to_nodes(profile, thread, index, &record);
    trace_writer_add(replay->writer, RECORD_OPERATOR, &record, sizeof record, NULL);
    replay->operators_written++;
}

void replay_close_operators(struct replay *replay)
{
    for (guint i = 0; i < replay->profile->threads->len; i++)
        for (guint index = replay->threads[i].open->len; index-- > 0;)
            replay_close_operator(replay, &replay->threads[i], index);
    replay->writes_operators = FALSE;
}

void replay_limit_operators(struct replay *replay)
{
    replay->steps_ended++;
    if (replay->writes_operators && replay->operators_written >= ENOUGH_OPERATORS &&
        replay->steps_ended >= replay->profile->warm_up_steps + ENOUGH_STEADY_STEPS)
        replay_close_operators(replay);
}
