#include "import/memory/stacks.h"

#include <string.h>

#include "symbols/pytorch_names.h"

/* A snapshot does not say which language a frame is in. */
enum language {
    LANGUAGE_PYTHON,
    LANGUAGE_CPP,
    /* Among native frames, this is a C function of the interpreter or of libc. Otherwise it is a
     * Python script whose name has no suffix. */
    LANGUAGE_UNCLEAR,
};

struct frame_facts {
    guint32 number;   /* 0 for one that is left out */
    guint32 function; /* a hash of its file and name, and never 0 */
    guint8 language;
    guint8 is_worker, calls_backward, is_called_by_autograd;
};

struct snapshot_stacks {
    const Pickle *pickle;
    TraceWriter *writer;
    GHashTable *frames; /* by value: struct frame_facts */
    GHashTable *lists;  /* by value: struct snapshot_stack */
    GArray *chosen;     /* struct frame_facts, of the list that is being read */
    guint32 frame_count;
    gsize name_bytes;
};

SnapshotStacks *snapshot_stacks_new(const Pickle *pickle, TraceWriter *writer)
{
    SnapshotStacks *stacks = g_new(SnapshotStacks, 1);
    *stacks = (SnapshotStacks){pickle, writer, g_hash_table_new_full(NULL, NULL, NULL, g_free),
                               g_hash_table_new_full(NULL, NULL, NULL, g_free),
                               .chosen = g_array_new(FALSE, FALSE, sizeof(struct frame_facts))};
    return stacks;
}

void snapshot_stacks_free(SnapshotStacks *stacks)
{
    g_hash_table_unref(stacks->frames);
    g_hash_table_unref(stacks->lists);
    g_array_unref(stacks->chosen);
    g_free(stacks);
}

gboolean snapshot_stacks_overflowed(const SnapshotStacks *stacks)
{
    return stacks->name_bytes > (gsize)SNAPSHOT_MOST_NAME_MEGABYTES << 20;
}

static enum language language_of(const char *file, const char *function)
{
    if (g_str_has_suffix(file, ".py") || strcmp(function, "<module>") == 0 ||
        (file[0] == '<' && strcmp(file, "<artificial>") != 0))
        return LANGUAGE_PYTHON;
    return strstr(function, "::") || strchr(function, '(') || g_str_has_prefix(function, "nccl")
               ? LANGUAGE_CPP
               : LANGUAGE_UNCLEAR;
}

/* The frames that capture the stack, and the null device's, which a run on a GPU would not have. */
static gboolean is_left_out(const char *file, const char *function)
{
    return g_str_has_prefix(function, "torch::unwind::") ||
           g_str_has_prefix(function, "torch::CapturedTraceback::") ||
           strstr(function, "::gather_with_cpp") || strstr(function, "CachingAllocator::") ||
           strstr(function, "stalltrace::") || strstr(file, "libstalltrace") ||
           strstr(file, "/stalltrace_values/");
}

/* Names in a recording have no parameters. */
static void cut_parameters(char *function)
{
    char *end = strrchr(function, ')');
    guint depth = 0;
    if (!end || strstr(end, "::"))
        return;
    for (char *at = end; at > function; at--) {
        if (*at == ')')
            depth++;
        if (*at == '(' && --depth == 0) {
            *at = '\0';
            return;
        }
    }
}

/* With no debug information, the file is the library, and the line is an offset in it. */
static guint32 write_native_frame(TraceWriter *writer, const char *file, char *function,
                                  guint32 line)
{
    const char *slash = strrchr(file, '/'), *name = slash ? slash + 1 : file;
    gboolean is_library = g_str_has_suffix(name, ".so") || strstr(name, ".so.");
    cut_parameters(function);
    if (strcmp(file, "??") == 0)
        return trace_writer_native_frame(writer, "", function, 0);
    return trace_writer_native_frame(writer, is_library ? name : file, function,
                                     is_library ? 0 : line);
}

static char *copy_text(const Pickle *pickle, pickle_value frame, const char *key)
{
    const char *text = pickle_get_text(pickle, frame, key);
    return g_strndup(text, strnlen(text, TRACE_MAX_STRING - 1));
}

static gboolean is_in(const char *file, const char *function, const char *suffix, const char *name)
{
    return g_str_has_suffix(file, suffix) && strcmp(function, name) == 0;
}

static struct frame_facts read_frame(SnapshotStacks *stacks, pickle_value frame,
                                     gboolean is_among_native)
{
    const Pickle *pickle = stacks->pickle;
    g_autofree char *file = copy_text(pickle, frame, "filename");
    g_autofree char *function = copy_text(pickle, frame, "name");
    gint64 line = pickle_get_integer(pickle, frame, "line", 0);
    if (line < 0 || line > G_MAXINT32)
        line = 0;
    struct frame_facts facts = {
        .function = (g_str_hash(file) * 31 + g_str_hash(function)) | 1,
        .language = (guint8)language_of(file, function),
        .is_worker = (guint8)g_str_has_prefix(function, AUTOGRAD_WORKER),
        .calls_backward = is_in(file, function, "torch/autograd/__init__.py", "backward") ||
                          is_in(file, function, "torch/autograd/__init__.py", "grad"),
        .is_called_by_autograd = g_str_has_suffix(file, "torch/autograd/function.py") ||
                                 is_in(file, function, "torch/utils/checkpoint.py", "unpack_hook")};
    if (!function[0] || is_left_out(file, function) || snapshot_stacks_overflowed(stacks) ||
        (is_among_native && facts.language == LANGUAGE_UNCLEAR))
        return facts;
    facts.number = facts.language == LANGUAGE_CPP
                       ? write_native_frame(stacks->writer, file, function, (guint32)line)
                       : trace_writer_python_frame(stacks->writer, file, function, (guint32)line);
    if (facts.number > stacks->frame_count)
        stacks->name_bytes += strlen(file) + strlen(function);
    stacks->frame_count = MAX(stacks->frame_count, facts.number);
    return facts;
}

static struct frame_facts facts_of(SnapshotStacks *stacks, pickle_value frame,
                                   gboolean is_among_native)
{
    struct frame_facts *known = g_hash_table_lookup(stacks->frames, GUINT_TO_POINTER(frame));
    if (!known) {
        known = g_new(struct frame_facts, 1);
        *known = read_frame(stacks, frame, is_among_native);
        g_hash_table_insert(stacks->frames, GUINT_TO_POINTER(frame), known);
    }
    return *known;
}

static struct frame_facts *chosen_at(const SnapshotStacks *stacks, guint index)
{
    return &g_array_index(stacks->chosen, struct frame_facts, index);
}

/* Fills `chosen`, innermost first as the list is. Returns whether the list has native frames. */
static gboolean choose_frames(SnapshotStacks *stacks, pickle_value list)
{
    gboolean has_native = FALSE;
    g_array_set_size(stacks->chosen, 0);
    for (guint32 i = 0; i < pickle_length(stacks->pickle, list); i++) {
        struct frame_facts facts =
            facts_of(stacks, pickle_item(stacks->pickle, list, i), has_native);
        has_native |= facts.language == LANGUAGE_CPP;
        if (facts.number && stacks->chosen->len < TRACE_MAX_DEPTH - 1)
            g_array_append_val(stacks->chosen, facts);
    }
    return has_native;
}

/* PyTorch merges the two stacks by putting one Python frame at each native call of the interpreter,
 * and any Python frames that are left over at the outer end. Since Python 3.11 one such call runs
 * many Python frames, so on autograd's threads the leftovers seem to have started the thread. This
 * moves them next to the other Python frames. */
static void move_leftover_python_frames(SnapshotStacks *stacks)
{
    guint end = stacks->chosen->len, leftover = end;
    while (leftover > 0 && chosen_at(stacks, leftover - 1)->language == LANGUAGE_PYTHON)
        leftover--;
    guint place = leftover;
    while (place > 0 && chosen_at(stacks, place - 1)->language != LANGUAGE_PYTHON)
        place--;
    if (place == 0 || leftover == end)
        return;
    g_autofree struct frame_facts *moved =
        g_memdup2(chosen_at(stacks, leftover), (end - leftover) * sizeof *moved);
    g_array_set_size(stacks->chosen, leftover);
    g_array_insert_vals(stacks->chosen, place, moved, end - leftover);
}

struct snapshot_stack snapshot_stack_of_autograd(SnapshotStacks *stacks)
{
    guint32 worker = trace_writer_native_frame(stacks->writer, "", AUTOGRAD_WORKER, 0);
    return (struct snapshot_stack){trace_writer_push(stacks->writer, 0, worker),
                                   .is_autograd_thread = TRUE};
}

guint32 snapshot_stack_of_unknown_caller(SnapshotStacks *stacks)
{
    return trace_writer_push(
        stacks->writer, 0, trace_writer_python_frame(stacks->writer, "<autograd>", "backward", 0));
}

static struct snapshot_stack read_list(SnapshotStacks *stacks, pickle_value list)
{
    struct snapshot_stack stack = {.has_native_frames = choose_frames(stacks, list)};
    guint count = stacks->chosen->len;
    if (stack.has_native_frames)
        move_leftover_python_frames(stacks);
    else if (count > 0 && chosen_at(stacks, count - 1)->is_called_by_autograd)
        stack = snapshot_stack_of_autograd(stacks);
    for (guint i = count; i-- > 0;) {
        const struct frame_facts *facts = chosen_at(stacks, i);
        stack.number = trace_writer_push(stacks->writer, stack.number, facts->number);
        stack.is_autograd_thread |= facts->is_worker && !stack.root;
        if (!stack.root && facts->language != LANGUAGE_CPP)
            stack.root = facts->function;
        if (!stack.backward_caller && facts->calls_backward)
            stack.backward_caller = stack.number;
    }
    return stack;
}

struct snapshot_stack snapshot_stack_of(SnapshotStacks *stacks, pickle_value frames)
{
    if (pickle_type(stacks->pickle, frames) != PICKLE_LIST)
        return (struct snapshot_stack){0};
    struct snapshot_stack *known = g_hash_table_lookup(stacks->lists, GUINT_TO_POINTER(frames));
    if (!known) {
        known = g_new(struct snapshot_stack, 1);
        *known = read_list(stacks, frames);
        g_hash_table_insert(stacks->lists, GUINT_TO_POINTER(frames), known);
    }
    return *known;
}
