/* One remark in Markdown. */
#pragma once

#include "output/ci/remarks.h"

/* A heading, the line, the source and the fix. */
void markdown_remark(const struct page *page, const Repository *repository,
                     const struct remark *remark);

/* The same as one item of a list. */
void markdown_remark_item(const struct page *page, const Repository *repository,
                          const struct remark *remark);
