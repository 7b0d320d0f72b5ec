#include "track/compile/generated_lines.h"

#include "base/address_map.h"
#include "base/hash.h"
#include "python/python_api.h"
#include "python/python_values.h"
#include "stack/stack.h"
#include "track/compile/dynamo_text.h"
#include "write/recorder.h"

static struct address_map written_files; /* by the hash of their paths; the GIL guards it */

/* In a traceback, each frame is followed by its source line. */
static struct generated_line_record describe(uint32_t first_line, const char *traceback)
{
    struct generated_line_record record = {.first_line = first_line};
    struct text_frame frame;
    for (size_t depth = 0;
         depth < TRACE_MAX_PYTHON_FRAMES && (traceback = dynamo_text_frame(traceback, &frame));
         depth++) {
        record.source = stack_push_line(record.source, frame.file, frame.function, frame.line);
        record.code = trace_hash_code(record.code, traceback + (*traceback == '\n'));
    }
    return record;
}

/* `table` is a list of two tuples: first lines, and their tracebacks. A kernel's file has none. */
static void write_file(const char *path, void *table)
{
    if (python_list_length(table) != 2)
        return;
    void *lines = py.list_item(table, 0), *tracebacks = py.list_item(table, 1);
    for (ssize_t i = 0; i < python_tuple_length(lines) && i < python_tuple_length(tracebacks);
         i++) {
        struct generated_line_record record = describe(python_number(py.tuple_item(lines, i)),
                                                       python_text(py.tuple_item(tracebacks, i)));
        recorder_define(0, RECORD_GENERATED_LINE, &record, sizeof record,
                        (const char *[]){i == 0 ? path : "", NULL});
    }
}

void generated_lines_write(void)
{
    void *files =
        python_field(python_global("torch._inductor.codecache", "PyCodeCache"), "linemaps");
    void *path, *table;
    if (!python_is_exactly(files, py.dict_type))
        return;
    for (ssize_t at = 0; py.dict_next(files, &at, &path, &table);) {
        const char *text = python_text(path);
        uintptr_t key = hash_bytes(0, text, strlen(text)) | 1;
        if (!address_map_get(&written_files, key) && address_map_put(&written_files, key, true))
            write_file(text, table);
    }
}

void generated_lines_reset_after_fork(void)
{
    written_files = (struct address_map){0};
}
