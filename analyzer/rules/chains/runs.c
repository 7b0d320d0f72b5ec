/* Chains with no name: calls that follow one another, and that pass their results on. Any other
 * kernel ends them, or a model's residual adds would all be one. */
#include "rules/chains/chains.h"

enum {
    /* Rotary embeddings take five. */
    LEAST_PASSES = 6,
};

/* What a call is to a chain with no name. */
enum role {
    ROLE_LINK,
    /* An activation that is written out is one link, as it will be once it is fixed. */
    ROLE_END_OF_ACTIVATION,
    ROLE_IN_ACTIVATION,
    ROLE_BYSTANDER, /* it reads nothing, as torch.ones does */
    ROLE_BREAK,
};

static guint8 *roles_of(const GPtrArray *flow, const GArray *formulas)
{
    guint8 *roles = g_new0(guint8, flow->len);
    for (guint i = 0; i < flow->len; i++) {
        const struct call *call = flow->pdata[i];
        if (!call->largest)
            roles[i] = ROLE_BYSTANDER;
        else if (!call->verb || call->verb == VERB_SOFTMAX || !op_has_places(call->op))
            roles[i] = ROLE_BREAK;
    }
    for (guint i = 0; i < formulas->len; i++) {
        const struct chain *chain = &g_array_index(formulas, struct chain, i);
        for (guint each = 0; each < chain->calls->len; each++) {
            guint8 *role = &roles[((const struct call *)chain->calls->pdata[each])->index];
            if (chain->formula >= FORMULA_LAYER_NORM || *role == ROLE_BREAK)
                *role = ROLE_BREAK;
            else
                *role = each + 1 < chain->calls->len ? ROLE_IN_ACTIVATION : ROLE_END_OF_ACTIVATION;
        }
    }
    return roles;
}

/* Calls that pass data on are joined into sets, each of which is known by its first call. */
static guint first_of_set(guint *joined, guint index)
{
    while (joined[index] != index)
        index = joined[index] = joined[joined[index]];
    return index;
}

static guint *join_calls(const GPtrArray *flow, const guint8 *roles)
{
    guint *joined = g_new(guint, flow->len);
    for (guint i = 0, run_start = 0; i < flow->len; i++) {
        const struct call *call = flow->pdata[i];
        joined[i] = i;
        if (roles[i] == ROLE_BREAK)
            run_start = i + 1;
        for (guint each = 0; each < call->sources->len && roles[i] < ROLE_BYSTANDER; each++) {
            guint source = ((const struct call *)call->sources->pdata[each])->index;
            if (source < run_start || roles[source] == ROLE_BYSTANDER)
                continue;
            guint ours = first_of_set(joined, i), theirs = first_of_set(joined, source);
            joined[MAX(ours, theirs)] = MIN(ours, theirs);
        }
    }
    return joined;
}

/* Whether it reads more than one tensor that it did not make. */
static gboolean mixes_tensors(const GPtrArray *set, guint *joined)
{
    guint first = ((const struct call *)set->pdata[0])->index, storage = 0;
    for (guint i = 0; i < 2 * set->len; i++) {
        const struct call *call = set->pdata[i / 2];
        const struct input *input = i % 2 ? &call->right : &call->left;
        if (input->kind != INPUT_TENSOR ||
            (input->maker && first_of_set(joined, input->maker->index) == first))
            continue;
        if (storage && storage != input->place.storage)
            return TRUE;
        storage = input->place.storage;
    }
    return FALSE;
}

/* After the model's last product, a run that also reads a second tensor is a loss. */
static gboolean is_in_model(const GPtrArray *set, guint *joined)
{
    gboolean follows_product = FALSE;
    for (guint i = 0; i < set->len; i++) {
        const struct call *call = set->pdata[i];
        if (call->feeds_product)
            return TRUE;
        follows_product |= call->follows_product;
    }
    return follows_product && !mixes_tensors(set, joined);
}

static void add_if_long(const GPtrArray *set, const guint8 *roles, GArray *chains)
{
    const struct tensor *largest = ((const struct call *)set->pdata[0])->largest;
    for (guint i = 1; i < set->len; i++)
        if (((const struct call *)set->pdata[i])->largest->values > largest->values)
            largest = ((const struct call *)set->pdata[i])->largest;
    g_autoptr(GPtrArray) links = g_ptr_array_new();
    guint passes = 0;
    for (guint i = 0; i < set->len; i++) {
        struct call *call = set->pdata[i];
        passes += roles[call->index] != ROLE_IN_ACTIVATION && call->verb != VERB_COPY &&
                  2 * call->largest->values >= largest->values;
        if (roles[call->index] == ROLE_LINK)
            g_ptr_array_add(links, call);
    }
    if (passes < LEAST_PASSES || links->len == 0 || largest->values <= 1)
        return;
    struct chain chain = {FORMULA_UNKNOWN, g_steal_pointer(&links), .bytes = tensor_bytes(largest)};
    g_array_append_val(chains, chain);
}

void chains_find_others(const GPtrArray *flow, GArray *chains)
{
    g_autofree guint8 *roles = roles_of(flow, chains);
    g_autofree guint *joined = join_calls(flow, roles);
    g_autofree GPtrArray **sets = g_new0(GPtrArray *, flow->len);
    for (guint i = 0; i < flow->len; i++) {
        if (roles[i] >= ROLE_BYSTANDER)
            continue;
        GPtrArray **set = &sets[first_of_set(joined, i)];
        *set = *set ? *set : g_ptr_array_new();
        g_ptr_array_add(*set, flow->pdata[i]);
    }
    for (guint i = 0; i < flow->len; i++) {
        g_autoptr(GPtrArray) set = sets[i];
        if (set && is_in_model(set, joined))
            add_if_long(set, roles, chains);
    }
}
