#include "nulldev/kernels/modules.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "nulldev/core/marks.h"

/* Its address is the kernel's handle. */
struct named_kernel {
    struct named_kernel *next;
    char name[];
};

struct null_module {
    struct named_kernel *kernels;
    char image[];
};

/* PyTorch registers tens of thousands of kernels, so a kernel's code is parsed only at its first
 * opaque launch. */
struct registration {
    const void *handle;
    const char *name;
    const void *image;
    struct null_kernel *kernel;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct registration *registrations;
static size_t count, capacity;

static void make_room(void)
{
    size_t larger = capacity ? 2 * capacity : 1024;
    bool was_hidden = null_hide_work(true);
    struct registration *moved = realloc(registrations, larger * sizeof *moved);
    null_hide_work(was_hidden);
    if (moved) {
        registrations = moved;
        capacity = larger;
    }
}

static void add_registration(const void *handle, const char *name, const void *image)
{
    if (count == capacity)
        make_room();
    if (count < capacity)
        registrations[count++] = (struct registration){handle, name, image, NULL};
}

static void remove_registrations(const void *image)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (registrations[i].image == image)
            free(registrations[i].kernel);
        else
            registrations[kept++] = registrations[i];
    }
    count = kept;
}

void null_register_kernel(const void *handle, const char *name, const void *image)
{
    pthread_mutex_lock(&lock);
    add_registration(handle, name, image);
    pthread_mutex_unlock(&lock);
}

/* Searches the newest first. Extensions register last, and a library may be loaded at the address
 * of one that was unloaded. */
const struct null_kernel *null_kernel_of(const void *handle)
{
    const struct null_kernel *kernel = NULL;
    pthread_mutex_lock(&lock);
    for (size_t i = count; !kernel && i-- > 0;) {
        struct registration *each = &registrations[i];
        if (each->handle == handle && !each->kernel)
            each->kernel = null_kernel_new(each->name, each->image);
        kernel = each->handle == handle ? each->kernel : NULL;
    }
    pthread_mutex_unlock(&lock);
    return kernel;
}

enum null_module_status null_module_load(struct null_module **module, const void *image)
{
    if (!module || !image)
        return NULL_MODULE_INVALID_VALUE;
    size_t size = null_image_size(image);
    *module = calloc(1, sizeof **module + size);
    if (!*module)
        return NULL_MODULE_OUT_OF_MEMORY;
    memcpy((*module)->image, image, size);
    return NULL_MODULE_SUCCESS;
}

enum null_module_status null_module_load_file(struct null_module **module, const char *path)
{
    if (!module || !path)
        return NULL_MODULE_INVALID_VALUE;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return NULL_MODULE_FILE_NOT_FOUND;
    struct stat status;
    *module = fstat(file, &status) == 0 ? calloc(1, sizeof **module + status.st_size + 1) : NULL;
    bool was_read = *module && read(file, (*module)->image, status.st_size) == status.st_size;
    close(file);
    if (was_read && null_image_is_whole((*module)->image, status.st_size))
        return NULL_MODULE_SUCCESS;
    free(*module);
    *module = NULL;
    return NULL_MODULE_INVALID_IMAGE;
}

enum null_module_status null_module_unload(struct null_module *module)
{
    if (!module)
        return NULL_MODULE_INVALID_HANDLE;
    pthread_mutex_lock(&lock);
    remove_registrations(module->image);
    pthread_mutex_unlock(&lock);
    for (struct named_kernel *kernel = module->kernels, *next; kernel; kernel = next) {
        next = kernel->next;
        free(kernel);
    }
    free(module);
    return NULL_MODULE_SUCCESS;
}

static struct named_kernel *find_or_add_kernel(struct null_module *module, const char *name)
{
    for (struct named_kernel *kernel = module->kernels; kernel; kernel = kernel->next)
        if (strcmp(kernel->name, name) == 0)
            return kernel;
    size_t size = strlen(name) + 1;
    struct named_kernel *kernel = malloc(sizeof *kernel + size);
    if (!kernel)
        return NULL;
    memcpy(kernel->name, name, size);
    kernel->next = module->kernels;
    module->kernels = kernel;
    add_registration(kernel, kernel->name, module->image);
    return kernel;
}

enum null_module_status null_module_get_kernel(void **handle, struct null_module *module,
                                               const char *name)
{
    if (!handle || !module || !name)
        return NULL_MODULE_INVALID_VALUE;
    pthread_mutex_lock(&lock);
    *handle = find_or_add_kernel(module, name);
    pthread_mutex_unlock(&lock);
    return *handle ? NULL_MODULE_SUCCESS : NULL_MODULE_OUT_OF_MEMORY;
}
