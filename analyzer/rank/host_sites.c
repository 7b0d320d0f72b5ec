#include "rank/host_sites.h"

struct host_means host_means_of(const struct steady *steady)
{
    const struct host_time *host = &steady->timeline->host;
    struct host_means means = {0};
    for (guint i = 0; i < host->steps->len; i++) {
        if (!steady_holds(steady, i))
            continue;
        means.step_ns += (double)host_step_at(host, i)->step_ns / steady->count;
        for (guint part = 0; part < HOST_PART_COUNT; part++)
            means.part_ns[part] += (double)host_step_at(host, i)->part_ns[part] / steady->count;
    }
    return means;
}

static void site_free(void *data)
{
    struct host_site *site = data;
    series_clear(&site->ns);
    series_clear(&site->asked);
    g_free(site);
}

static void add_span(struct host_site *site, const struct host_span *span)
{
    guint64 ns = host_span_own_ns(span);
    if (!site->longest || ns > host_span_own_ns(site->longest))
        site->longest = span;
    series_add(&site->ns, span->step, ns);
    if (span->record.flags & SPAN_ASKED_FOR) {
        series_add(&site->asked, span->step, span->record.count);
        site->first_asked = site->first_asked ? site->first_asked : span;
    }
    site->calls += span->record.count;
    site->total_ns += ns;
    site->after_work_ns += span->record.flags & SPAN_AFTER_WORK ? ns : 0;
}

static int by_cost(const void *left, const void *right)
{
    const struct host_site *a = *(void *const *)left, *b = *(void *const *)right;
    return (a->total_ns < b->total_ns) - (a->total_ns > b->total_ns);
}

GPtrArray *host_sites_of(const struct steady *steady, host_site_key_fn *key_of)
{
    const struct host_time *host = &steady->timeline->host;
    GPtrArray *sites = g_ptr_array_new_with_free_func(site_free);
    g_autoptr(GHashTable) by_key = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < host->spans->len; i++) {
        const struct host_span *span = host_span_at(host, i);
        const void *key = steady_holds(steady, span->step) ? key_of(span) : NULL;
        if (!key)
            continue;
        if (!g_hash_table_contains(by_key, key)) {
            g_ptr_array_add(sites, g_new0(struct host_site, 1));
            g_hash_table_insert(by_key, (void *)key, sites->pdata[sites->len - 1]);
        }
        add_span(g_hash_table_lookup(by_key, key), span);
    }
    g_ptr_array_sort(sites, by_cost);
    return sites;
}
