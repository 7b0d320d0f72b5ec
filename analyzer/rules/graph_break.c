/* A line that Dynamo cannot trace, in compiled code that runs in steady steps. */
#include <string.h>

#include "base/text.h"
#include "rules/rules.h"
#include "tables/compiled_code.h"

#define MOVE_IT "move it out of the compiled code"

enum {
    FEW_PIECES = 4 /* in one forward pass */
};

/* A row applies if the break's kind holds one of `kinds`, or its callee is one of `callees`. */
struct reason {
    const char *kinds[6];
    const char *callees[4];
    const char *words; /* NULL if the break is by design */
    const char *fix;
};

// clang-format off
static const struct reason backward_pass = {
    {"Tensor.backward", "autograd.grad"}, {0}, "it runs a backward pass",
    "keep the loop outside the compiled code, and compile the model or the loop's body."};

static const struct reason reasons[] = {
    {{"compiler.disable", "_dynamo.graph_break", "DDPOptimizer"}, {0}, NULL, NULL},
    {{"logging.Logger"}, {"print", "warn"}, "it logs or prints",
     MOVE_IT ", or put it under `if not torch.compiler.is_compiling():`."},
    {{"Data-dependent branching", "generic_jump", "Data-dependent assert"}, {0},
     "it branches on a tensor's value",
     "use torch.where or torch.cond, or torch._assert_async for a check; or " MOVE_IT "."},
    {{"Tensor.item", "Tensor.tolist", "Data dependent operator", "Tensor.numpy"}, {0},
     "it reads a tensor's value into Python",
     "keep the value in a tensor, and read it outside the compiled code. If its operations need "
     "the number, set torch._dynamo.config.capture_scalar_outputs = True."},
    {{"Dynamic shape operator"}, {0}, "the shape of its result depends on a tensor's values",
     "keep the shape fixed, as with a mask and torch.where, or set "
     "torch._dynamo.config.capture_dynamic_output_shape_ops = True."},
    {{"time function"}, {"time", "perf_counter", "monotonic"}, "it reads the clock", MOVE_IT "."},
};

/* PyTorch keeps these out of graphs on purpose, and nothing that the user does would change it. */
static const char *const eager_parts[] = {
    "optim/", "amp/grad_scaler.py", "autograd/", "nn/parallel/", "distributed/fsdp/",
    "distributed/_composable", "distributed/algorithms/", "distributed/optim/",
    "distributed/utils.py", "_compile.py",
};
// clang-format on

/* All records of one line. A break in a callee is met again in each function above it. */
struct site {
    const struct graph_break *shown; /* the record whose function runs most */
    const struct origin *origin;
    GPtrArray *records;
    gboolean is_regular;
    gboolean leaves_eager_code;
    double per_step;
    guint64 total;
    guint steps_fired, first_step;
    guint others; /* the lines of its library that it stands for */
};

struct evidence_of_runs {
    const struct steady *steady;
    struct steady examined;
    GHashTable *runs, *pieces, *eager_functions;
};

static gboolean applies(const struct reason *reason, const struct graph_break *record)
{
    for (const char *const *kind = reason->kinds; *kind; kind++)
        if (strstr(record->kind, *kind))
            return TRUE;
    return g_strv_contains(reason->callees, record->callee);
}

static const struct reason *reason_of(const struct graph_break *record)
{
    for (const struct reason *row = reasons; row < reasons + G_N_ELEMENTS(reasons); row++)
        if (applies(row, record))
            return row;
    return applies(&backward_pass, record) ? &backward_pass : NULL;
}

/* `home` is a file or a module. */
static gboolean is_eager_home(const char *home)
{
    g_autofree char *path = strchr(home, '/') ? g_strdup(home) : g_strdup_printf("/%s/", home);
    if (!strchr(home, '/'))
        g_strdelimit(path, ".", '/');
    const struct frame frame = {.path = path, .is_installed = TRUE};
    for (guint i = 0; i < G_N_ELEMENTS(eager_parts); i++)
        if (frame_is_in_pytorch(&frame, eager_parts[i]))
            return TRUE;
    return FALSE;
}

static gboolean is_by_design(const struct graph_break *record)
{
    const struct reason *reason = reason_of(record);
    /* In a loop, that break leaves the whole function eager, which its author cannot have meant. */
    if (reason == &backward_pass)
        return record->compile->record.outcome != COMPILE_GAVE_UP ||
               record->compile->function->is_installed;
    if ((reason && !reason->words) || is_eager_home(record->home))
        return TRUE;
    for (const struct stack *at = record->stack; at; at = at->caller) {
        if (at->frame->kind == FRAME_PYTHON && !frame_is_in_pytorch(at->frame, ""))
            break;
        if (at->frame->kind == FRAME_PYTHON && is_eager_home(at->frame->path))
            return TRUE;
    }
    return FALSE;
}

/* Dynamo's frames and the running job's name one function differently. */
static guint hash_line(const void *frame)
{
    return g_direct_hash(((const struct frame *)frame)->path) + ((const struct frame *)frame)->line;
}

static gboolean same_line(const void *left, const void *right)
{
    const struct frame *a = left, *b = right;
    return a->path == b->path && a->line == b->line;
}

static void site_free(void *site)
{
    g_ptr_array_unref(((struct site *)site)->records);
    g_free(site);
}

static GPtrArray *collect_sites(const struct rank *rank, GHashTable *by_line)
{
    const GArray *breaks = rank->timeline->compiles.breaks;
    GPtrArray *sites = g_ptr_array_new_with_free_func(site_free);
    for (guint i = 0; i < breaks->len; i++) {
        struct graph_break *record = &g_array_index(breaks, struct graph_break, i);
        const struct frame *line = classifier_origin(rank->classifier, record->stack)->location;
        struct site *site = g_hash_table_lookup(by_line, line);
        if (!site) {
            g_ptr_array_add(sites, site = g_new0(struct site, 1));
            site->records = g_ptr_array_new();
            g_hash_table_insert(by_line, (void *)line, site);
        }
        if (!is_by_design(record))
            g_ptr_array_add(site->records, record);
    }
    return sites;
}

static int compare_functions(const void *left, const void *right)
{
    const struct compile *a = (*(const struct graph_break *const *)left)->compile;
    const struct compile *b = (*(const struct graph_break *const *)right)->compile;
    return (a->record.id.function > b->record.id.function) -
           (a->record.id.function < b->record.id.function);
}

/* Takes the record's figures for the site, unless an earlier function passes the line more often.
 */
static void consider(struct site *site, const struct graph_break *record,
                     const struct steady *steady, const Series *runs)
{
    double per_step = steady_per_step(steady, runs);
    site->leaves_eager_code |=
        per_step > 0 && (record->went_back || record->compile->record.outcome == COMPILE_GAVE_UP);
    if (per_step == 0 || per_step < site->per_step)
        return;
    site->shown = record;
    site->per_step = per_step;
    site->is_regular = steady_is_regular(steady, runs);
    site->total = site->steps_fired = site->first_step = 0;
    for (guint i = 0; i < series_length(runs); i++) {
        struct point point = series_point(runs, i);
        if (!steady_covers(steady, point.step))
            continue;
        site->total += point.value;
        if (site->steps_fired++ == 0)
            site->first_step = point.step + 1;
    }
}

static double runs_per_step(const struct evidence_of_runs *evidence, const struct compile *compile)
{
    const Series *runs = g_hash_table_lookup(evidence->runs, compile);
    return runs ? steady_per_step(evidence->steady, runs) : 0;
}

/* The records from `first` on that are of one function: its versions' runs add up. Returns the
 * index after them. */
static guint count_function(struct site *site, guint first, const struct evidence_of_runs *evidence)
{
    void **records = site->records->pdata;
    const struct graph_break *busiest = records[first];
    const struct compile *counted = NULL;
    g_auto(Series) runs = {0};
    guint end = first;
    for (; end < site->records->len && compare_functions(&records[first], &records[end]) == 0;
         end++) {
        const struct graph_break *record = records[end];
        const struct compile *compile = record->compile;
        const Series *own_runs = g_hash_table_lookup(evidence->runs, compile);
        if (compile->record.outcome == COMPILE_GAVE_UP)
            consider(site, record, &evidence->examined,
                     g_hash_table_lookup(evidence->eager_functions, compile->function));
        else if (compile != counted && own_runs)
            series_add_all(&runs, own_runs);
        counted = compile;
        if (runs_per_step(evidence, compile) > runs_per_step(evidence, busiest->compile))
            busiest = record;
    }
    consider(site, busiest, evidence->steady, &runs);
    return end;
}

static void count_site(struct site *site, const struct rank *rank,
                       const struct evidence_of_runs *evidence)
{
    g_ptr_array_sort(site->records, compare_functions);
    for (guint i = 0; i < site->records->len;)
        i = count_function(site, i, evidence);
    if (site->shown)
        site->origin = compiled_origin(rank->classifier, site->shown->stack);
}

/* Where Dynamo went back, the break may be in a callee. That is compiled next, and gives the exact
 * line. */
static void prefer_exact_line(struct site *site, const GPtrArray *sites)
{
    for (guint i = 0; site->shown && site->shown->went_back && i < sites->len; i++) {
        struct site *exact = sites->pdata[i];
        if (exact->shown && !exact->shown->went_back &&
            reason_of(exact->shown) == reason_of(site->shown) &&
            stack_is_in_function(exact->shown->stack, site->shown->compile->function)) {
            exact->leaves_eager_code = TRUE;
            site->shown = NULL;
        }
    }
}

static gboolean in_same_package(const struct frame *a, const struct frame *b)
{
    return strncmp(a->file, b->file, strcspn(a->file, "/") + 1) == 0;
}

static gboolean is_worse(const struct site *a, const struct site *b)
{
    return a->leaves_eager_code != b->leaves_eager_code ? a->leaves_eager_code
                                                        : a->per_step > b->per_step;
}

/* One call of a library is one cause, however many of its lines break. If the user's line breaks
 * too, Dynamo went on into the callee only because of that. */
static gboolean fold_into_another(struct site *site, GPtrArray *kept, GHashTable *by_line)
{
    const struct origin *origin = site->origin;
    if (!origin->location->is_installed || !origin->user)
        return FALSE;
    const struct site *callers = g_hash_table_lookup(by_line, origin->user);
    if (callers && callers->shown && !callers->shown->went_back)
        return TRUE;
    for (guint i = 0; i < kept->len; i++) {
        struct site *other = kept->pdata[i];
        if (other->origin->location->is_installed && other->origin->user &&
            same_line(other->origin->user, origin->user) &&
            in_same_package(other->origin->location, origin->location) &&
            other->is_regular == site->is_regular) {
            site->others = other->others + 1;
            if (is_worse(site, other))
                kept->pdata[i] = site;
            else
                other->others++;
            return TRUE;
        }
    }
    return FALSE;
}

static const char *words_for(const struct graph_break *record)
{
    const struct reason *reason = reason_of(record);
    if (reason)
        return reason->words;
    if (record->callee[0])
        return text_intern("it calls %s, which Dynamo does not trace", record->callee);
    return record->kind[0] ? text_intern("Dynamo reports \"%s\"", record->kind)
                           : "Dynamo does not support it";
}

static const char *effect_of(const struct site *site, const struct finding *finding)
{
    guint64 pieces = finding->compiled.pieces;
    const char *count = pieces == 0 ? "Nothing in the call runs compiled."
                                    : text_intern("The compiled call runs as %" G_GUINT64_FORMAT
                                                  " piece%s in a step.",
                                                  pieces, text_plural(pieces));
    if (!site->leaves_eager_code)
        return count;
    return text_intern("Dynamo cannot resume after it, as in a loop or a try block, so the code "
                       "around it runs eagerly. %s",
                       count);
}

static const char *fix_for(const struct site *site)
{
    const struct reason *reason = reason_of(site->shown);
    if (site->origin->location->is_installed)
        return "see whether an option or a newer release of the library avoids this line. If not, "
               "compile the parts around it, or mark its caller with torch.compiler.disable.";
    return reason ? reason->fix
                  : MOVE_IT ", or write it with tensor operations. TORCH_LOGS=graph_breaks gives "
                            "Dynamo's own hints. If it must stay, put it in a function marked "
                            "torch.compiler.disable.";
}

/* The median of the steps that have any. */
static guint64 usual_pieces(const struct steady *steady, const Series *pieces)
{
    struct sample counts = {0};
    for (guint i = 0; pieces && i < series_length(pieces); i++)
        if (steady_covers(steady, series_point(pieces, i).step))
            sample_add(&counts, series_point(pieces, i).value, 1);
    guint64 usual = sample_median(&counts);
    sample_clear(&counts);
    return usual;
}

/* A library that breaks once in a pass costs little, and its user can seldom change that. */
static gboolean is_minor(const struct site *site, guint64 pieces, const Timeline *timeline)
{
    double passes = MAX((double)timeline->passes->len / MAX(timeline->steps->len, 1), 1);
    if (!site->origin->location->is_installed)
        return pieces == 1 && !site->leaves_eager_code;
    return site->per_step < 2 * passes && pieces > 0 && (double)pieces <= FEW_PIECES * passes;
}

static struct finding finding_for(const struct site *site, const struct evidence_of_runs *evidence)
{
    const struct graph_break *record = site->shown;
    const Series *pieces = g_hash_table_lookup(evidence->pieces, record->compile->entry);
    struct finding finding = finding_new(&graph_break, site->origin);
    finding.compiled = (struct compiled_work){compiled_function_name(record->compile->function),
                                              text_intern("%s", record->kind),
                                              .pieces = usual_pieces(evidence->steady, pieces)};
    finding.per_step = site->per_step;
    finding.total = site->total;
    finding.first_step = site->first_step;
    finding.steps_fired = site->steps_fired;
    /* It was only looked for in examined steps. */
    if (record->compile->record.outcome == COMPILE_GAVE_UP && evidence->examined.count > 0)
        finding.total = finding.steps_fired =
            (guint)((guint64)site->steps_fired * evidence->steady->count /
                    evidence->examined.count);
    if (!site->is_regular || is_minor(site, finding.compiled.pieces, evidence->steady->timeline))
        finding.severity = SEVERITY_NOTE;
    finding.is_harmless = !site->is_regular; /* whether a run has it depends on its length */
    finding.fix = fix_for(site);
    finding.message = text_intern(
        "torch.compile cannot trace %s: %s.%s %s",
        record->went_back ? "a line from here on in this function" : "this line", words_for(record),
        site->others ? text_intern(" Nor can it trace %u more line%s of this library.",
                                   site->others, text_plural(site->others))
                     : "",
        effect_of(site, &finding));
    return finding;
}

static void examine(const struct rank *rank, GArray *findings)
{
    const Timeline *timeline = rank->timeline;
    if (timeline->compiles.breaks->len == 0)
        return;
    g_autoptr(GHashTable) runs = compiled_runs_by_version(timeline);
    g_autoptr(GHashTable) pieces = compiled_pieces_by_entry(timeline);
    g_autoptr(GHashTable) eager_functions = compiled_eager_functions(timeline);
    struct evidence_of_runs evidence = {&rank->steady, steady_examined(&rank->steady), runs, pieces,
                                        eager_functions};
    g_autoptr(GHashTable) by_line = g_hash_table_new(hash_line, same_line);
    g_autoptr(GPtrArray) sites = collect_sites(rank, by_line);
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    for (guint i = 0; i < sites->len; i++)
        count_site(sites->pdata[i], rank, &evidence);
    for (guint i = 0; i < MIN(sites->len, MAX_COMPILE_FINDINGS); i++)
        prefer_exact_line(sites->pdata[i], sites);
    for (guint i = 0; i < sites->len && kept->len < MAX_COMPILE_FINDINGS; i++) {
        struct site *site = sites->pdata[i];
        if (site->shown && !fold_into_another(site, kept, by_line))
            g_ptr_array_add(kept, site);
    }
    for (guint i = 0; i < kept->len; i++)
        g_array_append_vals(findings, (struct finding[]){finding_for(kept->pdata[i], &evidence)},
                            1);
    steady_clear(&evidence.examined);
}

// clang-format off
static const char change[] =
    " @torch.compile(backend=\"eager\")\n"
    " def normalise(x):\n"
    "     x = x - x.mean()\n"
    "-    print(\"centred\")\n"
    "     return x / (x.std() + 1)\n"
    " for x in batches:\n"
    "     step(normalise(x))\n";

static const char details[] =
    "Each break ends one graph and begins another, so kernels are not fused across it, and\n"
    "Python runs between them. The pieces are counted as they run: they are the graphs with at\n"
    "least one operation that the same compiled call runs in the usual step. After a break in\n"
    "a loop, the whole function runs eagerly. Its calls cannot be counted then, so it is shown\n"
    "as once in each step that has it on a stack.\n"
    "\n"
    "Breaks by design are not reported: those of DDP, FSDP, optimizers, `GradScaler` and\n"
    "`backward()` outside a loop, and those that you ask for with `torch.compiler.disable` or\n"
    "`torch._dynamo.graph_break()`. Nor is a break in code that runs only in warm-up. It is a\n"
    "note if it is in under half of the steps, or leaves the graph in one piece. Breaks in a\n"
    "library are one finding for each of your lines that calls it, and a note if they come once\n"
    "in a forward pass and split it into 4 pieces at most.\n";
// clang-format on

const struct rule graph_break = {
    .name = "graph-break",
    .title = "Graph break",
    .severity = SEVERITY_WARNING,
    .message = "torch.compile cannot trace a line, so the compiled code is split there.",
    .fix = "Move the line out of the compiled code, or write it with tensor operations.",
    .example = {change, "warning  graph-break  UNKNOWN  1 per step"},
    .details = details,
    .needs = HAS_COMPILES,
    .examine = examine,
    .count_varies = TRUE,
};
