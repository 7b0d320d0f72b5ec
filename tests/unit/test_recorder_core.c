#include <sys/mman.h>

#include "base/address_map.h"
#include "base/compiler.h"
#include "base/hash.h"
#include "format/launch.h"
#include "python/python_layout.h"
#include "suites.h"
#include "track/cuda/host_memory.h"
#include "track/cuda/memory_map.h"
#include "write/intern.h"

enum {
    MEGABYTE = 1 << 20
};

static char *map(size_t size, int protection)
{
    char *memory = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(memory, MAP_FAILED);
    return memory;
}

START_TEST(ranges_hold_their_bytes_and_no_others)
{
    char *base = map(MEGABYTE, PROT_NONE);
    memory_map_add((struct memory_range){base + 100, 50, MEMORY_PINNED});
    memory_map_add((struct memory_range){base + 150, 10, MEMORY_DEVICE});
    ck_assert_int_eq(memory_map_find(base + 99).kind, MEMORY_UNLISTED);
    ck_assert_int_eq(memory_map_find(base + 149).kind, MEMORY_PINNED);
    ck_assert_int_eq(memory_map_find(base + 150).kind, MEMORY_DEVICE);
    ck_assert_int_eq(memory_map_find(base + 160).kind, MEMORY_UNLISTED);
    ck_assert_uint_eq(memory_map_remove(base + 101).size, 0);
    ck_assert_uint_eq(memory_map_remove(base + 100).size, 50);
    ck_assert_int_eq(memory_map_find(base + 100).kind, MEMORY_UNLISTED);
}

START_TEST(a_new_range_replaces_those_it_overlaps)
{
    char *base = map(MEGABYTE, PROT_NONE);
    for (size_t i = 5000; i-- > 0;)
        memory_map_add((struct memory_range){base + 16 * i, 16, MEMORY_PINNED});
    memory_map_add((struct memory_range){base + 24, 32, MEMORY_DEVICE});
    ck_assert_int_eq(memory_map_find(base + 15).kind, MEMORY_PINNED);
    ck_assert_int_eq(memory_map_find(base + 16).kind, MEMORY_UNLISTED);
    ck_assert_int_eq(memory_map_find(base + 40).kind, MEMORY_DEVICE);
    ck_assert_int_eq(memory_map_find(base + 64).kind, MEMORY_PINNED);
    ck_assert_int_eq(memory_map_find(base + 79999).kind, MEMORY_PINNED);
}

START_TEST(a_full_intern_table_forgets_but_never_lies)
{
    for (uint32_t number = 1; number <= 500000; number++) {
        intern_add(hash_word(0, number), number);
        uint32_t older = intern_find(hash_word(0, number / 2));
        if (intern_find(hash_word(0, number)) != number || (older && older != number / 2))
            ck_abort_msg("wrong answer at %u", number);
    }
    ck_assert_uint_eq(intern_find(hash_word(0, 1)), 0);
}

START_TEST(unreadable_memory_is_not_hashed)
{
    char *memory = map(MEGABYTE, PROT_READ);
    ck_assert_int_eq(host_memory_probe(memory), READABLE);
    ck_assert(host_memory_sample_hash(memory, MEGABYTE).all_zeros);
    mprotect(memory + MEGABYTE / 2, MEGABYTE / 2, PROT_NONE);
    ck_assert_int_eq(host_memory_probe(memory + MEGABYTE / 2), UNREADABLE);
    ck_assert_uint_eq(host_memory_sample_hash(memory, MEGABYTE).value, 0);
    ck_assert_uint_eq(host_memory_dense_hash(memory, MEGABYTE).value, 0);
    /* A copy that runs past its pinned block is not read directly either. */
    memory_map_add((struct memory_range){memory, MEGABYTE / 2, MEMORY_PINNED});
    ck_assert_uint_eq(host_memory_sample_hash(memory, MEGABYTE).value, 0);
}

START_TEST(the_dense_hash_sees_what_the_sample_misses)
{
    char *memory = map(MEGABYTE, PROT_READ | PROT_WRITE);
    uint64_t sample = host_memory_sample_hash(memory, MEGABYTE).value;
    uint64_t dense = host_memory_dense_hash(memory, MEGABYTE).value;
    memory[5000] = 1;
    ck_assert_uint_eq(host_memory_sample_hash(memory, MEGABYTE).value, sample);
    ck_assert_uint_ne(host_memory_dense_hash(memory, MEGABYTE).value, dense);
    memory[MEGABYTE - 1] = 1;
    ck_assert_uint_ne(host_memory_sample_hash(memory, MEGABYTE).value, sample);
}

START_TEST(unknown_pythons_have_no_layout)
{
    for (unsigned minor = 10; minor <= 14; minor++)
        ck_assert_uint_eq(python_layout_for(3, minor, false)->minor, minor);
    ck_assert_ptr_null(python_layout_for(3, 9, false));
    ck_assert_ptr_null(python_layout_for(3, 15, false));
    ck_assert_ptr_null(python_layout_for(3, 12, true));
    ck_assert_ptr_null(python_layout_for(4, 10, false));
}

START_TEST(switches_read_as_people_write_them)
{
    ck_assert(switch_is_on("1") && switch_is_on("yes") && switch_is_on("TRUE"));
    ck_assert(!switch_is_on(NULL) && !switch_is_on("") && !switch_is_on("0"));
    ck_assert(!switch_is_on("False") && !switch_is_on("OFF"));
}

START_TEST(an_address_map_agrees_with_a_plain_table)
{
    static uintptr_t values[20000];
    struct address_map map = {0};
    ck_assert(!address_map_remove(&map, 512) && !address_map_get(&map, 512));
    for (uint64_t i = 1; i < 200000; i++) {
        uint64_t index = hash_word(1, i) % LENGTH(values);
        uintptr_t address = 512 * (index + 1);
        bool adds = hash_word(2, ~i) % 2;
        if (address_map_get(&map, address) != values[index] ||
            (!adds && address_map_remove(&map, address) != values[index]))
            ck_abort_msg("wrong after %lu changes", (unsigned long)i);
        if (adds)
            ck_assert(address_map_put(&map, address, i));
        values[index] = adds ? i : 0;
    }
}

SUITE(recorder_core, an_address_map_agrees_with_a_plain_table,
      ranges_hold_their_bytes_and_no_others, a_new_range_replaces_those_it_overlaps,
      a_full_intern_table_forgets_but_never_lies, unreadable_memory_is_not_hashed,
      the_dense_hash_sees_what_the_sample_misses, unknown_pythons_have_no_layout,
      switches_read_as_people_write_them)
