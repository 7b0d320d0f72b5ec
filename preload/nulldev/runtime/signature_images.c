/* Finds a kernel in compiled code. NVIDIA documents neither the fat binary nor .nv.info: these
 * layouts are what nvcc 13 and ptxas write. An image comes with no length, so it is trusted. */
#include <dlfcn.h>
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "nulldev/runtime/kernels.h"
#include "nulldev/runtime/signature.h"

#define FAT_MAGIC "\x50\xed\x55\xba"
#define WRAPPER_MAGIC "\xb1\x43\x62\x46"
#define INFO_PREFIX ".nv.info."

struct fat_wrapper {
    uint32_t magic, version;
    const void *binary;
};

struct fat_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
};

struct fat_entry {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t size;
    uint32_t compressed_size;
    uint32_t unused[5];
    uint64_t flags, reserved, full_size;
};

struct info_record {
    uint8_t format, attribute;
    uint16_t size; /* of what follows, in the format INFO_SIZED */
};

struct parameter_info {
    uint32_t index;
    uint16_t ordinal, offset;
    uint32_t bits;
};

enum {
    FAT_PTX = 1,
    FAT_CUBIN = 2,
    FAT_LZ4 = 0x2000,
    FAT_ZSTD = 0x8000,
    INFO_SIZED = 4,
    INFO_PARAMETER = 0x17,
    INFO_PARAMETER_SIZE_SHIFT = 18,
    INFO_LARGE_PARAMETER = 0x45, /* when they take more than 4 KB. Its size is the low bits */
};

static bool starts_with(const void *image, const char *magic)
{
    return strncmp(image, magic, strlen(magic)) == 0;
}

static Elf64_Shdr section_at(const char *cubin, const Elf64_Ehdr *header, size_t index)
{
    Elf64_Shdr section;
    memcpy(&section, cubin + header->e_shoff + index * header->e_shentsize, sizeof section);
    return section;
}

static void read_info(struct signature *signature, const char *info, size_t size)
{
    struct info_record record;
    struct parameter_info parameter;
    for (size_t at = 0; at + sizeof record <= size;) {
        memcpy(&record, info + at, sizeof record);
        at += sizeof record;
        if (record.attribute == INFO_PARAMETER || record.attribute == INFO_LARGE_PARAMETER) {
            memcpy(&parameter, info + at, sizeof parameter);
            if (parameter.ordinal >= MAX_PARAMETERS)
                return;
            unsigned shift = record.attribute == INFO_PARAMETER ? INFO_PARAMETER_SIZE_SHIFT : 0;
            signature->parameters[parameter.ordinal].size = (uint16_t)(parameter.bits >> shift);
            if (parameter.ordinal >= signature->count)
                signature->count = parameter.ordinal + 1;
        }
        at += record.format == INFO_SIZED ? record.size : 0;
    }
    signature->has_sizes = true;
}

static void read_cubin(struct signature *signature, const char *name, const char *cubin)
{
    Elf64_Ehdr header;
    memcpy(&header, cubin, sizeof header);
    const char *titles = cubin + section_at(cubin, &header, header.e_shstrndx).sh_offset;
    for (size_t i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr section = section_at(cubin, &header, i);
        const char *title = titles + section.sh_name;
        if (starts_with(title, INFO_PREFIX) && strcmp(title + strlen(INFO_PREFIX), name) == 0)
            read_info(signature, cubin + section.sh_offset, section.sh_size);
        /* Line information, which Triton asks for, brings the PTX along. */
        if (strcmp(title, ".nv_debug_ptx_txt") == 0)
            signature_from_ptx(signature, name, cubin + section.sh_offset, section.sh_size);
    }
}

static void *system_function(const char *library, const char *name)
{
    void *handle = dlopen(library, RTLD_LAZY);
    return handle ? dlsym(handle, name) : NULL;
}

static bool decompress(char *to, const char *from, const struct fat_entry *entry)
{
    if (entry->flags & FAT_ZSTD) {
        size_t (*zstd)(void *, size_t, const void *, size_t) =
            system_function("libzstd.so.1", "ZSTD_decompress");
        return zstd && zstd(to, entry->full_size, from, entry->compressed_size) == entry->full_size;
    }
    int (*lz4)(const char *, char *, int, int) =
        system_function("liblz4.so.1", "LZ4_decompress_safe");
    return lz4 && lz4(from, to, (int)entry->compressed_size, (int)entry->full_size) ==
                      (int)entry->full_size;
}

static void read_entry(struct signature *signature, const char *name, const struct fat_entry *entry)
{
    const char *code = (const char *)entry + entry->header_size;
    char *copy = NULL;
    if (entry->flags & (FAT_LZ4 | FAT_ZSTD)) {
        copy = malloc(entry->full_size);
        code = copy && decompress(copy, code, entry) ? copy : NULL;
    }
    if (code && entry->kind == FAT_PTX)
        signature_from_ptx(signature, name, code, copy ? entry->full_size : entry->size);
    else if (code && starts_with(code, ELFMAG))
        read_cubin(signature, name, code);
    free(copy);
}

static void read_fat_binary(struct signature *signature, const char *name,
                            const struct fat_header *header)
{
    const char *entries = (const char *)header + header->header_size;
    for (size_t at = 0; at < header->size && !signature->has_code;) {
        const struct fat_entry *entry = (const struct fat_entry *)(entries + at);
        if (entry->kind == FAT_PTX || (entry->kind == FAT_CUBIN && !signature->has_sizes))
            read_entry(signature, name, entry);
        at += entry->header_size + entry->size;
    }
}

void signature_from_image(struct signature *signature, const char *name, const void *image)
{
    if (image && starts_with(image, WRAPPER_MAGIC))
        image = ((const struct fat_wrapper *)image)->binary;
    if (!image)
        return;
    if (starts_with(image, FAT_MAGIC))
        read_fat_binary(signature, name, image);
    else if (starts_with(image, ELFMAG))
        read_cubin(signature, name, image);
    else
        signature_from_ptx(signature, name, image, strlen(image));
}

static size_t cubin_size(const char *cubin)
{
    Elf64_Ehdr header;
    memcpy(&header, cubin, sizeof header);
    size_t size = header.e_shoff + (size_t)header.e_shnum * header.e_shentsize;
    for (size_t i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr section = section_at(cubin, &header, i);
        /* NVIDIA's own kinds of section may take no room in the file, but come before this table.
         */
        bool is_stored = section.sh_type == SHT_PROGBITS || section.sh_type == SHT_STRTAB;
        if (is_stored && section.sh_offset + section.sh_size > size)
            size = section.sh_offset + section.sh_size;
    }
    return size;
}

size_t null_image_size(const void *image)
{
    const struct fat_header *fat = image;
    if (starts_with(image, WRAPPER_MAGIC))
        return sizeof(struct fat_wrapper);
    if (starts_with(image, FAT_MAGIC))
        return fat->header_size + fat->size;
    return starts_with(image, ELFMAG) ? cubin_size(image) : strlen(image) + 1;
}
