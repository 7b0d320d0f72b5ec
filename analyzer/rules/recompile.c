/* A compiled function that meets new values again and again, or has too many versions. */
#include <string.h>

#include "base/containers.h"
#include "base/text.h"
#include "rules/rules.h"
#include "tables/compiled_code.h"

enum {
    /* One new value is a shape that becomes dynamic, or a switch that is thrown once. */
    LEAST_STEPS_WITH_NEW_VALUES = 2,
    /* Pieces after a break may share a name, and be first reached in different steps. */
    LEAST_STEPS_COMPILED_AFRESH = 3,
};

enum place_of_cause {
    AT_CALL,
    AT_USE, /* the line that reads the value */
    AT_OPTIMIZER,
};

/* A pattern is matched against a guard's check, after `readable`. Its words may name its groups. */
struct cause {
    const char *pattern;
    enum place_of_cause place;
    const char *words;
    const char *fix;
};

#define SHAPE_FIX                                                                               \
    "let that dimension be dynamic: drop dynamic=False, or call torch._dynamo.mark_dynamic on " \
    "the input. If the code needs its exact size, pad the input to a few fixed sizes."
#define NEW_OBJECT_FIX                                                                          \
    "make the function, module or class once, before the loop, and pass what changes to it in " \
    "tensors."
#define LIMIT_FIX "if the variants are a fixed set, raise torch._dynamo.config.recompile_limit."

// clang-format off
static const struct cause causes[] = {
    {"^$", AT_CALL, "Dynamo has no earlier version of it",
     "compile it once, before the loop, and do not call torch.compiler.reset() or define it with "
     "exec() in the loop."},
    {"param_groups\\[.*\\]\\['lr'\\].* == <", AT_OPTIMIZER,
     "the learning rate is a Python float, and it changes",
     "make it a tensor, as in Adam(..., lr=torch.tensor(0.01)); for a CUDA graph, put it on the GPU "
     "and pass capturable=True. PyTorch's schedulers then update it in place; in your own code, use group[\"lr\"].fill_(value)."},
    {"param_groups\\[.*\\]\\['(\\w+)'\\].* == <", AT_OPTIMIZER,
     "the optimizer's \\1 is a Python number, and it changes",
     "keep it constant, as with cycle_momentum=False in a scheduler, or make it a tensor and update "
     "that in place."},
    {"^tensor (.*\\.(?:weight|bias)) (?:size|stride) mismatch", AT_CALL,
     "the modules that share it differ in the shape of \\1",
     "compile the model as a whole, or raise torch._dynamo.config.recompile_limit to the number of "
     "different modules."},
    {"^tensor (.*) size mismatch at index (\\d+)", AT_CALL, "dimension \\2 of \\1 changes", SHAPE_FIX},
    {"([\\w.\\[\\]'<>]+)\\.size\\(\\)\\[(\\d+)\\]", AT_CALL, "dimension \\2 of \\1 changes", SHAPE_FIX},
    {"^tensor (.*) stride mismatch", AT_CALL, "the strides of \\1 change",
     "call contiguous() on it first, and let its changing dimensions be dynamic."},
    {"^tensor (.*) (dtype|rank|requires_grad|dispatch key set) mismatch", AT_CALL,
     "the \\2 of \\1 differs between calls", "pass the same kind of tensor each time, or " LIMIT_FIX},
    {"^GLOBAL_STATE changed: *(.*?) *$", AT_CALL, "it is called under different settings (\\1)",
     "call it under the same grad mode and autocast each time, or " LIMIT_FIX},
    {"\\.training\\b", AT_CALL, "it is called in both train and eval mode",
     "each mode doubles the versions that are needed; " LIMIT_FIX},
    {"^BACKEND_MATCH", AT_CALL, "it is given a new backend each time",
     "call torch.compile once, before the loop, and keep what it returns."},
    {"^Cache line invalidated because (.*) got", AT_CALL, "\\1 is a new object each time",
     NEW_OBJECT_FIX},
    {"^___check_type_id\\((.*), <int>", AT_USE, "\\1 is of a new class each time", NEW_OBJECT_FIX},
    {"^___check_obj_id\\((.*?)(?:\\.__code__)?, <int>", AT_USE, "\\1 is a new object each time",
     NEW_OBJECT_FIX},
    {"^len\\((.*)\\) [=!]= ", AT_USE, "the length of \\1 changes",
     "keep its length fixed, stack its items into one tensor, or use it outside the compiled code."},
    {"^KeyError on (.*)\\[|dict\\.keys\\((.*?)\\)", AT_USE, "the keys of \\1\\2 change",
     "pass only the entries that the function needs, under the same keys each time."},
    {"^(self\\..*) == <int>", AT_USE, "\\1 is a Python int, such as a counter, and it changes",
     "keep it in a tensor, as with register_buffer, and update that in place; or read it outside "
     "the compiled code."},
    {"^(.*) == <(int|float)>", AT_USE, "\\1 is a Python \\2, and it changes",
     "pass it as a tensor, and do not branch on it; or use it outside the compiled code."},
    {"^(.*) == <(?:str|value)>", AT_USE, "the value of \\1 changes",
     "keep what changes out of the compiled code, or pass it in a tensor."},
    {"^.*$", AT_USE, "this guard of Dynamo's keeps failing: \\0",
     "keep what it checks the same in every call. TORCH_LOGS=recompiles shows the values."},
};

/* Dynamo's spelling of a name, and the user's. */
static const char *const spellings[][2] = {
    {"___as_tensor\\((.*)\\)\\.item\\(\\)", "\\1"},
    {"\\.(?:_modules|_parameters|_buffers|__dict__)\\['(\\d+)'\\]", "[\\1]"},
    {"\\.(?:_modules|_parameters|_buffers|__dict__)\\['(\\w+)'\\]", ".\\1"},
    {"\\b[GL]\\['(\\w+)'\\]", "\\1"},
    {"__import_\\w*?(?:_dot_\\w+?)*\\.", ""},
    {"\\[<(?:str|int)>\\]", "[...]"},
    {"\\.__closure__\\[\\d+\\]\\.cell_contents", "'s captured variable"},
};
// clang-format on

/* One check of one function, over all of its compiles. */
struct suspect {
    const struct compile *compile; /* the first that the check caused */
    const struct failed_guard *guard;
    GHashTable *first_steps; /* for each value that it expected: the step that first had it */
    GHashTable *steps;       /* that are known to have brought a new value */
    guint step_of_limit;     /* from 1; 0 if it did not make the function hit the limit */
};

struct function {
    GPtrArray *compiles;
    GHashTable *suspects; /* by check */
    GPtrArray *in_order;  /* the same suspects */
};

static void suspect_free(void *data)
{
    struct suspect *suspect = data;
    g_hash_table_unref(suspect->first_steps);
    g_hash_table_unref(suspect->steps);
    g_free(suspect);
}

/* A compile with no guard is suspected under the empty check. */
static struct suspect *suspect_for(struct function *function, const struct compile *compile,
                                   const struct failed_guard *guard)
{
    const char *check = guard ? guard->check : "";
    struct suspect *suspect = g_hash_table_lookup(function->suspects, check);
    if (suspect)
        return suspect;
    suspect = g_new(struct suspect, 1);
    *suspect = (struct suspect){compile, guard, g_hash_table_new(NULL, NULL),
                                g_hash_table_new(NULL, NULL), 0};
    g_hash_table_insert(function->suspects, (void *)check, suspect);
    g_ptr_array_add(function->in_order, suspect);
    return suspect;
}

static const struct failed_guard *guard_at(const struct compile *compile, guint index)
{
    return &g_array_index(compile->guards, struct failed_guard, index);
}

static void note_expected(struct suspect *suspect, const struct failed_guard *guard)
{
    void *value = GUINT_TO_POINTER(guard->expected), *step;
    if (guard->version &&
        (!g_hash_table_lookup_extended(suspect->first_steps, value, NULL, &step) ||
         guard->version->step < GPOINTER_TO_UINT(step)))
        g_hash_table_insert(suspect->first_steps, value, GUINT_TO_POINTER(guard->version->step));
}

static void note_new_value(void *value, void *step, void *steps)
{
    (void)value;
    if (GPOINTER_TO_UINT(step) >= LEAST_WARM_UP_STEPS)
        g_hash_table_add(steps, step);
}

/* Whether the compile's value is none of several earlier ones, of which one came after warm-up. */
static gboolean has_further_value(const struct suspect *suspect, const struct compile *compile)
{
    const struct failed_guard *first = NULL;
    gboolean values_differ = FALSE, one_is_late = FALSE;
    for (guint i = 0; i < compile->guards->len; i++) {
        const struct failed_guard *guard = guard_at(compile, i);
        if (strcmp(guard->check, suspect->guard->check) != 0)
            continue;
        first = first ? first : guard;
        values_differ |= guard->expected != first->expected;
        void *step = g_hash_table_lookup(suspect->first_steps, GUINT_TO_POINTER(guard->expected));
        one_is_late |= GPOINTER_TO_UINT(step) >= LEAST_WARM_UP_STEPS;
    }
    return values_differ && one_is_late;
}

static const struct failed_guard *commonest_guard(const struct compile *compile)
{
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    const struct failed_guard *commonest = NULL;
    guint most = 0;
    for (guint i = 0; i < compile->guards->len; i++) {
        guint *count = table_get_or_add(counts, guard_at(compile, i)->check, sizeof *count);
        if (++*count > most) {
            most = *count;
            commonest = guard_at(compile, i);
        }
    }
    return commonest;
}

/* A version's value is learnt when a later call does not fit it. Counting new values, and not
 * compiles, leaves out the versions that only combine old ones, such as each block in eval mode. */
static void follow_compile(struct function *function, const struct compile *compile)
{
    for (guint i = 0; i < compile->guards->len; i++)
        note_expected(suspect_for(function, compile, guard_at(compile, i)), guard_at(compile, i));
    struct suspect *suspect = suspect_for(function, compile, commonest_guard(compile));
    if (compile->record.outcome == COMPILE_HIT_LIMIT)
        suspect->step_of_limit = compile->step + 1;
    if (!suspect->guard || has_further_value(suspect, compile))
        note_new_value(NULL, GUINT_TO_POINTER(compile->step), suspect->steps);
}

static int compare_steps(const void *left, const void *right)
{
    return COMPARE(GPOINTER_TO_UINT(left), GPOINTER_TO_UINT(right));
}

/* The step, from 1, by which a run shows that the suspect is a cause. 0 if it is none. */
static guint step_of_proof(const struct suspect *suspect)
{
    g_hash_table_foreach(suspect->first_steps, note_new_value, suspect->steps);
    guint needed = suspect->guard ? LEAST_STEPS_WITH_NEW_VALUES : LEAST_STEPS_COMPILED_AFRESH;
    if (g_hash_table_size(suspect->steps) < needed)
        return suspect->step_of_limit;
    g_autoptr(GList) steps = g_list_sort(g_hash_table_get_keys(suspect->steps), compare_steps);
    return GPOINTER_TO_UINT(g_list_nth_data(steps, needed - 1)) + 1;
}

/* Whether new values have stopped coming, as with a few fixed shapes: for a quarter of the run, and
 * for much longer than they ever paused. Call it after step_of_proof. */
static gboolean has_settled(const struct suspect *suspect, guint steps)
{
    g_autoptr(GList) with_new = g_list_sort(g_hash_table_get_keys(suspect->steps), compare_steps);
    guint last = with_new ? GPOINTER_TO_UINT(with_new->data) : 0, longest_pause = 1;
    for (const GList *item = with_new; item; item = item->next) {
        longest_pause = MAX(longest_pause, GPOINTER_TO_UINT(item->data) - last);
        last = GPOINTER_TO_UINT(item->data);
    }
    return !suspect->step_of_limit && steady_has_stopped(last, longest_pause, steps);
}

/* Interned. */
static const char *readable(const char *check)
{
    g_autofree char *text = text_valid(check);
    for (guint i = 0; i < G_N_ELEMENTS(spellings); i++) {
        g_autoptr(GRegex) regex = g_regex_new(spellings[i][0], 0, 0, NULL);
        char *replaced = g_regex_replace(regex, text, -1, 0, spellings[i][1], 0, NULL);
        if (replaced) {
            g_free(text);
            text = replaced;
        }
    }
    return g_intern_string(text);
}

/* Sets `words` to an interned string. */
static const struct cause *cause_of(const char *check, const char **words)
{
    const struct cause *last = &causes[G_N_ELEMENTS(causes) - 1];
    for (const struct cause *cause = causes; cause <= last; cause++) {
        g_autoptr(GRegex) regex = g_regex_new(cause->pattern, G_REGEX_DOTALL, 0, NULL);
        g_autoptr(GMatchInfo) match = NULL;
        if (!g_regex_match(regex, check, 0, &match))
            continue;
        g_autofree char *expanded = g_match_info_expand_references(match, cause->words, NULL);
        *words = g_intern_string(expanded);
        return cause;
    }
    *words = check;
    return last;
}

static const struct origin *origin_of(Classifier *classifier, const struct suspect *suspect,
                                      const struct cause *cause)
{
    const struct stack *stack = NULL;
    if (cause->place == AT_OPTIMIZER)
        stack = suspect->compile->optimizer;
    else if (cause->place == AT_USE && suspect->guard)
        stack = suspect->guard->use;
    while (stack && frame_is_in_pytorch(stack->frame, ""))
        stack = stack->caller;
    return compiled_origin(classifier, stack ? stack : suspect->compile->entry);
}

static void add_figures(struct finding *finding, const struct rank *rank,
                        const struct function *function)
{
    g_auto(Series) steps = {0};
    for (guint i = 0; i < function->compiles->len; i++) {
        const struct compile *compile = function->compiles->pdata[i];
        if (compile->record.outcome == COMPILE_HIT_LIMIT)
            finding->compiled.hit_limit = TRUE;
        else if (finding->compiled.compiles++ > 0)
            series_add(&steps, compile->step, 1);
    }
    finding->total = MAX(finding->compiled.compiles, 2) - 1;
    finding->steps_fired = series_length(&steps);
    finding->per_step = (double)finding->total / MAX(rank->timeline->steps->len, 1);
}

/* Too many versions within one step may be a fixed set, such as one for each layer. */
static const char *fix_for(const struct finding *finding, const struct cause *cause)
{
    if (finding->steps_fired > 1 || strstr(cause->fix, "recompile_limit"))
        return cause->fix;
    return text_intern("%s Or, " LIMIT_FIX, cause->fix);
}

/* A finding, with what tells its cause from another. */
struct candidate {
    struct finding finding;
    const struct cause *cause;
    const struct stack *entry;
    const struct frame *function;
    const char *words;
    guint other_functions;
};

static struct candidate candidate_for(const struct rank *rank, const struct function *function,
                                      const struct suspect *suspect)
{
    const char *check = readable(suspect->guard ? suspect->guard->check : "");
    struct candidate candidate = {.entry = suspect->compile->entry,
                                  .function = suspect->compile->function};
    candidate.cause = cause_of(check, &candidate.words);
    candidate.finding =
        finding_new(&recompile, origin_of(rank->classifier, suspect, candidate.cause));
    struct finding *finding = &candidate.finding;
    finding->variant = (int)(candidate.cause - causes);
    finding->compiled.function = compiled_function_name(suspect->compile->function);
    finding->compiled.reason = check;
    add_figures(finding, rank, function);
    finding->first_step = step_of_proof(suspect);
    finding->is_urgent =
        finding->compiled.hit_limit; /* the eager code may have findings of its own */
    finding->fix = fix_for(finding, candidate.cause);
    /* What follows the last step is not the training loop. */
    if (finding->first_step > rank->timeline->steps->len)
        finding->severity = SEVERITY_NOTE;
    if (has_settled(suspect, rank->timeline->steps->len)) {
        finding->severity = SEVERITY_NOTE;
        finding->is_harmless = TRUE;
        finding->fix = text_intern("none is needed if the values are a fixed set, since no new one "
                                   "came late in this run. Otherwise, %s",
                                   finding->fix);
    }
    return candidate;
}

/* A shape that changes does so in every piece of a compiled call, under other names. */
static gboolean have_one_cause(const struct candidate *a, const struct candidate *b)
{
    if (strcmp(a->cause->fix, b->cause->fix) != 0)
        return FALSE;
    return a->finding.origin->location == b->finding.origin->location ||
           (a->entry == b->entry && a->words == b->words);
}

static void add_candidate(GArray *candidates, struct candidate candidate)
{
    for (guint i = 0; i < candidates->len; i++) {
        struct candidate *kept = &g_array_index(candidates, struct candidate, i);
        if (!have_one_cause(kept, &candidate))
            continue;
        guint others = kept->other_functions +
                       (kept->finding.compiled.function != candidate.finding.compiled.function);
        if (candidate.finding.severity != kept->finding.severity
                ? candidate.finding.severity > kept->finding.severity
                : candidate.finding.total > kept->finding.total)
            *kept = candidate;
        kept->other_functions = others;
        return;
    }
    g_array_append_val(candidates, candidate);
}

static void judge_function(const struct rank *rank, GPtrArray *compiles, GArray *candidates)
{
    g_autoptr(GHashTable) suspects = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) in_order = g_ptr_array_new_with_free_func(suspect_free);
    struct function function = {compiles, suspects, in_order};
    for (guint i = 1; i < compiles->len; i++)
        follow_compile(&function, compiles->pdata[i]);
    for (guint i = 0; i < in_order->len && candidates->len < MAX_COMPILE_FINDINGS; i++)
        if (step_of_proof(in_order->pdata[i]) > 0)
            add_candidate(candidates, candidate_for(rank, &function, in_order->pdata[i]));
}

/* Dynamo moves an optimizer's step counts to the GPU, so the eager code that takes over at the
 * limit reads each one back. That has the same cause and fix. Returns those waits per step. */
static double take_optimizers_waits(const struct candidate *candidate, GArray *findings)
{
    double waits = 0;
    if (!candidate->finding.compiled.hit_limit ||
        !frame_is_in_pytorch(candidate->function, "optim/"))
        return 0;
    for (guint i = 0; i < findings->len; i++) {
        struct finding *wait = &g_array_index(findings, struct finding, i);
        if (finding_is_wait(wait) && frame_is_in_pytorch(wait->origin->location, "optim/") &&
            stack_is_in_function(wait->origin->stack, candidate->function)) {
            waits += wait->count.usual;
            wait->severity = SEVERITY_NOTE;
            wait->is_unlisted = TRUE;
        }
    }
    return waits;
}

static const char *message_of(const struct candidate *candidate, double waits)
{
    const struct compiled_work *compiled = &candidate->finding.compiled;
    guint others = candidate->other_functions;
    return text_intern(
        "torch.compile compiles %s again and again, because %s.%s%s%s", compiled->function,
        candidate->words,
        compiled->hit_limit ? " It hit Dynamo's limit, and runs eagerly where no version fits."
                            : "",
        waits > 0 ? text_intern(" There it waits for the GPU %.0f times a step.", waits) : "",
        others ? text_intern(" The same goes for %u more function%s.", others, text_plural(others))
               : "");
}

/* An array for each function, of its compiles that gave code or hit the limit. */
static GPtrArray *group_by_function(const Timeline *timeline)
{
    GPtrArray *functions = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) index = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < timeline->compiles.all->len; i++) {
        struct compile *compile = timeline->compiles.all->pdata[i];
        if (compile->record.outcome != COMPILE_DONE && compile->record.outcome != COMPILE_HIT_LIMIT)
            continue;
        GPtrArray *compiles = g_hash_table_lookup(index, compile->function);
        if (!compiles) {
            g_ptr_array_add(functions, compiles = g_ptr_array_new());
            g_hash_table_insert(index, (void *)compile->function, compiles);
        }
        g_ptr_array_add(compiles, compile);
    }
    return functions;
}

static void examine(const struct rank *rank, GArray *findings)
{
    g_autoptr(GPtrArray) functions = group_by_function(rank->timeline);
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));
    for (guint i = 0; i < functions->len; i++)
        judge_function(rank, functions->pdata[i], candidates);
    for (guint i = 0; i < candidates->len; i++) {
        struct candidate *candidate = &g_array_index(candidates, struct candidate, i);
        candidate->finding.message =
            message_of(candidate, take_optimizers_waits(candidate, findings));
        g_array_append_val(findings, candidate->finding);
    }
}

// clang-format off
static const char change[] =
    " scale = torch.compile(lambda x: x * model.count, backend=\"eager\")\n"
    "-model.count = 0\n"
    "+model.count = torch.zeros((), device=\"cuda\")\n"
    " for x in batches:\n"
    "     model.count += 1\n"
    "     step(scale(x))\n";

static const char details[] =
    "It fires when one of Dynamo's guards meets a new value in two or more steps after the\n"
    "first two, or when a function hits `recompile_limit` and falls back to eager. So the\n"
    "recompile that makes a dimension dynamic is not reported. Nor are the versions for\n"
    "evaluation, for a last small batch, or for a few blocks that differ. It is a note, and\n"
    "does not gate, if new values stop coming, as with a few fixed shapes.\n"
    "\n"
    "A changing Python value is placed at the line that reads it, and a changing shape at the\n"
    "compiled call. A learning rate is placed where the optimizer was made, if that is the\n"
    "process's first optimizer, and otherwise at the compiled call. Guards are recorded\n"
    "without their values; `TORCH_LOGS=recompiles` shows those.\n";
// clang-format on

const struct rule recompile = {
    .name = "recompile",
    .title = "Repeated compiling",
    .severity = SEVERITY_WARNING,
    .message =
        "torch.compile compiles a function again and again, or gives up and runs it eagerly.",
    .fix = "Keep Python values that change in tensors, and let changing dimensions be dynamic.",
    .example = {change, "warning  recompile  UNKNOWN  compiled 8 times, then eager"},
    .details = details,
    .needs = HAS_COMPILES,
    .examine = examine,
    .count_varies = TRUE,
};
