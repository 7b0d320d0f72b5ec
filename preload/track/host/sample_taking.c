#include "track/host/sample_taking.h"

#include "stack/stack.h"
#include "track/events/events.h"
#include "track/events/progress.h"
#include "track/host/host_clock.h"

enum {
    MAX_TRIES = 8
};

static const char *_Atomic thread_state;
/* The frames that ask an iterator even as a step ends. Those iterators hold the loop itself. */
static atomic_int askers_around_loop;

static struct python_sample stack;
static size_t first_kept;

void sample_taking_follow_thread(const struct python_runtime *python)
{
    thread_state = python->is_initialized() ? python->this_thread_state() : NULL;
    if (events_step_is_examined() && stack_has_room())
        askers_around_loop = __builtin_popcountll(python_asking_frames());
}

/* The part that the trainer is in, or HOST_BLOCKED if its time is accounted for in another way. */
static enum host_part sampled_part(void)
{
    enum host_part part = host_state.part;
    bool is_running = (part == HOST_RUNNING || part == HOST_INPUT) && !host_state.is_in_block;
    return is_running && progress_phase() == 0 ? part : HOST_BLOCKED;
}

/* The frame by which the model or the optimizer was entered, or SIZE_MAX. An optimizer counts only
 * while its own code runs, since its closure may hold the whole step. */
static size_t find_model_entry(void)
{
    bool is_in_optimizer = stack.frames[0].owner == CODE_OF_OPTIMIZER;
    for (size_t i = stack.count; i-- > 0;) {
        enum code_owner owner = stack.frames[i].owner;
        if (owner == CODE_OF_MODEL || (owner == CODE_OF_OPTIMIZER && is_in_optimizer))
            return i;
    }
    return SIZE_MAX;
}

/* The innermost frame is left out. At a loop's head it is most often only counting a range. */
static uint64_t asking_frames_from(size_t first)
{
    struct iteration_frame frames[PYTHON_ASKING_FRAMES];
    size_t count = 0;
    for (; count < LENGTH(frames) && first + count < stack.count; count++)
        frames[count] = stack.frames[first + count].iteration;
    return python_asking_mask(python_runtime()->layout, frames, count) & ~(uint64_t)1;
}

static void classify(struct sample *sample)
{
    size_t entry = find_model_entry();
    first_kept = entry == SIZE_MAX ? 0 : entry;
    sample->kind = entry == SIZE_MAX ? SAMPLE_OF_LOOP : SAMPLE_OF_MODEL;
    sample->asking_frames = asking_frames_from(first_kept);
    /* A loop over the model's parameters asks an iterator, but not for input. */
    if (sample->kind == SAMPLE_OF_MODEL)
        sample->asking_frames &= ~(uint64_t)2;
    if (sample->part == HOST_INPUT ||
        __builtin_popcountll(sample->asking_frames) > askers_around_loop) {
        sample->kind = SAMPLE_OF_INPUT;
        /* A transform may be a module. The mask must still reach the frame that asks. */
        if (stack.count <= PYTHON_ASKING_FRAMES) {
            first_kept = 0;
            sample->asking_frames = asking_frames_from(0);
        }
    }
}

bool sample_take(struct sample *sample)
{
    bool is_input = false;
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        sample->part = sampled_part();
        if (sample->part == HOST_BLOCKED)
            return false;
        bool enters_model = is_input || sample->part == HOST_INPUT;
        if (!python_sample_read(thread_state, enters_model, &stack) ||
            sampled_part() != sample->part)
            continue;
        classify(sample);
        if (sample->kind == SAMPLE_OF_MODEL)
            return false;
        is_input = sample->kind == SAMPLE_OF_INPUT;
        bool lacks_detail = is_input && !enters_model && stack.frames[0].owner == CODE_OF_MODEL;
        if (!lacks_detail && python_sample_verify(&stack, first_kept))
            return true;
    }
    return false;
}

void sample_keep(struct sample sample)
{
    samples_add(sample, stack.frames + first_kept, stack.count - first_kept);
}
