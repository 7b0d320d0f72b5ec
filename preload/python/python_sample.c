#include "python/python_sample.h"

#include "base/compiler.h"
#include "base/hash.h"
#include "base/own_memory.h"
#include "python/python_code.h"
#include "python/python_code_copy.h"

enum {
    FRAME_ROOM = 128,
    KNOWN_FRAMES = 2048,
};

static const struct {
    const char *folder;
    enum code_owner owner;
} owners[] = {
    {"/torch/nn/", CODE_OF_MODEL},
    {"/torch/autograd/", CODE_OF_MODEL},
    {"/torch/_dynamo/", CODE_OF_MODEL},
    {"/torch/optim/", CODE_OF_OPTIMIZER},
};

static const struct python_runtime *python;
static struct sampled_frame known[KNOWN_FRAMES]; /* by code and instruction */
static const char *last_root;

void python_sample_begin(const struct python_runtime *runtime)
{
    python = runtime;
    memset(known, 0, sizeof known);
}

/* Returns the line's key. */
static uint64_t name_line(const char *copy, int32_t instruction, struct sampled_line *out)
{
    python_code_file(python->layout, copy, out->file, sizeof out->file);
    python_code_name(python->layout, copy, out->function, sizeof out->function);
    out->line = python_code_line(python->layout, copy, instruction);
    return hash_bytes(hash_bytes(out->line, out->file, strlen(out->file)), out->function,
                      strlen(out->function));
}

bool python_sample_name(const struct sampled_frame *frame, struct sampled_line *out)
{
    uint64_t fingerprint;
    const char *copy = python_code_copy(python, frame->code, &fingerprint);
    return copy && name_line(copy, frame->instruction, out) == frame->line_key;
}

static enum code_owner owner_of(const char *file)
{
    for (size_t i = 0; i < LENGTH(owners); i++)
        if (strstr(file, owners[i].folder))
            return owners[i].owner;
    return CODE_OF_OTHERS;
}

static bool learn(const char *code, int32_t instruction, struct sampled_frame *out)
{
    const struct python_layout *layout = python->layout;
    struct sampled_frame frame = {.code = code, .instruction = instruction, .has_started = true};
    const char *copy = python_code_copy(python, code, &frame.fingerprint);
    if (!copy)
        return false;
    if (layout->code_bytecode) {
        /* A frame that is being replaced may have one function's code and another's position. */
        if (instruction >= int_at(copy, layout->object_size))
            return false;
        frame.has_started = instruction >= int_at(copy, layout->code_first_traceable);
    }
    struct sampled_line line;
    frame.line_key = name_line(copy, instruction, &line);
    frame.owner = owner_of(line.file);
    frame.iteration.role = python_iteration_role(layout, copy);
    frame.opcode_address =
        python_code_instruction(layout, layout->code_bytes ? copy : code, instruction);
    if (!own_memory_read(&frame.iteration.opcode, frame.opcode_address, 1))
        return false;
    *out = frame;
    return true;
}

static struct sampled_frame *slot_of(const char *code, int32_t instruction)
{
    return &known[hash_word((uintptr_t)code, (uint64_t)instruction << 48) % KNOWN_FRAMES];
}

/* NULL if it cannot be read. */
static const char *read_pointer(const char *object, size_t offset)
{
    const char *value;
    return object && own_memory_read((void *)&value, object + offset, sizeof value) ? value : NULL;
}

static int64_t instruction_of(const char *frame, const char *code)
{
    const struct python_layout *layout = python->layout;
    if (!layout->code_bytecode)
        return int_at(frame, layout->frame_position);
    uintptr_t bytecode = (uintptr_t)code + layout->code_bytecode;
    int32_t copy = layout->frame_bytecode_index ? int_at(frame, layout->frame_bytecode_index) : 0;
    if (copy > 0)
        bytecode = (uintptr_t)read_pointer(read_pointer(code, layout->code_bytecode_copies),
                                           sizeof(size_t) + (size_t)copy * sizeof(void *));
    return (int64_t)(size_at(frame, layout->frame_position) - bytecode) / 2;
}

/* `frame` is a copy. */
static bool add_frame(const char *frame, struct python_sample *sample)
{
    const struct python_layout *layout = python->layout;
    if (python_frame_is_shim(layout, frame)) {
        if (sample->count > 0)
            sample->frames[sample->count - 1].iteration.is_inlined = false;
        return true;
    }
    const char *code = python_untagged(pointer_at(frame, layout->frame_code));
    int64_t instruction = instruction_of(frame, code);
    if (!code || instruction < -1 || instruction > INT32_MAX)
        return false;
    struct sampled_frame *slot = slot_of(code, (int32_t)instruction);
    if ((slot->code != code || slot->instruction != instruction) &&
        !learn(code, (int32_t)instruction, slot))
        return false;
    if (slot->has_started || frame[layout->frame_owner] == OWNED_BY_GENERATOR) {
        sample->frames[sample->count] = *slot;
        sample->frames[sample->count++].iteration.is_inlined =
            !python_frame_is_entry(layout, frame);
    }
    return true;
}

static const char *top_frame(const char *thread)
{
    const struct python_layout *layout = python->layout;
    bool is_in_cframe = layout->thread_cframe && layout->minor > 10;
    return read_pointer(is_in_cframe ? read_pointer(thread, layout->thread_cframe) : thread,
                        layout->top_frame);
}

/* Follows the links with nothing else between the reads, so that frames have little time to change.
 * Returns how many it copied, or 0. */
static size_t copy_frames(const char *thread, char (*copies)[FRAME_ROOM])
{
    const struct python_layout *layout = python->layout;
    size_t size =
        layout->minor == 10 ? layout->frame_position + sizeof(int32_t) : layout->frame_locals;
    size_t count = 0;
    const char *root = NULL;
    own_memory_refresh();
    for (const char *frame = top_frame(thread); frame;) {
        if (count == MAX_FRAME_LINKS)
            return count;
        if (frame == root || !own_memory_read_cached(copies[count], frame, size))
            return 0;
        root = frame;
        frame = pointer_at(copies[count++], layout->frame_previous);
    }
    /* A frame that has just yielded or returned has lost its caller, and looks like the outermost.
     * The real one is the same from one walk to the next. */
    bool is_whole = root == last_root;
    last_root = root;
    return is_whole ? count : 0;
}

/* The index of the outermost copy that is the model's, or 0. It uses `sample` as scratch space. */
static size_t find_model(char (*copies)[FRAME_ROOM], size_t count, struct python_sample *sample)
{
    for (size_t i = count <= TRACE_MAX_PYTHON_FRAMES ? count : 0; i-- > 0;) {
        sample->count = 0;
        if (add_frame(copies[i], sample) && sample->count &&
            sample->frames[0].owner == CODE_OF_MODEL)
            return i;
    }
    return 0;
}

bool python_sample_read(const char *thread, bool enters_model, struct python_sample *sample)
{
    static char copies[MAX_FRAME_LINKS][FRAME_ROOM];
    size_t count = copy_frames(thread, copies);
    size_t first = enters_model ? 0 : find_model(copies, count, sample);
    sample->count = 0;
    for (size_t i = first; i < count && sample->count < TRACE_MAX_PYTHON_FRAMES; i++)
        if (!add_frame(copies[i], sample))
            return false;
    return sample->count > 0;
}

static bool is_current(const struct sampled_frame *frame, bool needs_opcode)
{
    uint8_t opcode = frame->iteration.opcode;
    return python_code_fingerprint(python, frame->code) == frame->fingerprint &&
           (!needs_opcode || own_memory_read(&opcode, frame->opcode_address, 1)) &&
           opcode == frame->iteration.opcode;
}

bool python_sample_verify(const struct python_sample *sample, size_t first)
{
    bool is_verified = true;
    for (size_t i = first; i < sample->count; i++) {
        const struct sampled_frame *frame = &sample->frames[i];
        if (!is_current(frame, i > 0 && !frame[-1].iteration.is_inlined)) {
            slot_of(frame->code, frame->instruction)->code = NULL;
            is_verified = false;
        }
    }
    return is_verified;
}
