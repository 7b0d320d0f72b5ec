/* Finds a kernel in compiled code. NVIDIA documents neither the fat binary nor .nv.info: these
 * layouts are what nvcc 13 and ptxas write. An image comes with no length, so its outermost
 * header is trusted. Nothing is read beyond what that declares. */
#include <dlfcn.h>
#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "nulldev/kernels/kernels.h"
#include "nulldev/kernels/signature.h"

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

struct span {
    const char *start;
    size_t size;
};

enum {
    MAX_DECOMPRESSED = 256 << 20,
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

/* It is empty unless all of it is in `whole`. */
static struct span part_of(struct span whole, size_t offset, size_t size)
{
    bool fits = offset <= whole.size && size <= whole.size - offset;
    return fits ? (struct span){whole.start + offset, size} : (struct span){whole.start, 0};
}

static bool read_at(void *to, size_t size, struct span from, size_t offset)
{
    struct span part = part_of(from, offset, size);
    memcpy(memset(to, 0, size), part.start, part.size);
    return part.size > 0;
}

/* Zeros if it is not there. */
static Elf64_Shdr section_at(struct span cubin, const Elf64_Ehdr *header, size_t index)
{
    Elf64_Shdr section;
    struct span table = part_of(cubin, header->e_shoff, header->e_shnum * sizeof section);
    read_at(&section, sizeof section, table, index * sizeof section);
    return section;
}

static struct span contents_of(struct span cubin, Elf64_Shdr section)
{
    return part_of(cubin, section.sh_offset, section.sh_size);
}

static const char *name_of(struct span names, Elf64_Shdr section)
{
    struct span rest = part_of(names, section.sh_name, names.size - section.sh_name);
    return memchr(rest.start, '\0', rest.size) ? rest.start : "";
}

static void read_info(struct signature *signature, struct span info)
{
    struct info_record record;
    struct parameter_info parameter;
    for (size_t at = 0; read_at(&record, sizeof record, info, at);) {
        at += sizeof record;
        if (record.attribute == INFO_PARAMETER || record.attribute == INFO_LARGE_PARAMETER) {
            if (!read_at(&parameter, sizeof parameter, info, at) ||
                parameter.ordinal >= MAX_PARAMETERS)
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

static void read_cubin(struct signature *signature, const char *name, struct span cubin)
{
    Elf64_Ehdr header;
    if (!read_at(&header, sizeof header, cubin, 0) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return;
    struct span names = contents_of(cubin, section_at(cubin, &header, header.e_shstrndx));
    for (size_t i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr section = section_at(cubin, &header, i);
        struct span contents = contents_of(cubin, section);
        const char *section_name = contents.size == section.sh_size ? name_of(names, section) : "";
        if (starts_with(section_name, INFO_PREFIX) &&
            strcmp(section_name + strlen(INFO_PREFIX), name) == 0)
            read_info(signature, contents);
        /* Line information, which Triton asks for, brings the PTX along. */
        if (strcmp(section_name, ".nv_debug_ptx_txt") == 0)
            signature_from_ptx(signature, name, contents.start, contents.size);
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

static void read_entry(struct signature *signature, const char *name, const struct fat_entry *entry,
                       struct span code)
{
    char *copy = NULL;
    if (entry->flags & (FAT_LZ4 | FAT_ZSTD)) {
        bool fits = entry->compressed_size <= MIN(code.size, MAX_DECOMPRESSED) &&
                    entry->full_size > 0 && entry->full_size <= MAX_DECOMPRESSED;
        copy = fits ? malloc(entry->full_size) : NULL;
        code = copy && decompress(copy, code.start, entry) ? (struct span){copy, entry->full_size}
                                                           : part_of(code, 0, 0);
    }
    if (entry->kind == FAT_PTX)
        signature_from_ptx(signature, name, code.start, code.size);
    else
        read_cubin(signature, name, code);
    free(copy);
}

static void read_fat_binary(struct signature *signature, const char *name, struct span binary)
{
    struct fat_header header;
    struct fat_entry entry;
    read_at(&header, sizeof header, binary, 0);
    for (size_t at = header.header_size;
         !signature->has_code && read_at(&entry, sizeof entry, binary, at);) {
        struct span code = part_of(binary, at + entry.header_size, entry.size);
        if (entry.header_size == 0 || code.size != entry.size)
            return;
        if (entry.kind == FAT_PTX || (entry.kind == FAT_CUBIN && !signature->has_sizes))
            read_entry(signature, name, &entry, code);
        at += entry.header_size + entry.size;
    }
}

static size_t end_of(size_t offset, size_t size)
{
    return size <= SIZE_MAX - offset ? offset + size : SIZE_MAX;
}

static size_t cubin_size(struct span cubin)
{
    Elf64_Ehdr header;
    read_at(&header, sizeof header, cubin, 0);
    size_t size = MAX(sizeof header, end_of(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)));
    for (size_t i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr section = section_at(cubin, &header, i);
        /* NVIDIA's own types of section may take no room in the file, so they are left out. Those
         * that do take room come before the section table. */
        if (section.sh_type == SHT_PROGBITS || section.sh_type == SHT_STRTAB)
            size = MAX(size, end_of(section.sh_offset, section.sh_size));
    }
    return size;
}

static size_t declared_size(struct span image)
{
    struct fat_header fat;
    if (starts_with(image.start, WRAPPER_MAGIC))
        return sizeof(struct fat_wrapper);
    if (!starts_with(image.start, FAT_MAGIC))
        return starts_with(image.start, ELFMAG) ? cubin_size(image) : strlen(image.start) + 1;
    read_at(&fat, sizeof fat, image, 0);
    return MAX(sizeof fat, end_of(fat.header_size, fat.size));
}

size_t null_image_size(const void *image)
{
    return declared_size((struct span){image, PTRDIFF_MAX});
}

bool null_image_is_whole(const char *bytes, size_t size)
{
    bool is_binary = starts_with(bytes, FAT_MAGIC) || starts_with(bytes, ELFMAG);
    return is_binary ? declared_size((struct span){bytes, size}) <= size
                     : !starts_with(bytes, WRAPPER_MAGIC);
}

void signature_from_image(struct signature *signature, const char *name, const void *image)
{
    if (image && starts_with(image, WRAPPER_MAGIC))
        image = ((const struct fat_wrapper *)image)->binary;
    if (!image)
        return;
    struct span whole = {image, null_image_size(image)};
    if (starts_with(image, FAT_MAGIC))
        read_fat_binary(signature, name, whole);
    else if (starts_with(image, ELFMAG))
        read_cubin(signature, name, whole);
    else
        signature_from_ptx(signature, name, image, whole.size);
}
