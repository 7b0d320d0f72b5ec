#include "stack/stack.h"

#include <stdatomic.h>

#include "core/fork_guard.h"
#include "core/hash.h"
#include "core/recorder.h"
#include "stack/evaluator.h"
#include "stack/python_code.h"
#include "stack/stack_room.h"
#include "stack/unwinder.h"

/* A merged frame is a native return address, a Python frame's index, or the intercepted call. */
#define PYTHON_FRAME ((uintptr_t)1 << 63)
#define CALL_FRAME ((uintptr_t)1 << 62)

enum {
    STACK_NEEDED = 48 * 1024
};

struct capture {
    const char *call;
    const struct python_runtime *python;
    struct python_stack python_stack;
    /* Native frames are read into the far end, and merged towards the near one in place. */
    uintptr_t frames[TRACE_MAX_DEPTH];
    size_t count;
};

static atomic_uintptr_t recorder_start_address, recorder_end_address;

static void notice_new_modules(void)
{
    if (!modules_changed() && recorder_end_address)
        return;
    python_runtime_discover();
    struct address_range recorder = module_range((uintptr_t)stack_capture);
    recorder_start_address = recorder.start;
    recorder_end_address = recorder.end;
}

/* Python frames take the place of the evaluator calls that run them. The interpreter's other
 * frames, and our own, say nothing about the job and are dropped. */
static void merge(struct capture *capture, const uintptr_t *native, size_t native_count)
{
    const struct python_stack *python = &capture->python_stack;
    struct address_range recorder = {recorder_start_address, recorder_end_address};
    size_t next_python = 0;
    size_t evaluation = 0;
    for (size_t i = 0; i < native_count; i++) {
        uintptr_t address = native[i];
        if (!capture->python || !range_holds(capture->python->interpreter, address)) {
            if (address < CALL_FRAME && !range_holds(recorder, address))
                capture->frames[capture->count++] = address;
        } else if (evaluation < python->anchor_count && is_evaluator_frame(address, python)) {
            while (next_python < python->frame_count &&
                   python->frames[next_python].evaluation == evaluation)
                capture->frames[capture->count++] = PYTHON_FRAME | next_python++;
            evaluation++;
        }
    }
    while (next_python < python->frame_count)
        capture->frames[capture->count++] = PYTHON_FRAME | next_python++;
}

static uint64_t python_frame_key(const struct python_layout *layout,
                                 const struct python_frame *frame)
{
    return hash_word(python_code_hash(layout, frame->code), (uint32_t)frame->instruction);
}

static uint64_t frame_key(const struct capture *capture, uintptr_t frame)
{
    if (frame == CALL_FRAME)
        return hash_word(RECORD_CALL_FRAME, (uintptr_t)capture->call);
    if (!(frame & PYTHON_FRAME))
        return hash_word((uint64_t)modules_generation() << 48, frame);
    return python_frame_key(capture->python->layout,
                            &capture->python_stack.frames[frame & ~PYTHON_FRAME]);
}

static uint32_t define_python_frame(uint64_t key, const struct python_layout *layout,
                                    const struct python_frame *frame)
{
    char file[TRACE_MAX_STRING];
    char function[1024];
    python_code_file(layout, frame->code, file, sizeof file);
    python_code_name(layout, frame->code, function, sizeof function);
    struct python_frame_record record = {python_code_line(layout, frame->code, frame->instruction)};
    return recorder_define(key, RECORD_PYTHON_FRAME, &record, sizeof record,
                           (const char *[]){file, function, NULL});
}

static uint32_t define_native_frame(uint64_t key, uintptr_t address)
{
    uintptr_t bias;
    struct native_frame_record record = {.module = module_define(address, &bias)};
    record.address = address - bias;
    return recorder_define(key, RECORD_NATIVE_FRAME, &record, sizeof record, NULL);
}

static uint32_t intern_frame(const struct capture *capture, uintptr_t frame, uint64_t key)
{
    uint32_t number = recorder_lookup(key);
    if (number)
        return number;
    if (frame == CALL_FRAME)
        return recorder_define(key, RECORD_CALL_FRAME, NULL, 0,
                               (const char *[]){capture->call, NULL});
    if (frame & PYTHON_FRAME)
        return define_python_frame(key, capture->python->layout,
                                   &capture->python_stack.frames[frame & ~PYTHON_FRAME]);
    return define_native_frame(key, frame);
}

/* A stack's key is the running hash of its frames from the outermost, so a stack that was seen
 * before costs one look-up, and a new one shares the nodes of its callers. */
static uint32_t intern_stack(const struct capture *capture)
{
    uint64_t path = RECORD_STACK;
    for (size_t i = capture->count; i-- > 0;)
        path = hash_word(path, frame_key(capture, capture->frames[i]));
    uint32_t stack = recorder_lookup(path);
    if (stack)
        return stack;

    path = RECORD_STACK;
    for (size_t i = capture->count; i-- > 0;) {
        uint64_t key = frame_key(capture, capture->frames[i]);
        struct stack_record record = {.caller = stack};
        path = hash_word(path, key);
        stack = recorder_lookup(path);
        if (!stack) {
            record.frame = intern_frame(capture, capture->frames[i], key);
            stack = recorder_define(path, RECORD_STACK, &record, sizeof record, NULL);
        }
    }
    return stack;
}

/* Not inlined, so that its large frame is only made once there is known to be room. */
static __attribute__((noinline)) uint32_t capture_and_intern(const char *call)
{
    struct capture capture;
    uintptr_t *native = capture.frames + (TRACE_MAX_DEPTH - TRACE_MAX_NATIVE_FRAMES);
    size_t native_count = 0;
    fork_guard_enter();
    if (fork_guard_was_breached()) {
        recorder_note_gap(GAP_NO_NATIVE_STACKS,
                          "it was forked while another thread was in the loader");
    } else {
        notice_new_modules();
        native_count = unwinder_backtrace(native, TRACE_MAX_NATIVE_FRAMES);
    }
    capture.call = call;
    capture.count = 0;
    if (call)
        capture.frames[capture.count++] = CALL_FRAME;
    capture.python = python_runtime();
    python_stack_read(capture.python, &capture.python_stack);
    merge(&capture, native, native_count);
    uint32_t stack = intern_stack(&capture);
    fork_guard_leave();
    return stack;
}

uint32_t stack_capture(const char *call)
{
    if (stack_room() >= STACK_NEEDED)
        return capture_and_intern(call);
    recorder_note_gap(GAP_NO_NATIVE_STACKS,
                      "a thread had under 48 KB of stack left, or was on a fiber's");
    return 0;
}

static uint32_t stack_of_frame(uint32_t frame)
{
    uint64_t key = hash_word(hash_word(0, RECORD_STACK), frame);
    uint32_t stack = recorder_lookup(key);
    struct stack_record record = {.frame = frame};
    return stack ? stack : recorder_define(key, RECORD_STACK, &record, sizeof record, NULL);
}

uint32_t stack_of_python_frame(struct python_frame frame)
{
    const struct python_layout *layout = python_runtime()->layout;
    uint64_t key = python_frame_key(layout, &frame);
    uint32_t number = recorder_lookup(key);
    return stack_of_frame(number ? number : define_python_frame(key, layout, &frame));
}

uint32_t stack_of_name(const char *name)
{
    return stack_of_frame(
        recorder_define(0, RECORD_CALL_FRAME, NULL, 0, (const char *[]){name, NULL}));
}
