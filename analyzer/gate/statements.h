/* Parsers for the lines of the config file that are not category rules. */
#pragma once

#include "gate/config.h"

/* `words` follow the keyword, and end before the reason. */
typedef gboolean statement_parser(Config *config, const Categories *categories,
                                  struct statement statement, char **words, GError **error);

statement_parser parse_budget, parse_accept, parse_tolerance;
