#include "python/python_layout.h"

#include <stddef.h>

#include "base/compiler.h"

/* To add a version, give it a row here, and list it among the tests' interpreters. A test then
 * names each offset that differs from that version's headers. */
// clang-format off
static const struct python_layout layouts[] = {
    {.minor = 10, .thread_cframe = 48, .cframe_previous = 8, .top_frame = 24,
     .frame_previous = 24, .frame_code = 32, .frame_position = 96,
     .code_file = 104, .code_name = 112, .code_first_line = 40, .code_line_table = 120,
     .thread_trace = 64, .frame_locals = 352, .code_flags = 36, .code_local_count = 28, .code_local_names = 72,
     .object_size = 16, .tuple_items = 24, .ascii_data = 48, .unicode_data = 72, .unicode_kind_shift = 2,
     .for_iter = 93, .code_bytes = 48},
    {.minor = 11, .thread_cframe = 56, .cframe_previous = 16, .top_frame = 8,
     .frame_previous = 48, .frame_code = 32, .frame_position = 56, .frame_owner = 69, .frame_is_entry = 68,
     .code_file = 112, .code_name = 128, .code_first_line = 72, .code_line_table = 136,
     .code_bytecode = 184, .code_first_traceable = 168,
     .thread_trace = 72, .frame_locals = 72, .code_flags = 48, .code_local_count = 76, .code_local_names = 96,
     .object_size = 16, .tuple_items = 24, .ascii_data = 48, .unicode_data = 72, .unicode_kind_shift = 2,
     .for_iter = 93, .call_builtin_fast = 73},
    {.minor = 12, .thread_cframe = 56, .top_frame = 0,
     .frame_previous = 8, .frame_code = 0, .frame_position = 56, .frame_owner = 70,
     .code_file = 112, .code_name = 128, .code_first_line = 68, .code_line_table = 136,
     .code_bytecode = 192, .code_first_traceable = 176,
     .thread_trace = 72, .frame_locals = 72, .code_flags = 48, .code_local_count = 72, .code_local_names = 96,
     .object_size = 16, .tuple_items = 24, .ascii_data = 40, .unicode_data = 56, .unicode_kind_shift = 2,
     .for_iter = 93, .for_iter_generator = 65, .for_iter_instrumented = 248, .call_builtin_fast = 39},
    {.minor = 13, .top_frame = 72,
     .frame_previous = 8, .frame_code = 0, .frame_position = 56, .frame_owner = 70,
     .code_file = 112, .code_name = 128, .code_first_line = 68, .code_line_table = 136,
     .code_bytecode = 200, .code_first_traceable = 184,
     .thread_trace = 88, .frame_locals = 72, .code_flags = 48, .code_local_count = 72, .code_local_names = 96,
     .object_size = 16, .tuple_items = 24, .ascii_data = 40, .unicode_data = 56, .unicode_kind_shift = 2,
     .for_iter = 72, .for_iter_generator = 187, .for_iter_instrumented = 243, .call_builtin_fast = 166},
    {.minor = 13, .free_threaded = true, .top_frame = 72,
     .frame_previous = 8, .frame_code = 0, .frame_position = 56, .frame_owner = 70,
     .code_file = 128, .code_name = 144, .code_first_line = 84, .code_line_table = 152,
     .code_bytecode = 216, .code_first_traceable = 200,
     .thread_trace = 88, .frame_locals = 72, .code_flags = 64, .code_local_count = 88, .code_local_names = 112,
     .object_size = 32, .tuple_items = 40, .ascii_data = 56, .unicode_data = 72, .unicode_kind_shift = 2,
     .for_iter = 72, .for_iter_generator = 187, .for_iter_instrumented = 243, .call_builtin_fast = 166},
    {.minor = 14, .top_frame = 72,
     .frame_previous = 8, .frame_code = 0, .frame_position = 56, .frame_owner = 74,
     .code_file = 112, .code_name = 128, .code_first_line = 68, .code_line_table = 136,
     .code_bytecode = 208, .code_first_traceable = 192,
     .thread_trace = 88, .frame_locals = 80, .code_flags = 48, .code_local_count = 72, .code_local_names = 96,
     .object_size = 16, .tuple_items = 32, .ascii_data = 40, .unicode_data = 56, .unicode_kind_shift = 2,
     .for_iter = 70, .for_iter_generator = 171, .for_iter_instrumented = 237, .call_builtin_fast = 147},
    {.minor = 14, .free_threaded = true, .top_frame = 72,
     .frame_previous = 8, .frame_code = 0, .frame_position = 56, .frame_owner = 78, .frame_bytecode_index = 72,
     .code_file = 128, .code_name = 144, .code_first_line = 84, .code_line_table = 152,
     .code_bytecode = 232, .code_first_traceable = 208, .code_bytecode_copies = 224,
     .thread_trace = 88, .frame_locals = 80, .code_flags = 64, .code_local_count = 88, .code_local_names = 112,
     .object_size = 32, .tuple_items = 48, .ascii_data = 56, .unicode_data = 72, .unicode_kind_shift = 8,
     .for_iter = 70, .for_iter_generator = 171, .for_iter_instrumented = 237, .call_builtin_fast = 147},
};
// clang-format on

const struct python_layout *python_layout_for(unsigned major, unsigned minor, bool free_threaded)
{
    for (size_t i = 0; major == 3 && i < LENGTH(layouts); i++)
        if (layouts[i].minor == minor && layouts[i].free_threaded == free_threaded)
            return &layouts[i];
    return NULL;
}
