#include "rules/piles/piles.h"

#include "model/timeline_parts.h"
#include "tables/memory_levels.h"

/* One stack's part of a pile. Its rises are timed in searched steps, the only ones with stacks. */
struct part {
    struct pile_record latest;
    guint position; /* of its first record */
    guint rises, first_rise, last_rise, longest_pause;
    gboolean has_fallen;
};

struct history {
    GArray *levels; /* struct level, for each steady step */
    GArray *parts;  /* struct part */
    guint searched; /* the steps that end with PILE_SEARCHED */
};

/* A record follows the event that ends its step. */
static guint step_of(const Timeline *timeline, const struct trace_pile *record)
{
    return record->position ? timeline_event(timeline, record->position - 1)->step : 0;
}

static guint64 level_of(const struct pile_record *record)
{
    return record->bytes ? record->bytes : record->count;
}

/* A buffer that was filled before it was watched seems to grow as its blocks are replaced. So a
 * rise counts only if few old blocks have ended since the rise before. */
static void move_level(struct level *level, const struct pile_record *before,
                       const struct pile_record *now, guint64 *old_ends)
{
    gboolean rises = now->count > before->count;
    *old_ends += now->bytes ? now->old_ends : 0; /* nodes also end that were never seen made */
    if (level_of(now) < level_of(before))
        level->bytes -= MIN(level->bytes, level_of(before) - level_of(now));
    else if (!rises || 2 * *old_ends < now->count - before->count)
        level->bytes += level_of(now) - level_of(before);
    if (rises)
        *old_ends = 0;
}

static void add_levels_before(struct history *history, const struct rank *rank, struct level *next,
                              guint end)
{
    for (; next->step < end; next->step++)
        if (steady_holds(&rank->steady, next->step))
            g_array_append_val(history->levels, *next);
}

static void add_to_part(struct history *history, GHashTable *indices, const struct trace_pile *each)
{
    void *key = GUINT_TO_POINTER(each->record.stack);
    if (!g_hash_table_contains(indices, key)) {
        g_hash_table_insert(indices, key, GUINT_TO_POINTER(history->parts->len));
        g_array_append_vals(history->parts, &(struct part){.position = each->position}, 1);
    }
    guint index = GPOINTER_TO_UINT(g_hash_table_lookup(indices, key));
    struct part *part = &g_array_index(history->parts, struct part, index);
    guint now = history->searched;
    if (each->record.count <= part->latest.count) {
        part->has_fallen = TRUE;
    } else {
        if (part->rises++ == 0)
            part->first_rise = now;
        else
            part->longest_pause = MAX(part->longest_pause, now - part->last_rise);
        part->last_rise = now;
    }
    part->latest = each->record;
}

/* A pile that stayed full was followed only until it filled. */
static struct history history_of(const struct rank *rank, enum pile_kind kind)
{
    struct history history = {g_array_new(FALSE, FALSE, sizeof(struct level)),
                              g_array_new(FALSE, FALSE, sizeof(struct part)), 0};
    g_autoptr(GHashTable) indices = g_hash_table_new(NULL, NULL);
    struct level next = {0};
    struct pile_record before = {0};
    guint64 old_ends = 0;
    guint end = G_MAXUINT;
    for (guint i = 0; i < rank->trace->piles->len; i++) {
        const struct trace_pile *each = &g_array_index(rank->trace->piles, struct trace_pile, i);
        if (each->record.kind != kind)
            continue;
        if (each->record.stack) {
            add_to_part(&history, indices, each);
            continue;
        }
        guint step = step_of(rank->timeline, each);
        add_levels_before(&history, rank, &next, step);
        if (each->record.flags & PILE_FULL)
            end = MIN(end, history.levels->len);
        else if (level_of(&each->record) < level_of(&before))
            end = G_MAXUINT;
        move_level(&next, &before, &each->record, &old_ends);
        before = each->record;
        if (each->record.flags & PILE_SEARCHED && end == G_MAXUINT)
            history.searched++;
    }
    add_levels_before(&history, rank, &next, rank->timeline->steps->len);
    g_array_set_size(history.levels, MIN(end, history.levels->len));
    return history;
}

/* Growth may start late, so this tries ever shorter ends of the run. It is empty if none grows. */
static struct span growing_span(struct span all)
{
    for (guint count = all.count; count >= LEVELS_FOR_A_TREND;) {
        struct span span = {all.levels + all.count - count, count};
        if (levels_keep_rising(span))
            return span;
        count = count > LEVELS_FOR_A_TREND ? MAX(count / 2, LEVELS_FOR_A_TREND) : 0;
    }
    return (struct span){0};
}

/* A queue or a list that is cleared has let go of something, and a cache has stopped adding. */
static gboolean still_grows(const struct part *part, guint searched_steps)
{
    return part->rises > 1 && !part->has_fallen &&
           searched_steps - part->last_rise <= 2 * part->longest_pause;
}

/* A stack of one of autograd's threads is put on top of the call of backward(), as an event is. */
static const struct origin *origin_of(const struct rank *rank, const struct part *part)
{
    const struct stack *stack = rank->timeline->stacks->pdata[part->latest.stack];
    for (guint i = part->position; i-- > 0;) {
        const struct event *event = timeline_event(rank->timeline, i);
        if (event->record.kind == EVENT_BACKWARD_BEGIN) {
            stack = timeline_graft(rank->stacks, stack, event->stack);
            break;
        }
    }
    return classifier_origin(rank->classifier, stack);
}

struct pile_site *pile_site_on_line(const Pile *pile, const struct origin *origin)
{
    for (guint i = 0; i < pile->sites->len; i++)
        if (pile_site_at(pile, i)->origin->location == origin->location)
            return pile_site_at(pile, i);
    return NULL;
}

static void add_site(Pile *pile, const struct origin *origin, const struct part *part, double share)
{
    struct pile_site *site = pile_site_on_line(pile, origin);
    if (!site) {
        g_array_append_vals(pile->sites, &(struct pile_site){0}, 1);
        site = pile_site_at(pile, pile->sites->len - 1);
    }
    if (part->latest.order >= site->order)
        site->origin = origin;
    site->order = MAX(site->order, part->latest.order);
    site->count += share * part->latest.count;
    site->bytes += share * (double)part->latest.bytes;
}

Pile pile_find(const struct rank *rank, enum pile_kind kind)
{
    struct history history = history_of(rank, kind);
    struct span all = {(const struct level *)history.levels->data, history.levels->len};
    struct span span = growing_span(all);
    Pile pile = {g_array_new(FALSE, FALSE, sizeof(struct pile_site)), span.count,
                 levels_count_changes(span, TRUE),
                 rank->steady.count - all.count + levels_count_changes(all, TRUE), NULL};
    for (guint i = 0; i < history.parts->len; i++) {
        const struct part *part = &g_array_index(history.parts, struct part, i);
        if (part->rises > 1 && !pile.once_rose)
            pile.once_rose = origin_of(rank, part);
        if (span.count == 0 || !still_grows(part, history.searched))
            continue;
        /* What one of its rises adds, times how often they come. Searches are too short to tell
         * that of a rare one, so the whole pile does. */
        double frequency =
            MIN((double)(part->rises - 1) / MAX(part->last_rise - part->first_rise, 1),
                part->longest_pause > 1 ? (double)pile.rises / (pile.steps - 1) : 1);
        add_site(&pile, origin_of(rank, part), part, frequency / part->rises);
    }
    g_array_unref(history.levels);
    g_array_unref(history.parts);
    return pile;
}

void pile_clear(Pile *pile)
{
    g_array_unref(pile->sites);
}
