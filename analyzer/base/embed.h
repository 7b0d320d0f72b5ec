#pragma once

#include "embedded.h"

/* Builds a file under analyzer/ into the program, as the string `name`. List the file in
 * meson.build's embedded_files too, so that a change to it is noticed. */
#define EMBED_TEXT(name, path)                                                         \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" ANALYZER_SOURCE_DIR "/" path \
            "\"\n.byte 0\n.popsection");                                               \
    extern const char(name)[]
