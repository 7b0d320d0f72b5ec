/* Another thread's Python frames, read while it runs: no GIL, no signal, no allocation. Frames
 * change and code objects are freed meanwhile, so every read goes through own_memory.h and is
 * checked. Only that header's thread may call these. */
#pragma once

#include "python/python_frames.h"
#include "python/python_iteration.h"

enum code_owner {
    CODE_OF_OTHERS = 0,
    CODE_OF_MODEL,     /* PyTorch's modules, autograd and compiler */
    CODE_OF_OPTIMIZER, /* torch.optim */
};

struct sampled_frame {
    const char *code;
    uint64_t fingerprint; /* as python_code_fingerprint gives it */
    uint64_t line_key;    /* a hash of its file, function and line */
    const char *opcode_address;
    int32_t instruction;
    struct iteration_frame iteration;
    enum code_owner owner;
    bool has_started;
};

struct python_sample {
    struct sampled_frame frames[TRACE_MAX_PYTHON_FRAMES]; /* innermost first */
    size_t count;
};

struct sampled_line {
    char file[TRACE_MAX_STRING], function[1024];
    uint32_t line;
};

/* Call before the others. It forgets what they have learnt. */
void python_sample_begin(const struct python_runtime *python);

/* `thread` is a PyThreadState. False if its frames changed too much; another try may do. To be
 * cheap, this trusts what it has learnt about the code at an address, and may leave out what
 * the model calls unless `enters_model`. */
bool python_sample_read(const char *thread, bool enters_model, struct python_sample *sample);

/* Checks that trust, for the frames from `first` outwards. After false, read again. */
bool python_sample_verify(const struct python_sample *sample, size_t first);

/* False if the frame's code has gone. */
bool python_sample_name(const struct sampled_frame *frame, struct sampled_line *out);
