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
};

/* Everything is made printable, so a name from the job cannot break a line or send an escape. */
void put(const struct page *page, enum style style, const char *format, ...) G_GNUC_PRINTF(3, 4);
void end_line(const struct page *page);

void put_finding(const struct page *page, const struct finding *finding);
