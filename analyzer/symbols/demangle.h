/* C++ names from sources that cannot be trusted. */
#pragma once

/* A new string: qualified, with no return type or parameters. A name that is not mangled, or would
 * be thousands of characters long, is left as it is. */
char *demangle_bounded(const char *name);
