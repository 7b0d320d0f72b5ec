/* Writing for a terminal, shared by the parts of the text report. */
#pragma once

#include "output/output.h"

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_RED,
    STYLE_YELLOW,
    STYLE_GREEN,
    STYLE_CYAN,
};

struct page {
    GString *out;
    const Analysis *analysis;
    const struct output_options *options;
    const Gate *gate;
};

/* A page with no colour, for other formats to borrow this one's wording. `gate` may be NULL. */
struct page plain_page(const Gate *gate);

/* Ends such a page. A new string, with no line end at its end. */
char *plain_page_text(const struct page *page);

/* Everything is made printable, so a name from the job cannot break a line or send an escape. */
void put(const struct page *page, enum style style, const char *format, ...) G_GNUC_PRINTF(3, 4);
void end_line(const struct page *page);

/* How many of a table's rows to show, and a line that counts the rest. */
guint rows_shown(const struct page *page, guint rows);
void put_hidden(const struct page *page, guint rows);

/* Its function, as a new string. C++ template arguments can run to thousands of characters. */
char *without_template_arguments(const struct frame *frame);

/* "FILE:LINE in FUNCTION" */
void put_frame(const struct page *page, enum style style, const struct frame *frame);

/* "NAME (FILE:LINE)", without the functions that a closure was made in. */
void put_hook_name(const struct page *page, const struct frame *frame);

/* As put_frame for the location, and the user's own line if that is another. */
void put_place(const struct page *page, enum style style, const struct origin *origin);

void put_verdict(const struct page *page);
/* What to say before the update command, with no full stop. */
const char *gate_update_advice(const Gate *gate);

void put_outside(const struct page *page);
void put_run(const struct page *page);
void put_gpu_summary(const struct page *page); /* if there are GPU times */

/* Each of these starts with a blank line, or writes nothing. */
void put_categories(const struct page *page);
void put_gpu_times(const struct page *page);
void put_collectives(const struct page *page);
void put_outliers(const struct page *page);
void put_last_collectives(const struct page *page);
void put_memory(const struct page *page);
void put_hooks(const struct page *page);
void put_counted_calls(const struct page *page);

void put_changes(const struct page *page);

void put_finding(const struct page *page, const struct finding *finding);

/* Its parts. All but the cost end their lines. The details are the operation, and what --explain
 * and --stacks add. */
void put_cost(const struct page *page, const struct finding *finding);
void put_price(const struct page *page, const struct finding *finding); /* the cost's end */
void put_hook(const struct page *page, const struct finding *finding);
void put_finding_message(const struct page *page, const struct finding *finding);
void put_finding_details(const struct page *page, const struct finding *finding);
