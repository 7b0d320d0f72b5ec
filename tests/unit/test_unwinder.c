/* The oracle is libgcc's unwinder, which C++ exceptions use. */
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unwind.h>

#include "base/config.h"
#include "stack/libunwind_walk.h"
#include "stack/thread_stack.h"
#include "suites.h"

#define FRAME __attribute__((noinline, no_sanitize("address")))
/* Keeps a variable on the stack, and the call before it from being a tail call. */
#define KEEP(variable) __asm__ volatile("" : : "r"(variable) : "memory")

struct walk {
    uintptr_t addresses[128];
    size_t count;
};

static struct walk ours, fallback, expected;
static bool was_usual;

static bool collect(uintptr_t address, struct address_range frame, void *data)
{
    (void)frame;
    struct walk *walk = data;
    walk->addresses[walk->count++] = address;
    return walk->count < sizeof walk->addresses / sizeof *walk->addresses;
}

static _Unwind_Reason_Code collect_expected(struct _Unwind_Context *context, void *data)
{
    uintptr_t address = _Unwind_GetIP(context);
    bool goes_on = address && collect(address, (struct address_range){0}, data);
    return goes_on ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static FRAME void walk_alone(void)
{
    ours.count = 0;
    modules_changed();
    was_usual = unwinder_walk(thread_stack(), collect, &ours);
}

static FRAME void walk_three_ways(void)
{
    fallback.count = expected.count = 0;
    walk_alone();
    ck_assert(libunwind_walk(collect, &fallback));
    _Unwind_Backtrace(collect_expected, &expected);
    KEEP(0);
}

/* The walks begin at different depths, so all but the innermost expected frame are compared. */
static void assert_ends_as_expected(const struct walk *walk)
{
    size_t count = expected.count - 1;
    ck_assert_uint_gt(count, 4);
    ck_assert_uint_gt(walk->count, count);
    ck_assert_mem_eq(walk->addresses + walk->count - count, expected.addresses + 1,
                     count * sizeof(uintptr_t));
}

static FRAME void with_large_frame(void)
{
    char large[100000];
    walk_three_ways();
    KEEP(large);
}

static FRAME void with_alloca(size_t size)
{
    char *block = alloca(size);
    with_large_frame();
    KEEP(block);
}

/* Aligning a frame whose size varies makes GCC store the CFA in the frame. */
static FRAME void realigned(size_t size)
{
    _Alignas(256) char aligned[256];
    char *block = alloca(size);
    with_alloca(size);
    KEEP(aligned);
    KEEP(block);
}

static int compare_in_libc(const void *a, const void *b)
{
    realigned(100 + (size_t)(a != b));
    KEEP(0);
    return 0;
}

START_TEST(frames_of_each_shape_are_walked_as_libgcc_walks_them)
{
    int numbers[2] = {0};
    config_load();
    libunwind_load();
    for (int known_rules = 0; known_rules < 2; known_rules++) {
        qsort(numbers, 2, sizeof *numbers, compare_in_libc);
        ck_assert(was_usual);
        assert_ends_as_expected(&ours);
        assert_ends_as_expected(&fallback);
    }
}

static void on_signal(int number)
{
    (void)number;
    walk_three_ways();
    KEEP(0);
}

START_TEST(a_signal_frame_is_left_to_libunwind)
{
    config_load();
    libunwind_load();
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    raise(SIGUSR1);
    ck_assert(!was_usual);
    assert_ends_as_expected(&fallback);
}

/* Calls walk_alone from code that no table describes, with `bp` as its frame pointer, or with a
 * true one if that is 0. */
static FRAME void walk_under_generated_code(uintptr_t bp)
{
    static const unsigned char code[] = {
        0x55,                   /* push %rbp */
        0x48, 0x89, 0xe5,       /* mov %rsp, %rbp */
        0x48, 0x85, 0xf6,       /* test %rsi, %rsi */
        0x48, 0x0f, 0x45, 0xee, /* cmovne %rsi, %rbp */
        0xff, 0xd7,             /* call *%rdi */
        0x5d, 0xc3,             /* pop %rbp; ret */
    };
    /* After some room: a sanitizer reads the bytes before a function that is called indirectly. */
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page + 64, code, sizeof code);
    ck_assert_int_eq(mprotect(page, 4096, PROT_READ | PROT_EXEC), 0);
    ((void (*)(void (*)(void), uintptr_t))(page + 64))(walk_alone, bp);
    KEEP(0);
}

START_TEST(generated_code_is_crossed_by_its_frame_pointer)
{
    walk_under_generated_code(0);
    _Unwind_Backtrace(collect_expected, &expected);
    ck_assert_uint_eq(ours.count, expected.count + 3);
    assert_ends_as_expected(&ours);
}

START_TEST(a_wild_frame_pointer_ends_the_walk)
{
    uintptr_t end = thread_stack().end;
    const uintptr_t wild[] = {8, 4097, end - 9, end, end + (1 << 30), UINTPTR_MAX - 15};
    for (size_t i = 0; i < sizeof wild / sizeof *wild; i++) {
        walk_under_generated_code(wild[i]);
        ck_assert_uint_eq(ours.count, 2);
    }
}

SUITE(unwinder, frames_of_each_shape_are_walked_as_libgcc_walks_them,
      a_signal_frame_is_left_to_libunwind, generated_code_is_crossed_by_its_frame_pointer,
      a_wild_frame_pointer_ends_the_walk)
