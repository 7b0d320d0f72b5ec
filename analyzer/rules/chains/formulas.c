/* Reads the calls as algebra. Each result gets the terms that it may be, such as "the mean of x",
 * from the terms of its inputs and one table. Constants are not known, and so are not checked. */
#include "base/containers.h"
#include "rules/chains/chains.h"

enum {
    MOST_FACTS = 12,         /* of one result */
    LONGEST_FORMULA = 32,    /* calls */
    LEAST_GUESSED_CALLS = 4, /* fewer could fit by chance, where the flow of data is a guess */
};

/* Functions of one tensor x. The first are those of enum formula. */
enum term {
    GELU_TANH = FORMULA_GELU_TANH,
    GELU_ERF = FORMULA_GELU_ERF,
    SILU = FORMULA_SILU,
    MISH = FORMULA_MISH,
    LAYER_NORM = FORMULA_LAYER_NORM,
    RMS_NORM = FORMULA_RMS_NORM,
    SOFTMAX = FORMULA_SOFTMAX,
    LOG_SOFTMAX = FORMULA_LOG_SOFTMAX,
    NOTHING = FORMULA_COUNT, /* a unary call's second input */
    CONSTANT,
    WEIGHT,
    X,
    SCALED,    /* a x */
    SQUARE,    /* a x^2 */
    CUBE,      /* a x^3 */
    QUADRATIC, /* a + b x^2 */
    CUBIC,     /* a x + b x^3 */
    TANH,
    TANH_GATE, /* 1 + tanh(cubic) */
    ERF,
    ERF_GATE,
    NEGATED,
    DECAY,    /* exp(-x) */
    LOGISTIC, /* 1 + exp(-x) */
    SIGMOID,
    GROWTH,        /* exp(x) */
    RAISED_GROWTH, /* 1 + exp(x) */
    SOFTPLUS,
    MISH_GATE,
    SUM,
    MEAN,
    SQUARED_MEAN,
    CENTRED,
    CENTRED_SQUARE,
    CENTRED_SQUARE_SUM,
    VARIANCE,
    DEVIATION,
    INVERSE_DEVIATION,
    SQUARE_SUM,
    LENGTH,
    MEAN_SQUARE,
    RMS,
    INVERSE_RMS,
    MAXIMUM,
    SHIFTED,
    POWERS,
    POWER_SUM,
    LOG_POWER_SUM,
    NATIVE_SOFTMAX,
    SAME, /* in the table: the left term again */
};

#define IS(term) (G_GUINT64_CONSTANT(1) << (term))
#define LINEAR (IS(X) | IS(SCALED))
#define ALONE IS(NOTHING)
/* A constant factor leaves these what they are. */
#define SCALABLE                                                                                 \
    (IS(SCALED) | IS(SQUARE) | IS(CUBE) | IS(QUADRATIC) | IS(CUBIC) | IS(TANH) | IS(TANH_GATE) | \
     IS(ERF) | IS(ERF_GATE) | IS(GELU_TANH) | IS(GELU_ERF) | IS(SIGMOID))
#define NORMS (IS(LAYER_NORM) | IS(RMS_NORM))

/* The verb, applied to terms of the same x, gives the result. Sums and products commute, and a
 * division by a constant is a product. */
static const struct step_of_formula {
    enum verb verb;
    enum term result;
    guint64 left, right;
} steps[] = {
    {VERB_COPY, SAME, G_MAXUINT64, ALONE},
    {VERB_MUL, SAME, SCALABLE, IS(CONSTANT)},
    {VERB_MUL, SCALED, IS(X), IS(CONSTANT)},
    {VERB_SQUARE, SQUARE, IS(X), ALONE},
    {VERB_MUL, SQUARE, LINEAR, LINEAR},

    {VERB_CUBE, CUBE, IS(X), ALONE},
    {VERB_MUL, CUBE, IS(SQUARE), LINEAR},
    {VERB_ADD, QUADRATIC, IS(SQUARE), IS(CONSTANT)},
    {VERB_ADD, CUBIC, IS(CUBE), LINEAR},
    {VERB_MUL, CUBIC, IS(QUADRATIC), LINEAR},
    {VERB_TANH, TANH, IS(CUBIC), ALONE},
    {VERB_ADD, TANH_GATE, IS(TANH), IS(CONSTANT)},
    {VERB_SIGMOID, TANH_GATE, IS(CUBIC), ALONE},
    {VERB_MUL, GELU_TANH, IS(TANH_GATE), LINEAR},
    {VERB_ERF, ERF, IS(SCALED), ALONE},
    {VERB_ADD, ERF_GATE, IS(ERF), IS(CONSTANT)},
    {VERB_MUL, GELU_ERF, IS(ERF_GATE), LINEAR},

    {VERB_SIGMOID, SIGMOID, IS(X), ALONE},
    {VERB_NEG, NEGATED, IS(X), ALONE},
    {VERB_EXP, DECAY, IS(NEGATED), ALONE},
    {VERB_ADD, LOGISTIC, IS(DECAY), IS(CONSTANT)},
    {VERB_RECIPROCAL, SIGMOID, IS(LOGISTIC), ALONE},
    {VERB_MUL, SILU, IS(SIGMOID), IS(X)},
    {VERB_DIV, SILU, IS(X), IS(LOGISTIC)},
    {VERB_SOFTPLUS, SOFTPLUS, IS(X), ALONE},
    {VERB_EXP, GROWTH, IS(X), ALONE},
    {VERB_LOG1P, SOFTPLUS, IS(GROWTH), ALONE},
    {VERB_ADD, RAISED_GROWTH, IS(GROWTH), IS(CONSTANT)},
    {VERB_LOG, SOFTPLUS, IS(RAISED_GROWTH), ALONE},
    {VERB_TANH, MISH_GATE, IS(SOFTPLUS), ALONE},
    {VERB_MUL, MISH, IS(MISH_GATE), IS(X)},

    {VERB_SUM, SUM, IS(X), ALONE},
    {VERB_MUL, MEAN, IS(SUM), IS(CONSTANT)},
    {VERB_MEAN, MEAN, IS(X), ALONE},
    {VERB_VAR_MEAN, MEAN, IS(X), ALONE},
    {VERB_STD_MEAN, MEAN, IS(X), ALONE},
    {VERB_SUB, CENTRED, IS(X), IS(MEAN)},
    {VERB_SQUARE, CENTRED_SQUARE, IS(CENTRED), ALONE},
    {VERB_MUL, CENTRED_SQUARE, IS(CENTRED), IS(CENTRED)},
    {VERB_SUM, CENTRED_SQUARE_SUM, IS(CENTRED_SQUARE), ALONE},
    {VERB_SQUARE, SQUARED_MEAN, IS(MEAN), ALONE},
    {VERB_MUL, SQUARED_MEAN, IS(MEAN), IS(MEAN)},
    {VERB_MUL, VARIANCE, IS(CENTRED_SQUARE_SUM), IS(CONSTANT)},
    {VERB_MEAN, VARIANCE, IS(CENTRED_SQUARE), ALONE},
    {VERB_SUB, VARIANCE, IS(MEAN_SQUARE), IS(SQUARED_MEAN)},
    {VERB_VAR, VARIANCE, IS(X) | IS(CENTRED), ALONE},
    {VERB_VAR_MEAN, VARIANCE, IS(X), ALONE},
    {VERB_STD, DEVIATION, IS(X) | IS(CENTRED), ALONE},
    {VERB_STD_MEAN, DEVIATION, IS(X), ALONE},
    {VERB_SQRT, DEVIATION, IS(VARIANCE), ALONE},
    {VERB_RSQRT, INVERSE_DEVIATION, IS(VARIANCE), ALONE},
    {VERB_RECIPROCAL, INVERSE_DEVIATION, IS(DEVIATION), ALONE},
    {VERB_DIV, LAYER_NORM, IS(CENTRED), IS(DEVIATION)},
    {VERB_MUL, LAYER_NORM, IS(CENTRED), IS(INVERSE_DEVIATION)},
    {VERB_ADD, SAME, IS(LAYER_NORM), IS(WEIGHT)},

    {VERB_SUM, SQUARE_SUM, IS(SQUARE), ALONE},
    {VERB_MUL, MEAN_SQUARE, IS(SQUARE_SUM), IS(CONSTANT)},
    {VERB_MEAN, MEAN_SQUARE, IS(SQUARE), ALONE},
    {VERB_LENGTH, LENGTH, IS(X), ALONE},
    {VERB_MUL, RMS, IS(LENGTH), IS(CONSTANT)},
    {VERB_SQRT, RMS, IS(MEAN_SQUARE), ALONE},
    {VERB_RSQRT, INVERSE_RMS, IS(MEAN_SQUARE), ALONE},
    {VERB_RECIPROCAL, INVERSE_RMS, IS(RMS), ALONE},
    {VERB_DIV, RMS_NORM, IS(X), IS(RMS)},
    {VERB_MUL, RMS_NORM, IS(X), IS(INVERSE_RMS)},

    /* Either norm's epsilon and weight, and the 1 of `1 / deviation`. */
    {VERB_ADD, SAME, IS(VARIANCE) | IS(DEVIATION) | IS(MEAN_SQUARE) | IS(RMS), IS(CONSTANT)},
    {VERB_MUL, SAME, NORMS | IS(CENTRED), IS(WEIGHT)},
    {VERB_MUL, SAME, IS(INVERSE_DEVIATION) | IS(INVERSE_RMS), IS(CONSTANT)},

    {VERB_MAX, MAXIMUM, IS(X), ALONE},
    {VERB_SUB, SHIFTED, IS(X), IS(MAXIMUM)},
    {VERB_EXP, POWERS, IS(X) | IS(SHIFTED), ALONE},
    {VERB_SUM, POWER_SUM, IS(POWERS), ALONE},
    {VERB_INNER_SUM, POWER_SUM, IS(POWERS), ALONE},
    {VERB_DIV, SOFTMAX, IS(POWERS), IS(POWER_SUM)},
    {VERB_LOG, LOG_POWER_SUM, IS(POWER_SUM), ALONE},
    {VERB_ADD, SAME, IS(LOG_POWER_SUM), IS(MAXIMUM)},
    {VERB_LOGSUMEXP, LOG_POWER_SUM, IS(X) | IS(SHIFTED), ALONE},
    {VERB_SUB, LOG_SOFTMAX, IS(X) | IS(SHIFTED), IS(LOG_POWER_SUM)},
    {VERB_SOFTMAX, NATIVE_SOFTMAX, IS(X), ALONE},
    {VERB_LOG, LOG_SOFTMAX, IS(SOFTMAX) | IS(NATIVE_SOFTMAX), ALONE},
    {VERB_EXP, SOFTMAX, IS(LOG_SOFTMAX), ALONE},
};

/* That a value is a term of x. `call` made it, from values of which `from` hold. */
struct fact {
    enum term term;
    const struct input *x; /* NULL for a constant or a weight */
    const struct call *call;
    const struct fact *from[2];
};

struct facts {
    guint count;
    const struct fact *each[MOST_FACTS + 1];
};

struct reading {
    struct facts *of_results; /* by a call's index */
    GPtrArray *owned;         /* every fact */
};

static const struct fact *keep(struct reading *reading, struct fact fact)
{
    struct fact *kept = g_memdup2(&fact, sizeof fact);
    g_ptr_array_add(reading->owned, kept);
    return kept;
}

/* Where the flow is a guess, a tensor with no known producer may be any other of its size. */
static gboolean is_same_tensor(const struct input *a, const struct input *b)
{
    if (a->values != b->values || a->place.storage != b->place.storage ||
        a->place.offset != b->place.offset)
        return FALSE;
    return a->producer == b->producer || (!a->place.storage && (!a->producer || !b->producer));
}

/* A tensor is its own x, unless it is only a cast of another. */
static struct facts facts_of(struct reading *reading, const struct input *input)
{
    static const struct fact plain[] = {[INPUT_NONE] = {.term = NOTHING},
                                        [INPUT_CONSTANT] = {.term = CONSTANT},
                                        [INPUT_WEIGHT] = {.term = WEIGHT}};
    if (input->kind != INPUT_TENSOR)
        return (struct facts){1, {&plain[input->kind]}};
    struct facts facts =
        input->maker ? reading->of_results[input->maker->index] : (struct facts){0};
    for (guint i = 0; i < facts.count; i++)
        if (facts.each[i]->term == X)
            return facts;
    facts.each[facts.count++] = keep(reading, (struct fact){X, .x = input});
    return facts;
}

static void conclude(struct reading *reading, const struct call *call, enum verb verb,
                     const struct fact *left, const struct fact *right)
{
    struct facts *facts = &reading->of_results[call->index];
    if (!left->x || (right->x && !is_same_tensor(left->x, right->x)))
        return;
    for (const struct step_of_formula *step = steps; step < steps + G_N_ELEMENTS(steps); step++) {
        if (step->verb != verb || !(step->left & IS(left->term)) ||
            !(step->right & IS(right->term)))
            continue;
        enum term term = step->result == SAME ? left->term : step->result;
        gboolean is_known = FALSE;
        for (guint i = 0; i < facts->count; i++)
            is_known |= facts->each[i]->term == term && facts->each[i]->x == left->x;
        if (!is_known && facts->count < MOST_FACTS)
            facts->each[facts->count++] =
                keep(reading, (struct fact){term, left->x, call, {left, right}});
    }
}

static void read_call(struct reading *reading, const struct call *call)
{
    enum verb verb =
        call->verb == VERB_DIV && call->right.kind == INPUT_CONSTANT ? VERB_MUL : call->verb;
    struct facts left = facts_of(reading, &call->left), right = facts_of(reading, &call->right);
    for (guint i = 0; i < left.count; i++)
        for (guint j = 0; j < right.count; j++) {
            conclude(reading, call, verb, left.each[i], right.each[j]);
            if (verb == VERB_ADD || verb == VERB_MUL)
                conclude(reading, call, verb, right.each[j], left.each[i]);
        }
}

static int compare_calls(const void *left, const void *right)
{
    return COMPARE((*(const struct call *const *)left)->index,
                   (*(const struct call *const *)right)->index);
}

/* The facts that lead to `last`, which comes first. There is one for each call. */
static GPtrArray *premises_of(const struct fact *last, GPtrArray *calls)
{
    GPtrArray *facts = g_ptr_array_new();
    g_ptr_array_add(facts, (void *)last);
    g_ptr_array_add(calls, (void *)last->call);
    for (guint i = 0; i < facts->len && facts->len <= LONGEST_FORMULA; i++)
        for (guint side = 0; side < 2; side++) {
            const struct fact *from = ((const struct fact *)facts->pdata[i])->from[side];
            if (!from->call || g_ptr_array_find(calls, from->call, NULL))
                continue;
            g_ptr_array_add(facts, (void *)from);
            g_ptr_array_add(calls, (void *)from->call);
        }
    return facts;
}

static gboolean is_read_only_by(const struct call *call, GPtrArray *calls)
{
    for (guint i = 0; i < call->readers->len; i++)
        if (!g_ptr_array_find(calls, call->readers->pdata[i], NULL))
            return FALSE;
    return TRUE;
}

/* The calls that PyTorch's operator would replace. NULL if other code reads a value on the way,
 * such as the mean, which that operator does not return. */
static GPtrArray *replaced_calls(const struct fact *last)
{
    g_autoptr(GPtrArray) calls = g_ptr_array_new();
    g_autoptr(GPtrArray) facts = premises_of(last, calls);
    g_autoptr(GPtrArray) replaced = g_ptr_array_new();
    for (guint i = 0; i < facts->len; i++) {
        const struct fact *fact = facts->pdata[i];
        if (fact == last || is_read_only_by(fact->call, calls))
            g_ptr_array_add(replaced, (void *)fact->call);
        else if (fact->term != X)
            return NULL;
    }
    if (facts->len > LONGEST_FORMULA ||
        (!op_has_places(last->call->op) && replaced->len < LEAST_GUESSED_CALLS))
        return NULL;
    g_ptr_array_sort(replaced, compare_calls);
    return g_steal_pointer(&replaced);
}

/* The longest formula that ends with the call. A LayerNorm is also the RMSNorm of a centred x. */
static struct chain formula_ending_in(const struct facts *facts)
{
    struct chain best = {0};
    for (guint i = 0; i < facts->count; i++) {
        const struct fact *fact = facts->each[i];
        g_autoptr(GPtrArray) calls = fact->term < NOTHING ? replaced_calls(fact) : NULL;
        if (!calls || (best.calls && best.calls->len >= calls->len))
            continue;
        g_clear_pointer(&best.calls, g_ptr_array_unref);
        best = (struct chain){(enum formula)fact->term, .calls = g_steal_pointer(&calls)};
    }
    return best;
}

/* A cast between two formulas goes to the later one. */
static void take_calls(GPtrArray *calls, gboolean *is_taken)
{
    for (guint i = calls->len; i-- > 0;) {
        guint index = ((const struct call *)calls->pdata[i])->index;
        if (is_taken[index])
            g_ptr_array_remove_index(calls, i);
        is_taken[index] = TRUE;
    }
}

/* rms_norm has a fused kernel only for some inputs, and writes the formula out for the rest. */
static void find_fallbacks(const GPtrArray *flow, GArray *chains)
{
    for (guint i = 0; i < flow->len; i++) {
        const struct call *call = flow->pdata[i];
        if (!call->is_unfused_norm)
            continue;
        struct chain chain = {FORMULA_RMS_NORM, g_ptr_array_new(), .is_fallback = TRUE};
        g_ptr_array_add(chain.calls, (void *)call);
        g_array_append_val(chains, chain);
    }
}

void chains_find_formulas(const GPtrArray *flow, GArray *chains)
{
    g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);
    g_autofree struct facts *of_results = g_new0(struct facts, flow->len);
    g_autofree gboolean *is_taken = g_new0(gboolean, flow->len);
    struct reading reading = {of_results, owned};
    for (guint i = 0; i < flow->len; i++)
        if (((const struct call *)flow->pdata[i])->verb > VERB_OTHER)
            read_call(&reading, flow->pdata[i]);
    for (guint i = flow->len; i-- > 0;) {
        struct chain chain = is_taken[i] ? (struct chain){0} : formula_ending_in(&of_results[i]);
        if (!chain.calls)
            continue;
        take_calls(chain.calls, is_taken);
        g_array_append_val(chains, chain);
    }
    find_fallbacks(flow, chains);
}
