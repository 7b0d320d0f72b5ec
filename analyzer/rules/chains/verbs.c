#include "base/text.h"
#include "rules/chains/flow.h"

/* Without the underscore of an in-place form. */
static const struct spelling {
    const char *names;
    enum verb verb;
    guint dimensions; /* a reduction's argument that lists them */
} spellings[] = {
    {"to _to_copy type_as contiguous clone reshape flatten", VERB_COPY, 0},
    {"add", VERB_ADD, 0},
    {"sub subtract", VERB_SUB, 0},
    {"mul multiply addcmul", VERB_MUL, 0},
    {"div divide true_divide", VERB_DIV, 0},
    {"neg negative", VERB_NEG, 0},
    {"square", VERB_SQUARE, 0},
    {"sqrt", VERB_SQRT, 0},
    {"rsqrt", VERB_RSQRT, 0},
    {"reciprocal", VERB_RECIPROCAL, 0},
    {"exp", VERB_EXP, 0},
    {"log", VERB_LOG, 0},
    {"log1p special_log1p", VERB_LOG1P, 0},
    {"tanh", VERB_TANH, 0},
    {"erf erfc special_erf", VERB_ERF, 0},
    {"sigmoid special_expit", VERB_SIGMOID, 0},
    {"softplus", VERB_SOFTPLUS, 0},
    {"mean", VERB_MEAN, 1},
    {"var", VERB_VAR, 1},
    {"std", VERB_STD, 1},
    {"var_mean", VERB_VAR_MEAN, 1},
    {"std_mean", VERB_STD_MEAN, 1},
    {"norm linalg_norm linalg_vector_norm", VERB_LENGTH, 2},
    {"sum", VERB_SUM, 1},
    {"max amax", VERB_MAX, 1},
    {"logsumexp", VERB_LOGSUMEXP, 1},
    {"softmax _softmax", VERB_SOFTMAX, 1},
    {"abs sign sin cos tan sinh cosh atan atan2 exp2 expm1 log2 log10 floor ceil round trunc "
     "remainder rsub addcdiv lerp clamp clamp_min clamp_max clip minimum maximum min amin where "
     "masked_fill nan_to_num eq ne lt le gt ge relu relu6 leaky_relu elu gelu silu mish hardtanh "
     "hardswish hardsigmoid log_sigmoid dropout native_dropout cat stack",
     VERB_OTHER, 0},
};

static enum verb verb_of_power(const struct signature *signature)
{
    static const struct {
        double exponent;
        enum verb verb;
    } powers[] = {{2, VERB_SQUARE},
                  {3, VERB_CUBE},
                  {0.5, VERB_SQRT},
                  {-0.5, VERB_RSQRT},
                  {-1, VERB_RECIPROCAL}};
    for (gsize i = 0; i < G_N_ELEMENTS(powers); i++)
        if (signature_argument(signature, 1)->number == powers[i].exponent)
            return powers[i].verb;
    return VERB_OTHER;
}

/* A bit for each dimension that the argument names, with the last one lowest. */
static guint reduced_dimensions(const struct tensor *input, const struct argument *argument)
{
    guint reduced = 0;
    gboolean is_list = argument->kind == ARGUMENT_NUMBERS;
    for (guint i = 0; i < (is_list ? argument->length : argument->kind == ARGUMENT_NUMBER); i++) {
        double dimension = is_list ? (double)argument->numbers[i] : argument->number;
        double from_last = dimension < 0 ? -1 - dimension : input->dimensions - 1.0 - dimension;
        if (from_last >= 0 && from_last < input->dimensions)
            reduced |= 1U << (guint)from_last;
    }
    return reduced;
}

static enum verb verb_of_reduction(const struct signature *signature,
                                   const struct spelling *spelling)
{
    const struct tensor *input = signature_input(signature, 0);
    const struct argument *dimensions = signature_argument(signature, spelling->dimensions);
    const struct argument *order = signature_argument(signature, 1);
    /* In var(x, False), the number is not a dimension. */
    gboolean takes_one = spelling->verb == VERB_MAX || spelling->verb == VERB_SOFTMAX;
    if (!input || (dimensions->kind == ARGUMENT_NUMBER && !takes_one) ||
        (spelling->verb == VERB_LENGTH && order->kind != ARGUMENT_NONE && order->number != 2))
        return VERB_OTHER;
    guint reduced = reduced_dimensions(input, dimensions);
    if (reduced == 0 || reduced == (1U << input->dimensions) - 1)
        return VERB_OTHER;
    gboolean is_over_last = (reduced & (reduced + 1)) == 0;
    if (is_over_last || spelling->verb > VERB_SUM)
        return spelling->verb;
    return spelling->verb == VERB_SUM ? VERB_INNER_SUM : VERB_OTHER;
}

enum verb verb_of(const struct signature *signature)
{
    const char *name = signature->plain_name;
    if (g_str_equal(name, "pow"))
        return verb_of_power(signature);
    for (gsize i = 0; i < G_N_ELEMENTS(spellings); i++)
        if (text_has_word(spellings[i].names, name))
            return spellings[i].dimensions ? verb_of_reduction(signature, &spellings[i])
                                           : spellings[i].verb;
    return VERB_NONE;
}
