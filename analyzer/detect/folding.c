#include "detect/folding.h"

#include "base/sample.h"
#include "base/text.h"

/* Sending the model between hosts again outranks any stall: it takes the slowest link, grows with
 * the model, and shows in no time that the host spends. */
static guint urgency(const struct finding *finding)
{
    gboolean loads_network = finding->resends_model_across_hosts;
    return loads_network && finding->severity > SEVERITY_NOTE ? SEVERITY_COUNT : finding->severity;
}

static double host_ns(const struct finding *finding, gboolean is_on_gpu)
{
    return (is_on_gpu ? finding->blocked_ns : 0) + finding->work.host_ns;
}

/* The most that a fix could gain. Host time is a looser bound on that than a price. */
static double stake_ns(const struct finding *finding, gboolean is_on_gpu)
{
    const struct price *price = &finding->price;
    if (price->is_known)
        return price->idle_ns;
    double ns = host_ns(finding, is_on_gpu);
    return price->has_ceiling ? MIN(ns, price->ceiling_ns) : ns;
}

static int compare_findings(const void *left, const void *right, void *device_is_gpu)
{
    const struct finding *a = left;
    const struct finding *b = right;
    gboolean is_on_gpu = GPOINTER_TO_INT(device_is_gpu);
    const double costs[][2] = {
        {urgency(a), urgency(b)},
        {stake_ns(a, is_on_gpu), stake_ns(b, is_on_gpu)},
        {host_ns(a, is_on_gpu), host_ns(b, is_on_gpu)},
        {a->per_step, b->per_step},
        {(double)a->total, (double)b->total},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(costs); i++)
        if (costs[i][0] != costs[i][1])
            return costs[i][0] > costs[i][1] ? -1 : 1;
    return 0; /* the sort is stable, which leaves these in the order that the job met them */
}

static const char *interned_ranges(GArray *ranks)
{
    g_autofree char *text = text_ranges(ranks);
    return text ? g_intern_string(text) : NULL;
}

/* `site` holds one site's findings, the worst first. */
static struct finding fold_site(const GPtrArray *site)
{
    struct finding worst = *(const struct finding *)site->pdata[0];
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(int));
    g_autoptr(GArray) others = g_array_new(FALSE, FALSE, sizeof(int));
    for (guint i = 0; i < site->len; i++) {
        const struct finding *finding = site->pdata[i];
        g_array_append_val(all, finding->rank);
        if (finding->per_step != worst.per_step || finding->severity != worst.severity)
            g_array_append_val(others, finding->rank);
    }
    worst.ranks = site->len;
    worst.rank_list = interned_ranges(all);
    worst.differing_ranks = interned_ranges(others);
    return worst;
}

GArray *fold_findings(GArray *findings, gboolean is_on_gpu)
{
    g_autoptr(GPtrArray) sites = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) index = g_hash_table_new(finding_site_hash, findings_same_site);
    g_array_sort_with_data(findings, compare_findings, GINT_TO_POINTER(is_on_gpu));
    for (guint i = 0; i < findings->len; i++) {
        struct finding *finding = &g_array_index(findings, struct finding, i);
        GPtrArray *site = g_hash_table_lookup(index, finding);
        if (!site) {
            g_ptr_array_add(sites, site = g_ptr_array_new());
            g_hash_table_insert(index, finding, site);
        }
        g_ptr_array_add(site, finding);
    }
    GArray *folded = g_array_sized_new(FALSE, FALSE, sizeof(struct finding), sites->len);
    for (guint i = 0; i < sites->len; i++) {
        struct finding worst = fold_site(sites->pdata[i]);
        g_array_append_val(folded, worst);
    }
    return folded;
}

static guint64 value_of(const GArray *ranks, guint index, enum counter counter)
{
    return g_array_index(ranks, struct rank_counters, index).per_step.value[counter];
}

static void add_outliers(GArray *outliers, const GArray *ranks, enum counter counter)
{
    struct sample values = {0};
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < ranks->len; i++)
        sample_add(&values, value_of(ranks, i, counter), 1);
    guint64 usual = sample_mode(&values);
    sample_clear(&values);
    for (guint i = 0; i < ranks->len; i++) {
        struct outlier outlier = {counter, value_of(ranks, i, counter), usual, NULL};
        if (outlier.value == usual || !g_hash_table_add(done, GSIZE_TO_POINTER(outlier.value)))
            continue;
        g_autoptr(GArray) alike = g_array_new(FALSE, FALSE, sizeof(int));
        for (guint j = i; j < ranks->len; j++)
            if (value_of(ranks, j, counter) == outlier.value)
                g_array_append_val(alike, g_array_index(ranks, struct rank_counters, j).rank);
        if ((outlier.ranks = interned_ranges(alike)))
            g_array_append_val(outliers, outlier);
    }
}

GArray *find_outliers(const GArray *ranks)
{
    static const enum counter compared[] = {COUNTER_SYNCS, COUNTER_H2D_COPIES, COUNTER_D2H_COPIES,
                                            COUNTER_COLLECTIVES, COUNTER_LAUNCHES};
    GArray *outliers = g_array_new(FALSE, FALSE, sizeof(struct outlier));
    for (size_t i = 0; i < G_N_ELEMENTS(compared); i++)
        add_outliers(outliers, ranks, compared[i]);
    return outliers;
}
