#include "track/cuda/handles.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/address_map.h"
#include "base/hash.h"
#include "write/recorder.h"

/* Entries are not removed when a handle is destroyed: a kernel at its address replaces them, and a
 * library's handle does once its stream is set. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct address_map kernel_frames, frame_names, streams, math_modes;

static void set(struct address_map *map, const void *handle, uintptr_t value)
{
    pthread_mutex_lock(&lock);
    if (handle && value)
        address_map_put(map, (uintptr_t)handle, value);
    else
        address_map_remove(map, (uintptr_t)handle);
    pthread_mutex_unlock(&lock);
}

static uintptr_t get(const struct address_map *map, const void *handle)
{
    pthread_mutex_lock(&lock);
    uintptr_t value = address_map_get(map, (uintptr_t)handle);
    pthread_mutex_unlock(&lock);
    return value;
}

static void keep_name(uintptr_t frame, const char *name)
{
    pthread_mutex_lock(&lock);
    char *copy = address_map_get(&frame_names, frame) ? NULL : strndup(name, TRACE_MAX_STRING - 1);
    if (copy && !address_map_put(&frame_names, frame, (uintptr_t)copy))
        free(copy);
    pthread_mutex_unlock(&lock); /* NOLINT(clang-analyzer-unix.Malloc): the map has it */
}

void handles_name_kernel(const void *kernel, const char *name)
{
    uint64_t key = hash_bytes(RECORD_NATIVE_FRAME, name, strlen(name));
    uintptr_t frame = recorder_intern(key, RECORD_NATIVE_FRAME, NULL, 0,
                                      (const char *[]){"", name, LIBRARY_KERNEL, NULL});
    if (frame)
        keep_name(frame, name);
    set(&kernel_frames, kernel, frame);
}

const char *handles_kernel_name(const void *kernel)
{
    uintptr_t frame = handles_kernel_frame(kernel);
    return frame ? (const char *)get(&frame_names, (const void *)frame) : NULL;
}

void handles_copy_name(const void *kernel, const void *from)
{
    set(&kernel_frames, kernel, get(&kernel_frames, from));
}

uint32_t handles_kernel_frame(const void *kernel)
{
    return kernel ? (uint32_t)get(&kernel_frames, kernel) : 0;
}

void handles_set_stream(const void *handle, void *stream)
{
    set(&streams, handle, (uintptr_t)stream);
}

void *handles_stream(const void *handle)
{
    return (void *)get(&streams, handle);
}

void handles_set_math_mode(const void *handle, int mode)
{
    set(&math_modes, handle, (unsigned)mode);
}

int handles_math_mode(const void *handle)
{
    return (int)get(&math_modes, handle);
}

void handles_reset_after_fork(void)
{
    /* Another thread may have been moving a map, so they are left behind, not unmapped. */
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    kernel_frames = frame_names = streams = math_modes = (struct address_map){0};
}
