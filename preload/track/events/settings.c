#include "track/events/settings.h"

#include <pthread.h>
#include <string.h>

#include "base/hash.h"
#include "loader/fork_guard.h"
#include "stack/saved_stack.h"
#include "stack/stack.h"
#include "track/events/events.h"
#include "track/events/progress.h"
#include "write/recorder.h"

enum {
    VALUE_SIZE = 256,
    KNOWN_VALUES = 8,       /* of one setting. Any further one is treated as if it were not new. */
    RECORDS_PER_STEP = 512, /* of one setting */
    FRAMES_OF_A_PLACE = 6,  /* enough to reach past a context manager */
};

static_assert(SETTING_COUNT <= 32, "a set of settings is one word");

struct known_value {
    uint64_t hash;
    uint64_t place; /* where it was set, when it was last written with a stack */
};

/* Values and places are compared by their hashes. */
struct slot {
    char text[VALUE_SIZE];
    uint64_t value, written_value; /* 0 for none */
    struct known_value known[KNOWN_VALUES];
    uint64_t step; /* that `records` counts */
    unsigned records;
    uint64_t place; /* of `stack`, or 0 if that is not where the present value was set */
    struct saved_stack stack;
};

_Atomic uint32_t settings_due;
static _Atomic uint32_t unwritten; /* a bit for each whose value is not the trace's */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct slot slots[SETTING_COUNT];

/* The entry of the present value, else an empty one, else NULL. */
static struct known_value *entry_for_value(struct slot *slot)
{
    for (size_t i = 0; i < KNOWN_VALUES; i++)
        if (slot->known[i].hash == slot->value || !slot->known[i].hash)
            return &slot->known[i];
    return NULL;
}

static unsigned records_in_this_step(struct slot *slot)
{
    if (slot->step != progress_step())
        slot->records = 0;
    slot->step = progress_step();
    return slot->records;
}

/* A record with no stack is taken to be from the same place as the last one with its value. */
static void save_place_if_new(struct slot *slot, const struct known_value *known)
{
    uint64_t place = stack_python_position(FRAMES_OF_A_PLACE, BY_INSTRUCTION);
    if (known && known->place == place)
        return;
    saved_stack_take(&slot->stack);
    slot->place = place;
}

static void set_bit(_Atomic uint32_t *set, enum setting_name name, bool is_member)
{
    uint32_t others = atomic_load_explicit(set, memory_order_relaxed) & ~(1U << name);
    atomic_store_explicit(set, others | (uint32_t)is_member << name, memory_order_relaxed);
}

static void change_value(enum setting_name name, bool has_place)
{
    struct slot *slot = &slots[name];
    struct known_value *known = entry_for_value(slot);
    bool is_new = known && !known->hash;
    if (is_new)
        known->hash = slot->value;
    bool is_unwritten = slot->value != slot->written_value;
    bool is_due =
        is_unwritten &&
        (is_new || (events_step_is_examined() && records_in_this_step(slot) <= RECORDS_PER_STEP));
    slot->place = 0;
    if (is_due && has_place)
        save_place_if_new(slot, known);
    set_bit(&unwritten, name, is_unwritten);
    set_bit(&settings_due, name, is_due);
}

static void update(enum setting_name name, const char *text, bool has_place)
{
    struct slot *slot = &slots[name];
    size_t length = strnlen(text, VALUE_SIZE - 1);
    uint64_t value = hash_bytes(RECORD_SETTING, text, length) | 1;
    pthread_mutex_lock(&lock);
    if (value != slot->value) {
        memcpy(slot->text, text, length);
        slot->text[length] = '\0';
        slot->value = value;
        change_value(name, has_place);
    }
    pthread_mutex_unlock(&lock);
}

void settings_set(enum setting_name name, const char *value)
{
    /* A script may set a variable before anything else has made the recorder look for Python. */
    if (!python_runtime() && !recorder_has_trace()) {
        fork_guard_enter();
        if (!fork_guard_loader_may_be_locked())
            python_runtime_discover();
        fork_guard_leave();
    }
    update(name, value, true);
}

void settings_note(enum setting_name name, const char *value)
{
    update(name, value, false);
}

static void write_setting(enum setting_name name)
{
    struct slot *slot = &slots[name];
    struct known_value *known = entry_for_value(slot);
    bool gives_up = records_in_this_step(slot) == RECORDS_PER_STEP;
    struct setting_record record = {.name = name, .flags = gives_up ? SETTING_IS_UNKNOWN : 0};
    if (slot->place && !gives_up) {
        record.stack = saved_stack_write(&slot->stack);
        if (known)
            known->place = slot->place;
    }
    recorder_define(0, RECORD_SETTING, &record, sizeof record,
                    (const char *[]){gives_up ? "" : slot->text, NULL});
    slot->records++;
    slot->written_value = gives_up ? 0 : slot->value;
    set_bit(&unwritten, name, gives_up);
}

void settings_write_due(void)
{
    pthread_mutex_lock(&lock);
    uint32_t due = atomic_exchange(&settings_due, 0);
    for (enum setting_name name = 0; name < SETTING_COUNT; name++)
        if (due & 1U << name)
            write_setting(name);
    pthread_mutex_unlock(&lock);
}

void settings_end_step(void)
{
    if (!unwritten || recorder_only_counts())
        return;
    pthread_mutex_lock(&lock);
    settings_due = unwritten;
    pthread_mutex_unlock(&lock);
}

/* The child has its parent's settings, and a trace that has none of them yet. */
void settings_reset_after_fork(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (enum setting_name name = 0; name < SETTING_COUNT; name++) {
        struct slot *slot = &slots[name];
        if (!slot->value)
            continue;
        slot->written_value = slot->records = 0;
        for (size_t i = 0; i < KNOWN_VALUES; i++)
            slot->known[i].place = 0;
        set_bit(&unwritten, name, true);
    }
    settings_due = unwritten;
}
