/* The types that PyTorch cannot send on the null device's A100. */
#include "nulldev/nccl/nccl.h"
#include "suites.h"

enum {
    UINT32 = 3,
    UINT64 = 5,
    FLOAT16 = 6,
    E4M3 = 10,
    E5M2 = 11,
};

static unsigned sum_of(int type, unsigned a, unsigned b)
{
    uint16_t halves[] = {(uint16_t)a, (uint16_t)b}, result = 0;
    uint8_t bytes[] = {(uint8_t)a, (uint8_t)b};
    nccl_reduce(&result, type == FLOAT16 ? (char *)halves : (char *)bytes, 1, 2, type, REDUCE_SUM);
    return result;
}

START_TEST(adding_zero_keeps_every_finite_code)
{
    for (unsigned code = 0; code <= 0x7bff; code++)
        if (sum_of(FLOAT16, code, 0) != code || (code <= 0x7e && sum_of(E4M3, code, 0) != code) ||
            (code <= 0x7b && sum_of(E5M2, code, 0) != code))
            ck_abort_msg("code %x", code);
}

START_TEST(small_floats_round_to_even_and_overflow_as_nccls_do)
{
    ck_assert_uint_eq(sum_of(E4M3, 0x38, 0x3c), 0x42);          /* 1 + 1.5 */
    ck_assert_uint_eq(sum_of(E4M3, 0x58, 0x38), 0x58);          /* 16 + 1, half way to 18 */
    ck_assert_uint_eq(sum_of(E4M3, 0xfe, 0xfe), 0xfe);          /* -448, twice, saturates */
    ck_assert_uint_eq(sum_of(E5M2, 0x3c, 0x3c), 0x40);          /* 1 + 1 */
    ck_assert_uint_eq(sum_of(FLOAT16, 0x7bff, 0x7bff), 0x7c00); /* infinity */
    ck_assert_uint_eq(sum_of(FLOAT16, 0x7c00, 0xfc00), 0x7fff); /* not a number */
}

START_TEST(unsigned_types_compare_unsigned)
{
    uint64_t wide[] = {1, UINT64_MAX}, widest;
    uint32_t narrow[] = {UINT32_MAX, 1}, least;
    nccl_reduce(&widest, (char *)wide, 1, 2, UINT64, REDUCE_MAX);
    nccl_reduce(&least, (char *)narrow, 1, 2, UINT32, REDUCE_MIN);
    ck_assert(widest == UINT64_MAX && least == 1);
}

SUITE(null_reduce, adding_zero_keeps_every_finite_code,
      small_floats_round_to_even_and_overflow_as_nccls_do, unsigned_types_compare_unsigned)
