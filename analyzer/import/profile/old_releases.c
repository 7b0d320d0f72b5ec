/* Works out what older releases of PyTorch leave unmarked, so that the rest reads one format. */
#include <string.h>

#include "base/containers.h"
#include "import/profile/store.h"

static void change_kind(Profile *profile, struct span *span, enum span_kind kind, const char *text)
{
    profile->counts[span->kind]--;
    profile->counts[kind]++;
    span->kind = kind;
    span->name = profile_intern(profile, kind, text);
}

/* Before 1.10, the engine put no range of its own around a node. */
static void find_nodes(Profile *profile)
{
    for (guint i = 0; i < profile->spans->len; i++) {
        struct span *span = span_at(profile->spans, i);
        const struct name *name = profile_name(profile, span->name);
        if (span->kind != SPAN_OPERATOR ||
            !(name->is_node || g_str_has_prefix(name->text, "torch::autograd::")))
            continue;
        g_autofree char *text = g_strconcat(OPERATOR_NODE, name->text, NULL);
        change_kind(profile, span, SPAN_NODE, text);
    }
}

/* Old releases put record_function ranges in the operator category. Unlike an operator, such a
 * range has no namespace and no sequence number. */
static void find_annotations(Profile *profile)
{
    for (guint i = 0; i < profile->spans->len; i++) {
        struct span *span = span_at(profile->spans, i);
        const struct name *name = profile_name(profile, span->name);
        if (span->kind == SPAN_OPERATOR && !name->has_sequence && !strstr(name->text, "::") &&
            strcmp(name->text, "record_param_comms") != 0)
            change_kind(profile, span, SPAN_ANNOTATION, name->text);
    }
}

static int compare_numbered(const void *left, const void *right)
{
    const struct span *a = left;
    const struct span *b = right;
    if (a->thread != b->thread)
        return COMPARE(a->thread, b->thread);
    if (a->detail != b->detail)
        return COMPARE(a->detail, b->detail);
    return COMPARE(a->start_ns, b->start_ns);
}

/* Operators share a sequence number until one of them creates a node with it. So the last operator
 * with a node's number is the one that the node differentiates. */
static void find_links(Profile *profile)
{
    GArray *numbered = profile->numbered;
    g_array_sort(numbered, compare_numbered);
    for (guint i = 0; i < numbered->len; i++) {
        const struct span *span = span_at(numbered, i), *next = span + 1;
        if (i + 1 < numbered->len && next->thread == span->thread && next->detail == span->detail)
            continue;
        if (g_hash_table_contains(profile->node_inputs, GUINT_TO_POINTER(span->detail)))
            g_array_append_vals(profile->spans, span, 1);
    }
}

/* If the job annotates its forward pass, none is inferred. The annotation is more exact, because
 * the job may do other work before it sums its losses. */
static gboolean marks_forward_pass(const Profile *profile)
{
    for (guint i = 0; i < profile->names->len; i++) {
        const struct name *name = profile_name(profile, i);
        if (name->kind == SPAN_ANNOTATION &&
            g_ascii_strncasecmp(name->text + strspn(name->text, "# "), "forward",
                                strlen("forward")) == 0)
            return TRUE;
    }
    return FALSE;
}

void profile_mend_old_release(Profile *profile)
{
    g_assert(!profile->is_sorted);
    if (profile->counts[SPAN_NODE] == 0)
        find_nodes(profile);
    if (profile->has_old_categories)
        find_annotations(profile);
    if (profile->counts[SPAN_LINK] == 0 && !marks_forward_pass(profile))
        find_links(profile);
}
