#include "stack/stack.h"

#include <stdatomic.h>

#include "base/hash.h"
#include "loader/fork_guard.h"
#include "loader/loaded_objects.h"
#include "python/python_code.h"
#include "python/python_frames.h"
#include "stack/libunwind_walk.h"
#include "stack/module_record.h"
#include "stack/thread_stack.h"
#include "write/recorder.h"

/* A merged frame is a native return address, a Python frame's index, or the intercepted call. */
#define PYTHON_FRAME ((uintptr_t)1 << 63)
#define CALL_FRAME ((uintptr_t)1 << 62)

enum {
    STACK_NEEDED = 48 * 1024,
};

struct capture {
    const char *call;
    const struct python_runtime *python;
    struct address_range interpreter, recorder;
    uint64_t generation;
    struct python_stack python_stack;
    size_t native_count, python_count, evaluation_count; /* of those merged so far */
    uintptr_t frames[TRACE_MAX_DEPTH];
    size_t count;
};

static atomic_uintptr_t recorder_start_address, recorder_end_address;

static void notice_new_modules(void)
{
    /* modules_changed takes the loader's lock, so it is avoided where possible. Once a supported
     * Python has been found, only an unload matters. Until then, every stack takes that lock. */
    static _Atomic uint64_t known_epoch;
    uint64_t epoch = loaded_objects_epoch();
    if (recorder_end_address && python_runtime() && epoch == known_epoch)
        return;
    bool has_changed = modules_changed();
    known_epoch = epoch;
    if (!has_changed && recorder_end_address)
        return;
    python_runtime_discover();
    libunwind_load();
    struct address_range recorder = module_range((uintptr_t)stack_capture);
    recorder_start_address = recorder.start;
    recorder_end_address = recorder.end;
}

static void begin_merging(struct capture *capture)
{
    capture->native_count = capture->python_count = capture->evaluation_count = capture->count = 0;
    if (capture->call)
        capture->frames[capture->count++] = CALL_FRAME;
}

static void merge_python(struct capture *capture, size_t last_evaluation)
{
    const struct python_stack *python = &capture->python_stack;
    while (capture->python_count < python->frame_count &&
           python->frames[capture->python_count].evaluation <= last_evaluation)
        capture->frames[capture->count++] = PYTHON_FRAME | capture->python_count++;
}

/* Python frames take the place of the evaluator calls that run them. The interpreter's other
 * frames, and our own, say nothing about the job and are dropped.
 *
 * An evaluator call is recognised by its anchor, an address inside its C frame. Unlike a name, that
 * works for stripped, split and tail-calling interpreters. */
static bool merge_native(uintptr_t address, struct address_range frame, void *data)
{
    struct capture *capture = data;
    const struct python_stack *python = &capture->python_stack;
    size_t evaluation = capture->evaluation_count;
    if (evaluation < python->anchor_count && range_holds(frame, python->anchors[evaluation]))
        merge_python(capture, capture->evaluation_count++);
    else if (address < CALL_FRAME && !range_holds(capture->interpreter, address) &&
             !range_holds(capture->recorder, address))
        capture->frames[capture->count++] = address;
    return ++capture->native_count < TRACE_MAX_NATIVE_FRAMES;
}

static void walk(struct capture *capture, struct address_range stack)
{
    if (unwinder_walk(stack, merge_native, capture))
        return;
    begin_merging(capture);
    if (!libunwind_walk(merge_native, capture))
        recorder_note_gap(GAP_NO_NATIVE_STACKS, "libunwind.so.8 could not be loaded");
}

static uint64_t python_frame_key(const struct python_layout *layout,
                                 const struct python_frame *frame)
{
    return hash_fold(python_code_hash(layout, frame->code), (uint32_t)frame->instruction);
}

static uint64_t call_frame_key(const char *call)
{
    return hash_word(RECORD_CALL_FRAME, (uintptr_t)call);
}

static uint64_t frame_key(const struct capture *capture, uintptr_t frame)
{
    if (frame == CALL_FRAME)
        return call_frame_key(capture->call);
    if (!(frame & PYTHON_FRAME))
        return hash_fold(capture->generation << 48, frame);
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

static uint32_t intern_frame(const struct capture *capture, uintptr_t frame)
{
    uint64_t key = frame_key(capture, frame);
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
static __attribute__((noinline)) uint32_t intern_stack(const struct capture *capture)
{
    uint64_t paths[TRACE_MAX_DEPTH];
    uint64_t path = RECORD_STACK;
    for (size_t i = capture->count; i-- > 0;)
        paths[i] = path = hash_fold(path, frame_key(capture, capture->frames[i]));
    uint32_t stack = 0;
    size_t unknown = 0;
    while (unknown < capture->count && !(stack = recorder_lookup(paths[unknown])))
        unknown++;
    while (unknown-- > 0) {
        struct stack_record record = {intern_frame(capture, capture->frames[unknown]), stack};
        stack = recorder_define(paths[unknown], RECORD_STACK, &record, sizeof record, NULL);
    }
    return stack;
}

/* Not inlined, so that its large frame is only made once there is known to be room. */
static __attribute__((noinline)) uint32_t capture_and_intern(const char *call,
                                                             struct address_range stack)
{
    struct capture capture;
    fork_guard_enter();
    bool may_call_loader = !fork_guard_loader_may_be_locked();
    if (may_call_loader)
        notice_new_modules();
    capture.call = call;
    capture.python = python_runtime();
    capture.interpreter = capture.python ? capture.python->interpreter : (struct address_range){0};
    capture.recorder = (struct address_range){recorder_start_address, recorder_end_address};
    capture.generation = modules_generation();
    python_stack_read(capture.python, &capture.python_stack, TRACE_MAX_PYTHON_FRAMES);
    begin_merging(&capture);
    if (may_call_loader)
        walk(&capture, stack);
    else
        recorder_note_gap(GAP_NO_NATIVE_STACKS,
                          "it was forked while another thread was in the loader");
    merge_python(&capture, SIZE_MAX);
    uint32_t number = intern_stack(&capture);
    fork_guard_leave();
    return number;
}

static bool has_room(struct address_range stack)
{
    return stack.end && (uintptr_t)__builtin_frame_address(0) - stack.start >= STACK_NEEDED;
}

bool stack_has_room(void)
{
    return has_room(thread_stack());
}

uint32_t stack_capture(const char *call)
{
    struct address_range stack = thread_stack();
    if (has_room(stack))
        return capture_and_intern(call, stack);
    recorder_note_gap(GAP_NO_NATIVE_STACKS,
                      "a thread had under 48 KB of stack left, or was on a fiber's");
    return 0;
}

static __attribute__((noinline)) uint64_t hash_python_frames(size_t frames,
                                                             enum python_precision precision)
{
    const struct python_runtime *python = python_runtime();
    struct python_stack stack;
    uint64_t hash = 0;
    python_stack_read(python, &stack, frames);
    for (size_t i = 0; i < stack.frame_count; i++) {
        const struct python_frame *frame = &stack.frames[i];
        uint32_t place = precision == BY_INSTRUCTION ? (uint32_t)frame->instruction : 0;
        if (precision == BY_LINE)
            place = python_code_line(python->layout, frame->code, frame->instruction);
        hash = hash_word(hash_word(hash, (uintptr_t)frame->code), place);
    }
    return hash;
}

uint64_t stack_python_position(size_t frames, enum python_precision precision)
{
    return stack_has_room() ? hash_python_frames(frames, precision) : 0;
}

struct owner_search {
    uintptr_t place, owner;
};

static bool find_owner(uintptr_t address, struct address_range frame, void *data)
{
    struct owner_search *search = data;
    if (range_holds(frame, search->place))
        search->owner = address;
    return !search->owner;
}

bool stack_address_is_in_job_frame(uintptr_t place)
{
    struct address_range stack = thread_stack();
    struct owner_search search = {place, 0};
    if (range_holds(stack, place) && !fork_guard_loader_may_be_locked())
        unwinder_walk(stack, find_owner, &search);
    return search.owner && !range_holds(module_range((uintptr_t)stack_capture), search.owner);
}

static uint32_t push_frame(uint32_t caller, uint32_t frame)
{
    uint64_t key = hash_word(hash_word(caller, RECORD_STACK), frame);
    struct stack_record record = {frame, caller};
    return frame ? recorder_intern(key, RECORD_STACK, &record, sizeof record, NULL) : caller;
}

uint32_t stack_capture_through(uint32_t frame, const char *call)
{
    uint32_t caller = push_frame(stack_capture(NULL), frame);
    return push_frame(caller, recorder_intern(call_frame_key(call), RECORD_CALL_FRAME, NULL, 0,
                                              (const char *[]){call, NULL}));
}

uint32_t stack_push_line(uint32_t caller, const char *file, const char *function, uint32_t line)
{
    uint64_t key = hash_bytes(hash_word(RECORD_PYTHON_FRAME, line), file, strlen(file));
    key = hash_bytes(key, function, strlen(function));
    struct python_frame_record record = {line};
    return push_frame(caller, recorder_intern(key, RECORD_PYTHON_FRAME, &record, sizeof record,
                                              (const char *[]){file, function, NULL}));
}

uint32_t stack_push_python_frame(uint32_t caller, struct python_frame frame)
{
    const struct python_layout *layout = python_runtime()->layout;
    uint64_t key = python_frame_key(layout, &frame);
    uint32_t number = recorder_lookup(key);
    return push_frame(caller, number ? number : define_python_frame(key, layout, &frame));
}

uint32_t stack_of_python_frame(struct python_frame frame)
{
    return stack_push_python_frame(0, frame);
}

uint32_t stack_of_name(const char *name)
{
    return push_frame(0,
                      recorder_define(0, RECORD_CALL_FRAME, NULL, 0, (const char *[]){name, NULL}));
}
