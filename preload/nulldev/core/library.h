/* What each thin library of the null device supplies for itself. */
#pragma once

#define HIDDEN __attribute__((visibility("hidden")))

/* Reports an unimplemented call, and returns this library's "not supported" status. */
HIDDEN int library_refuse(const char *call, const void *caller);

/* Defines that function, for a library that keeps no error of its own. */
#define REFUSES_WITH(status)                                 \
    int library_refuse(const char *call, const void *caller) \
    {                                                        \
        null_report_unimplemented(call, caller);             \
        return status;                                       \
    }

#define REFUSE(call) library_refuse(call, __builtin_return_address(0))

/* A call that makes a descriptor. Further arguments describe work that will not be done. */
#define CREATE(name)                  \
    int name(void **created)          \
    {                                 \
        *created = null_new_handle(); \
        return 0;                     \
    }
