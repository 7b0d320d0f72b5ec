/* Where each CPython keeps what the recorder reads: byte offsets on x86-64, 0 where absent. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct python_layout {
    uint8_t minor;
    bool free_threaded;

    /* Up to 3.12 each call of the evaluator keeps a "cframe" on the C stack. */
    uint16_t thread_cframe, cframe_previous;
    uint16_t top_frame; /* in the cframe on 3.11 and 3.12, else in the thread state */

    uint16_t thread_trace; /* the C trace function; the profile function is the word before */

    uint16_t frame_previous, frame_code, frame_position, frame_owner, frame_is_entry;
    uint16_t frame_bytecode_index, frame_locals;

    uint16_t code_file, code_name, code_first_line, code_line_table, code_flags, code_local_count;
    uint16_t code_bytecode, code_first_traceable, code_bytecode_copies, code_local_names;
    uint16_t code_bytes; /* 3.10 keeps its bytecode in a bytes object */

    uint16_t object_size; /* the header that all objects start with; the type is its last word */
    uint16_t tuple_items, ascii_data, unicode_data;
    uint8_t unicode_kind_shift;

    /* Opcodes. The forms of FOR_ITER for lists, tuples and ranges are left out: they run no code.
     */
    uint8_t for_iter, for_iter_generator, for_iter_instrumented;
    uint8_t call_builtin_fast; /* what a call of next() is specialised to, but not one of sum() */
};

/* NULL for an interpreter that is not in the table. */
const struct python_layout *python_layout_for(unsigned major, unsigned minor, bool free_threaded);
