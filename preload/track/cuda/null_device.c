#include "track/cuda/null_device.h"

#include <stdlib.h>

#include "api/null_settings.h"
#include "base/config.h"
#include "base/hash.h"
#include "format/launch.h"
#include "track/host/host_allocs.h"
#include "track/host/host_clock.h"
#include "write/recorder.h"

static THREAD_LOCAL uint64_t hidden_ns, hidden_since;
static THREAD_LOCAL uint64_t rank_wait_ns; /* since then */
static _Atomic enum null_values described = VALUES_COUNT;
static bool zeros_were_chosen;
static atomic_bool has_tensors;

static void note_wait_for_ranks(uint64_t ns)
{
    rank_wait_ns += ns;
    host_clock_credit(HOST_RANKS, ns);
}

static void end_hidden_work(void)
{
    uint64_t spent_ns = elapsed_ns() - hidden_since;
    hidden_ns += spent_ns;
    host_clock_credit(HOST_STAND_IN, spent_ns > rank_wait_ns ? spent_ns - rank_wait_ns : 0);
    rank_wait_ns = 0;
}

/* Every hook does nothing while the recorder is entered. */
static bool hide_work(bool hidden)
{
    bool was_hidden = recorder_is_entered;
    if (hidden && !was_hidden)
        hidden_since = elapsed_ns();
    else if (was_hidden && !hidden)
        end_hidden_work();
    recorder_is_entered = hidden;
    return was_hidden;
}

void null_device_attach(void)
{
    if (config.null_device) {
        config.null_device->hide_work = hide_work;
        config.null_device->discount_host_allocs = host_allocs_discount;
        config.null_device->note_wait_for_ranks = note_wait_for_ranks;
        zeros_were_chosen = null_values_named(getenv(VARIABLE_VALUES)) == VALUES_ZEROS;
    }
}

void null_device_note_tensor(void)
{
    if (!has_tensors)
        has_tensors = true;
}

void null_device_describe(void)
{
    const struct null_status *status = config.null_device;
    if (!status)
        return;
    if (status->unimplemented)
        recorder_note_gap(GAP_NULL_DEVICE_CALL, status->unimplemented);
    if (status->why_zeros)
        recorder_note_gap(GAP_NO_VALUES, status->why_zeros);
    else if (has_tensors && !status->values_were_started && !zeros_were_chosen)
        recorder_note_gap(GAP_NO_VALUES, "PyTorch started CUDA without loading the hook, which "
                                         "needs Python and a supported PyTorch");
    struct null_device_record record = {status->values};
    if (status->gpu && recorder_has_trace() &&
        atomic_exchange(&described, record.values) != record.values)
        recorder_define(0, RECORD_NULL_DEVICE, &record, sizeof record,
                        (const char *[]){status->gpu, NULL});
}

uint32_t null_device_cause_of_read(void)
{
    const char *cause = config.null_device ? config.null_device->cause_of_last_read() : NULL;
    if (!cause)
        return 0;
    uint64_t key = hash_word(RECORD_CAUSE, (uintptr_t)cause);
    return recorder_intern(key, RECORD_CAUSE, NULL, 0, (const char *[]){cause, NULL});
}

uint64_t null_device_hidden_ns(void)
{
    return hidden_ns;
}

void null_device_reset_after_fork(void)
{
    described = VALUES_COUNT;
}
