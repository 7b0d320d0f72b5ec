/* The kinds of stub that generate_stubs.py writes. */
#pragma once

#include "nulldev/core/library.h"
#include "nulldev/math/arguments.h"

#define INERT(name)                      \
    __attribute__((weak)) int name(void) \
    {                                    \
        return 0;                        \
    }

#define REFUSED(name)                                              \
    __attribute__((weak)) int name(void)                           \
    {                                                              \
        return library_refuse(#name, __builtin_return_address(0)); \
    }

#define DESCRIBED(name, parameters, is_done)  \
    __attribute__((weak)) int name parameters \
    {                                         \
        return (is_done) ? 0 : REFUSE(#name); \
    }

/* Nothing is ever queued, so one default stream is as good as another. */
#define SAME_AS(name, base)                                                           \
    __asm__(".pushsection .text\n.weak " #name "\n.type " #name ", @function\n" #name \
            ": jmp " #base "@PLT\n.popsection");
