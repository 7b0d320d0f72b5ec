#include "interpose/collectives/groups.h"

#include <pthread.h>

#include "base/config.h"
#include "base/hash.h"
#include "write/recorder.h"

enum {
    CAPACITY = 8192,
    MAX_PROBES = 64,
};

/* A group or a store, by its address; or a count of the gloo groups that had one name. */
static struct entry {
    uintptr_t handle;
    uint64_t key;
    uint32_t number;
    uint32_t children;
} entries[CAPACITY];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_used;

/* With no room, an old entry is lost. Its group is then unknown, which the report says. */
static struct entry *entry_for(uintptr_t handle)
{
    size_t first = hash_word(0, handle);
    for (size_t probe = 0; probe < MAX_PROBES; probe++) {
        struct entry *entry = &entries[(first + probe) % CAPACITY];
        if (!entry->handle || entry->handle == handle)
            return entry;
    }
    return &entries[first % CAPACITY];
}

static struct entry *find(const void *handle)
{
    struct entry *entry = entry_for((uintptr_t)handle);
    return handle && entry->handle == (uintptr_t)handle ? entry : NULL;
}

static void put(struct entry entry)
{
    is_used = true;
    *entry_for(entry.handle) = entry;
}

static void define(const void *handle, struct group_record group)
{
    char host[TRACE_MAX_STRING];
    config_host_id(host, sizeof host);
    uint32_t number =
        recorder_define(0, RECORD_GROUP, &group, sizeof group, (const char *[]){host, NULL});
    put((struct entry){(uintptr_t)handle, group.key, number, 0});
}

void groups_add(const void *handle, struct group_record group)
{
    pthread_mutex_lock(&lock);
    if (handle)
        define(handle, group);
    pthread_mutex_unlock(&lock);
}

uint32_t groups_number(const void *handle)
{
    pthread_mutex_lock(&lock);
    const struct entry *entry = find(handle);
    uint32_t number = entry ? entry->number : 0;
    pthread_mutex_unlock(&lock);
    return number;
}

void groups_split(const void *parent, const void *child, int32_t colour, int32_t order)
{
    pthread_mutex_lock(&lock);
    struct entry *known = find(parent);
    uint64_t split = known ? hash_word(known->key, ++known->children) : 0;
    if (known && child)
        define(child, (struct group_record){.key = hash_word(split, (uint32_t)colour),
                                            .parent = known->number,
                                            .place = order,
                                            .backend = BACKEND_NCCL});
    else if (find(child))
        find(child)->number = 0;
    pthread_mutex_unlock(&lock);
}

void groups_add_store(const void *store, const void *inner, uint64_t prefix)
{
    pthread_mutex_lock(&lock);
    const struct entry *known = find(inner);
    put((struct entry){(uintptr_t)store, hash_word(hash_word(0, known ? known->key : 0), prefix), 0,
                       0});
    pthread_mutex_unlock(&lock);
}

void groups_add_on_store(const void *handle, const void *store, int32_t rank, int32_t size)
{
    pthread_mutex_lock(&lock);
    const struct entry *known = find(store);
    uint64_t name = hash_word(known ? known->key : 0, (uint32_t)size) |
                    1; /* odd, so it cannot equal a handle */
    /* Names are used again after a process group is destroyed. */
    const struct entry *earlier = find((const void *)name);
    uint32_t uses = (earlier ? earlier->children : 0) + 1;
    put((struct entry){name, 0, 0, uses});
    define(handle, (struct group_record){.key = hash_word(name, uses),
                                         .size = (uint32_t)size,
                                         .place = rank,
                                         .backend = BACKEND_GLOO});
    pthread_mutex_unlock(&lock);
}

void groups_reset_after_fork(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (is_used)
        memset(entries, 0, sizeof entries);
    is_used = false;
}
