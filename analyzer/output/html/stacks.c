/* The HTML page's frames and stacks, and the flame graph's weights. */
#include "base/containers.h"
#include "output/html/parts.h"
#include "output/text/terminal.h"

enum {
    FLAME_SIZE = 800 << 10,
    STACK_SIZE = 12, /* bytes of JSON for one stack's two numbers */
};

struct stack_index stack_index_new(const Analysis *analysis)
{
    return (struct stack_index){analysis, g_hash_table_new(NULL, NULL), json_array(), json_array(),
                                0};
}

void stack_index_clear(struct stack_index *index)
{
    g_hash_table_unref(index->numbers);
    json_decref(index->frames);
    json_decref(index->stacks);
}

static json_t *number_of(const struct stack_index *index, const void *key)
{
    return json_integer((json_int_t)GPOINTER_TO_SIZE(g_hash_table_lookup(index->numbers, key)) - 1);
}

static const char *frame_kind(const struct frame *frame)
{
    if (frame->kind == FRAME_PYTHON)
        return frame->is_installed ? "python" : "own";
    return frame->kind == FRAME_CALL ? "cuda" : "native";
}

json_t *frame_number(struct stack_index *index, const struct frame *frame)
{
    if (frame && !g_hash_table_contains(index->numbers, frame)) {
        g_autofree char *function = without_template_arguments(frame);
        json_t *row =
            json_pack("[ooosio]", short_string(function), short_string(frame->file),
                      integer(frame->line), frame_kind(frame),
                      classifier_match(index->analysis->classifier, frame, TRAIT_PLUMBING) != NULL,
                      short_string(frame->source));
        index->size += text_size(row);
        json_array_append_new(index->frames, row);
        g_hash_table_insert(index->numbers, (void *)frame,
                            GSIZE_TO_POINTER(json_array_size(index->frames)));
    }
    return number_of(index, frame);
}

json_t *stack_number(struct stack_index *index, const struct stack *stack)
{
    g_autoptr(GSList) missing = NULL; /* outermost first */
    for (const struct stack *at = stack; at && !g_hash_table_contains(index->numbers, at);
         at = at->caller)
        missing = g_slist_prepend(missing, (void *)at);
    for (const GSList *item = missing; item; item = item->next) {
        const struct stack *at = item->data;
        json_array_append_new(index->stacks, number_of(index, at->caller));
        json_array_append_new(index->stacks, frame_number(index, at->frame));
        g_hash_table_insert(index->numbers, item->data,
                            GSIZE_TO_POINTER(json_array_size(index->stacks) / 2));
        index->size += STACK_SIZE;
    }
    return number_of(index, stack);
}

static double largest_share(const struct stack_total *row, const double *sums)
{
    double share = 0;
    for (enum weight weight = 0; weight < WEIGHT_COUNT; weight++)
        if (sums[weight] > 0)
            share = MAX(share, row->weights[weight] / sums[weight]);
    return share;
}

static int compare_shares(const void *left, const void *right, void *sums)
{
    double a = largest_share(*(void *const *)left, sums);
    double b = largest_share(*(void *const *)right, sums);
    return COMPARE(b, a);
}

/* Sorted by each stack's largest share of any weight, so that cutting the list keeps the top stacks
 * of every weight. */
static GPtrArray *heaviest_first(const Analysis *analysis)
{
    const GPtrArray *all = analysis->stack_totals->rows;
    GPtrArray *rows = g_ptr_array_sized_new(all->len);
    double sums[WEIGHT_COUNT] = {0};
    for (guint i = 0; i < all->len; i++) {
        const struct stack_total *row = all->pdata[i];
        for (enum weight weight = 0; weight < WEIGHT_COUNT; weight++)
            sums[weight] += is_measured(analysis, weight) ? row->weights[weight] : 0;
        g_ptr_array_add(rows, all->pdata[i]);
    }
    g_ptr_array_sort_with_data(rows, compare_shares, sums);
    return rows;
}

static json_t *row_json(struct stack_index *index, const struct stack_total *row, gboolean is_rest)
{
    json_t *array = json_pack("[oii]", stack_number(index, row->stack), row->category, is_rest);
    for (enum weight weight = 0; weight < WEIGHT_COUNT; weight++)
        json_array_append_new(
            array, number(is_measured(index->analysis, weight) ? row->weights[weight] : 0));
    return array;
}

json_t *flame_json(struct stack_index *index)
{
    g_autoptr(GPtrArray) rows = heaviest_first(index->analysis);
    struct stack_total rests[MAX_CATEGORIES] = {0};
    gboolean has_rest[MAX_CATEGORIES] = {0};
    json_t *array = json_array();
    gsize limit = index->size + FLAME_SIZE, size = 0;
    for (guint i = 0; i < rows->len; i++) {
        const struct stack_total *row = rows->pdata[i];
        if (index->size + size < limit) {
            json_t *kept = row_json(index, row, FALSE);
            size += text_size(kept);
            json_array_append_new(array, kept);
            continue;
        }
        has_rest[row->category] = TRUE;
        rests[row->category].category = row->category;
        for (enum weight weight = 0; weight < WEIGHT_COUNT; weight++)
            rests[row->category].weights[weight] += row->weights[weight];
    }
    for (guint category = 0; category < MAX_CATEGORIES; category++)
        if (has_rest[category])
            json_array_append_new(array, row_json(index, &rests[category], TRUE));
    return array;
}
