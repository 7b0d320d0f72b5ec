/* The JSON report's steps after --max-size was reached, of which only counts were kept. */
#include "output/json/parts.h"

static json_t *block_json(const Analysis *analysis, const struct block_record *block)
{
    const struct field fields[] = {
        {"first_step", integer(analysis->counts_only.from_step + block->first_step)},
        {"steps", integer(block->steps)},
        {"duration_ms",
         has_real_step_time(analysis) ? json_real((double)block->duration_ns / 1e6) : json_null()},
    };
    json_t *object = object_of(fields, G_N_ELEMENTS(fields));
    for (enum step_count count = 0; count < STEP_COUNTS; count++) {
        struct count_range range = block->counts[count];
        json_object_set_new(object, step_count_names[count],
                            json_pack("{so so so}", "total", integer(range.sum), "least",
                                      integer(range.least), "most", integer(range.most)));
    }
    return object;
}

json_t *counts_only_json(const Analysis *analysis)
{
    const struct counts_only *tail = &analysis->counts_only;
    if (tail->processes == 0)
        return json_null();
    json_t *blocks = json_array();
    for (guint i = 0; i < tail->blocks->len; i++)
        json_array_append_new(
            blocks, block_json(analysis, &g_array_index(tail->blocks, struct block_record, i)));
    const struct field fields[] = {
        {"processes", integer(tail->processes)},
        {"rank", rank_or_null(tail->rank)},
        {"from_step", integer(tail->from_step)},
        {"steps", integer(tail->steps)},
        {"rise_step", tail->rise_step ? integer(tail->rise_step) : json_null()},
        {"blocks", blocks},
    };
    return object_of(fields, G_N_ELEMENTS(fields));
}
