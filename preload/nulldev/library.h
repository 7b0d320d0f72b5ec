/* What each thin library of the null device supplies for itself. */
#pragma once

#define HIDDEN __attribute__((visibility("hidden")))

/* Reports an unimplemented call, and returns this library's "not supported" status. */
HIDDEN int library_refuse(const char *call, const void *caller);

#define REFUSE(call) library_refuse(call, __builtin_return_address(0))
