/* Reads a code object, which is immutable: no GIL, no allocation, no reference counts.
 *
 * The caller keeps the object alive, by running it or by holding the GIL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "python/python_layout.h"

/* Both write UTF-8, cut to fit. The name is qualified from Python 3.11 on. */
void python_code_file(const struct python_layout *layout, const char *code, char *out, size_t size);
void python_code_name(const struct python_layout *layout, const char *code, char *out, size_t size);

/* `end` is ASCII. */
bool python_code_file_ends_with(const struct python_layout *layout, const char *code,
                                const char *end);
bool python_code_name_ends_with(const struct python_layout *layout, const char *code,
                                const char *end);

/* The same for any string, and a hash of its text. */
bool python_string_ends_with(const struct python_layout *layout, const char *string,
                             const char *end);
uint64_t python_string_hash(const struct python_layout *layout, const char *string);

/* Its parameters come first among its locals. */
size_t python_code_local_count(const struct python_layout *layout, const char *code);
void python_code_local_name(const struct python_layout *layout, const char *code, size_t index,
                            char *out, size_t size);

/* Its locals, and then the variables that it shares with closures. */
size_t python_code_variable_count(const struct python_layout *layout, const char *code);

/* `instruction` counts two-byte code units. 0 if it has no line. */
uint32_t python_code_line(const struct python_layout *layout, const char *code,
                          int32_t instruction);

/* The address of an instruction, whose first byte is its opcode. Unlike the rest of the object,
 * that changes as the interpreter specialises it. */
const char *python_code_instruction(const struct python_layout *layout, const char *code,
                                    int32_t instruction);

/* The hash covers the file and function names, because a freed code object's address is soon
 * reused. */
uint64_t python_code_hash(const struct python_layout *layout, const char *code);

enum {
    CODE_IS_FUNCTION = 0x01,                /* and not the body of a module or a class */
    CODE_TAKES_ANY_ARGUMENTS = 0x04 | 0x08, /* both of *args and **kwargs */
    CODE_IS_GENERATOR = 0x20,
    CODE_IS_AWAITABLE_GENERATOR = 0x100,
    CODE_IS_RESUMABLE = 0x20 | 0x80 | 0x100 | 0x200, /* any of these: a generator or coroutine */
};

uint32_t python_code_flags(const struct python_layout *layout, const char *code);

/* Whether it takes both *args and **kwargs, as a decorator's wrapper does. */
static inline bool python_code_is_wrapper(const struct python_layout *layout, const char *code)
{
    return (python_code_flags(layout, code) & CODE_TAKES_ANY_ARGUMENTS) == CODE_TAKES_ANY_ARGUMENTS;
}
