/* The HTML report: one page that holds its style, its script and its data. The sources are in
 * page/. What the job supplied reaches it only as JSON, and the script shows that only as text.
 *
 * A new section is one function and one row in page/main.js. Make every element with el(), which
 * never parses markup. */
#include <string.h>

#include "base/embed.h"
#include "output/html/parts.h"

EMBED_TEXT(page_html, "output/html/page/page.html");
EMBED_TEXT(page_css, "output/html/page/page.css");
EMBED_TEXT(charts_css, "output/html/page/charts.css");
EMBED_TEXT(text_js, "output/html/page/text.js");
EMBED_TEXT(widgets_js, "output/html/page/widgets.js");
EMBED_TEXT(chart_js, "output/html/page/chart.js");
EMBED_TEXT(heat_map_js, "output/html/page/heat_map.js");
EMBED_TEXT(summary_js, "output/html/page/summary.js");
EMBED_TEXT(findings_js, "output/html/page/findings.js");
EMBED_TEXT(changes_js, "output/html/page/changes.js");
EMBED_TEXT(flame_tree_js, "output/html/page/flame_tree.js");
EMBED_TEXT(flame_js, "output/html/page/flame.js");
EMBED_TEXT(steps_js, "output/html/page/steps.js");
EMBED_TEXT(host_js, "output/html/page/host.js");
EMBED_TEXT(gpu_js, "output/html/page/gpu.js");
EMBED_TEXT(memory_js, "output/html/page/memory.js");
EMBED_TEXT(tables_js, "output/html/page/tables.js");
EMBED_TEXT(ranks_js, "output/html/page/ranks.js");
EMBED_TEXT(main_js, "output/html/page/main.js");

/* Puts the style or the script into the page, with its SHA-256 digest. The page's content security
 * policy allows only those two digests, and lets nothing be fetched. */
static void fill_in(GString *page, const char *text_mark, const char *digest_mark, const char *text)
{
    guint8 digest[32];
    gsize size = sizeof digest;
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)text, (gssize)strlen(text));
    g_checksum_get_digest(checksum, digest, &size);
    g_autofree char *encoded = g_base64_encode(digest, size);
    g_string_replace(page, digest_mark, encoded, 1);
    g_string_replace(page, text_mark, text, 1);
}

void output_html(GString *out, const Gate *gate, const struct output_options *options)
{
    (void)options;
    g_autofree char *style = g_strconcat(page_css, charts_css, NULL);
    g_autofree char *script =
        g_strconcat("\"use strict\";\n", text_js, widgets_js, chart_js, heat_map_js, summary_js,
                    findings_js, changes_js, flame_tree_js, flame_js, steps_js, host_js, gpu_js,
                    memory_js, tables_js, ranks_js, main_js, NULL);
    g_autoptr(GString) page = g_string_new(page_html);
    g_string_replace(page, "@VERDICT@", verdict_name(gate->verdict), 0);
    fill_in(page, "@STYLE@", "@STYLE_DIGEST@", style);
    fill_in(page, "@SCRIPT@", "@SCRIPT_DIGEST@", script);

    /* The data goes in last, so that a name which holds a mark such as @SCRIPT@ is left alone. */
    g_autoptr(GString) text = g_string_new(NULL);
    json_t *data = page_json(gate);
    append_page_json(text, data);
    json_decref(data);
    g_string_replace(page, "@DATA@", text->str, 1);
    g_string_append(out, page->str);
}
