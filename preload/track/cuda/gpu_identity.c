#include "track/cuda/gpu_identity.h"

#include <stddef.h>
#include <stdio.h>

#include "track/events/settings.h"

enum {
    MAX_DEVICES = 64,
    NO_DEVICE = -1,
};

/* The struct differs between CUDA 12 and 13, but these members are in the same places in both. */
static_assert(offsetof(struct cudaDeviceProp, name) == 0, "cudaDeviceProp");
static_assert(offsetof(struct cudaDeviceProp, major) == 360, "cudaDeviceProp");

static struct {
    atomic_bool is_claimed, is_filled;
    char name[96], capability[24];
} devices[MAX_DEVICES];

static atomic_int first_asked = NO_DEVICE, first_used = NO_DEVICE;

static void note_jobs_device(void)
{
    int device = first_used == NO_DEVICE ? first_asked : first_used;
    if (device < 0 || device >= MAX_DEVICES || !devices[device].is_filled)
        return;
    settings_note(SETTING_GPU_NAME, devices[device].name);
    settings_note(SETTING_GPU_CAPABILITY, devices[device].capability);
}

void gpu_identity_note_properties(int device, const struct cudaDeviceProp *properties)
{
    if (device < 0 || device >= MAX_DEVICES || atomic_exchange(&devices[device].is_claimed, true))
        return;
    snprintf(devices[device].name, sizeof devices[device].name, "%.95s", properties->name);
    snprintf(devices[device].capability, sizeof devices[device].capability, "%d.%d",
             properties->major, properties->minor);
    devices[device].is_filled = true;
    atomic_compare_exchange_strong(&first_asked, &(int){NO_DEVICE}, device);
    note_jobs_device();
}

void gpu_identity_note_tensor(int device)
{
    if (first_used == NO_DEVICE &&
        atomic_compare_exchange_strong(&first_used, &(int){NO_DEVICE}, device))
        note_jobs_device();
}
