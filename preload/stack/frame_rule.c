/* The formats are those of the Linux Standard Base, "Exception Frames", and of DWARF 4, 6.4. The
 * tables are trusted, as the C++ runtime trusts them. What they lead to on the stack is not. */
#include "stack/frame_rule.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

enum {
    WORD = sizeof(uintptr_t),
    REGISTER_BP = 6,
    REGISTER_SP = 7,
    REGISTER_RETURN = 16,
    OP_DEREF = 0x06,
    OP_BP_PLUS = 0x76,
    MAX_REMEMBERED = 8,
};

/* Pointer encodings, DW_EH_PE_*. The low three bits give the size. */
enum {
    PE_ABSPTR = 0x00,
    PE_UDATA2 = 0x02,
    PE_UDATA4 = 0x03,
    PE_UDATA8 = 0x04,
    PE_SDATA4 = 0x0b,
    PE_PCREL = 0x10,
    PE_DATAREL = 0x30,
};

/* Call frame instructions, DW_CFA_*. */
enum instruction {
    CFA_NOP = 0x00,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_GNU_ARGS_SIZE = 0x2e,
    /* These hold an operand in their low six bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

/* Where a register of the caller's is. */
struct place {
    enum {
        UNCHANGED = 0,
        BELOW_TOP,
        AT_BP,
        NOWHERE,
        ELSEWHERE
    } kind;
    int64_t offset;
};

struct row {
    uint64_t top_register;
    int64_t top_offset;
    bool top_is_stored;
    struct place bp, return_address;
};

struct machine {
    const uint8_t *at;
    uint64_t code_unit;
    int64_t data_unit;
    uint64_t location, wanted; /* from the function's start */
    struct row row, initial, remembered[MAX_REMEMBERED];
    size_t depth;
};

static uint64_t read_fixed(const uint8_t **at, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, *at, size);
    *at += size;
    return value;
}

static uint64_t read_unsigned(const uint8_t **at)
{
    uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        value |= (uint64_t)(**at & 0x7f) << shift % 64;
        if (!(*(*at)++ & 0x80))
            return value;
    }
}

static int64_t read_signed(const uint8_t **at)
{
    const uint8_t *start = *at;
    uint64_t value = read_unsigned(at);
    size_t bits = 7 * (size_t)(*at - start);
    return (int64_t)(bits < 64 && (*at)[-1] & 0x40 ? value | UINT64_MAX << bits : value);
}

/* 0 for the encodings whose size varies. */
static size_t size_of_pointer(uint8_t encoding)
{
    static const uint8_t sizes[8] = {
        [PE_ABSPTR] = WORD, [PE_UDATA2] = 2, [PE_UDATA4] = 4, [PE_UDATA8] = 8};
    return sizes[encoding & 7];
}

static void set_place(struct row *row, uint64_t number, struct place place)
{
    if (number == REGISTER_BP)
        row->bp = place;
    else if (number == REGISTER_RETURN)
        row->return_address = place;
}

static void restore(struct machine *machine, uint64_t number)
{
    const struct row *initial = &machine->initial;
    set_place(&machine->row, number, number == REGISTER_BP ? initial->bp : initial->return_address);
}

static void save(struct machine *machine, uint64_t number, int64_t units)
{
    set_place(&machine->row, number, (struct place){BELOW_TOP, -units * machine->data_unit});
}

/* Skips an expression. True if it is rbp plus an offset, followed by a load or by nothing. */
static bool read_bp_expression(const uint8_t **at, bool loads, int64_t *offset)
{
    uint64_t size = read_unsigned(at);
    const uint8_t *operation = *at;
    *at += size;
    if (size < 2 || *operation++ != OP_BP_PLUS)
        return false;
    *offset = read_signed(&operation);
    return operation + loads == *at && (!loads || *operation == OP_DEREF);
}

static bool move_register(struct machine *machine, uint8_t instruction)
{
    uint64_t number = read_unsigned(&machine->at);
    struct place place = {ELSEWHERE, 0};
    switch (instruction) {
    case CFA_OFFSET_EXTENDED:
        save(machine, number, (int64_t)read_unsigned(&machine->at));
        return true;
    case CFA_OFFSET_EXTENDED_SF:
        save(machine, number, read_signed(&machine->at));
        return true;
    case CFA_RESTORE_EXTENDED:
        restore(machine, number);
        return true;
    case CFA_UNDEFINED:
    case CFA_SAME_VALUE:
        place.kind = instruction == CFA_UNDEFINED ? NOWHERE : UNCHANGED;
        break;
    case CFA_REGISTER:
        read_unsigned(&machine->at);
        break;
    case CFA_EXPRESSION:
        if (read_bp_expression(&machine->at, false, &place.offset) && place.offset == 0)
            place.kind = AT_BP;
        break;
    default:
        return false;
    }
    set_place(&machine->row, number, place);
    return true;
}

static bool move_top(struct machine *machine, uint8_t instruction)
{
    struct row *row = &machine->row;
    if (instruction == CFA_DEF_CFA_EXPRESSION) {
        row->top_is_stored = read_bp_expression(&machine->at, true, &row->top_offset);
        row->top_register = row->top_is_stored ? REGISTER_BP : UINT64_MAX;
        return true;
    }
    if (instruction != CFA_DEF_CFA_OFFSET) {
        row->top_register = read_unsigned(&machine->at);
        row->top_is_stored = false;
    }
    if (instruction != CFA_DEF_CFA_REGISTER)
        row->top_offset = (int64_t)read_unsigned(&machine->at);
    return true;
}

static bool advance(struct machine *machine, uint64_t units)
{
    machine->location += units * machine->code_unit;
    return true;
}

/* False for an instruction that is not known. */
static bool execute(struct machine *machine)
{
    uint8_t byte = *machine->at++;
    uint8_t operand = byte & 0x3f;
    switch (byte == operand ? byte : byte - operand) {
    case CFA_ADVANCE_LOC:
        return advance(machine, operand);
    case CFA_ADVANCE_LOC1:
        return advance(machine, read_fixed(&machine->at, 1));
    case CFA_ADVANCE_LOC2:
        return advance(machine, read_fixed(&machine->at, 2));
    case CFA_ADVANCE_LOC4:
        return advance(machine, read_fixed(&machine->at, 4));
    case CFA_OFFSET:
        save(machine, operand, (int64_t)read_unsigned(&machine->at));
        return true;
    case CFA_RESTORE:
        restore(machine, operand);
        return true;
    case CFA_REMEMBER_STATE:
        if (machine->depth == MAX_REMEMBERED)
            return false;
        machine->remembered[machine->depth++] = machine->row;
        return true;
    case CFA_RESTORE_STATE:
        if (machine->depth == 0)
            return false;
        machine->row = machine->remembered[--machine->depth];
        return true;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_REGISTER:
    case CFA_DEF_CFA_OFFSET:
    case CFA_DEF_CFA_EXPRESSION:
        return move_top(machine, byte);
    case CFA_GNU_ARGS_SIZE:
        read_unsigned(&machine->at);
        return true;
    case CFA_NOP:
        return true;
    default:
        return move_register(machine, byte);
    }
}

static bool run(struct machine *machine, const uint8_t *end)
{
    while (machine->at < end && machine->location <= machine->wanted)
        if (!execute(machine))
            return false;
    return true;
}

/* Runs what several functions have in common, their CIE. Returns the size of their addresses, or
 * 0 if it is unusual. */
static size_t run_common_part(struct machine *machine, const uint8_t *at)
{
    uint64_t length = read_fixed(&at, 4);
    const uint8_t *end = at + length;
    const char *extras = (const char *)at + 5;
    if (length == UINT32_MAX || extras[0] != 'z' || extras[strspn(extras, "zRLP")])
        return 0;
    at += 5 + strlen(extras) + 1;
    machine->code_unit = read_unsigned(&at);
    machine->data_unit = read_signed(&at);
    bool is_usual = read_unsigned(&at) == REGISTER_RETURN;
    uint64_t extras_size = read_unsigned(&at);
    machine->at = at + extras_size;
    size_t address_size = WORD;
    while (is_usual && *++extras) {
        size_t size = size_of_pointer(*at++);
        is_usual = *extras == 'L' || size > 0;
        address_size = *extras == 'R' ? size : address_size;
        at += *extras == 'P' ? size : 0;
    }
    is_usual = is_usual && run(machine, end);
    machine->initial = machine->row;
    return is_usual ? address_size : 0;
}

static struct frame_rule rule_of(const struct row *row)
{
    int64_t bytes = row->top_is_stored ? -row->top_offset : row->top_offset;
    int64_t bp_bytes = row->bp.kind == BELOW_TOP ? row->bp.offset : 0;
    struct frame_rule rule = {FRAME_UNUSUAL, (uint64_t)bp_bytes / WORD, (uint64_t)bytes / WORD};
    if (row->return_address.kind == NOWHERE)
        return (struct frame_rule){.shape = FRAME_OUTERMOST};
    if (row->return_address.kind != BELOW_TOP || row->return_address.offset != WORD ||
        (int64_t)rule.words * WORD != bytes || (int64_t)rule.saved_bp * WORD != bp_bytes)
        return rule;
    bool bp_is_usual = row->bp.kind == UNCHANGED || row->bp.kind == BELOW_TOP;
    if (row->top_is_stored)
        rule.shape = row->bp.kind == AT_BP ? FRAME_REALIGNED : FRAME_UNUSUAL;
    else if (bp_is_usual && row->top_register == REGISTER_SP)
        rule.shape = FRAME_FROM_SP;
    else if (bp_is_usual && row->top_register == REGISTER_BP)
        rule.shape = FRAME_FROM_BP;
    return rule;
}

/* The header is followed by the functions' starts and descriptions, sorted, as offsets from it. */
struct index {
    uint8_t encodings[4];
    int32_t eh_frame;
    uint32_t count;
    struct {
        int32_t start, description;
    } functions[];
};

static size_t functions_up_to(const struct index *index, intptr_t offset)
{
    size_t low = 0, high = index->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (index->functions[middle].start <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct frame_rule frame_rule_find(const uint8_t *index, uintptr_t instruction)
{
    static const uint8_t usual_encodings[] = {1, PE_PCREL | PE_SDATA4, PE_UDATA4,
                                              PE_DATAREL | PE_SDATA4};
    const struct frame_rule unusual = {.shape = FRAME_UNUSUAL}, guess = {FRAME_FROM_BP, 2, 2};
    const struct index *sorted = (const void *)index;
    if (!index)
        return guess;
    if (memcmp(sorted->encodings, usual_encodings, sizeof usual_encodings) != 0)
        return unusual;
    intptr_t offset = (intptr_t)(instruction - (uintptr_t)index);
    size_t count = functions_up_to(sorted, offset);
    if (count == 0)
        return guess;

    struct machine machine = {.wanted = (uint64_t)(offset - sorted->functions[count - 1].start)};
    const uint8_t *at = index + sorted->functions[count - 1].description;
    uint64_t length = read_fixed(&at, 4);
    const uint8_t *start = at;
    uint64_t to_common_part = read_fixed(&at, 4);
    size_t size = length == UINT32_MAX ? 0 : run_common_part(&machine, start - to_common_part);
    if (size == 0)
        return unusual;
    at += size;
    if (machine.wanted >= read_fixed(&at, size))
        return guess;
    uint64_t extras_size = read_unsigned(&at);
    machine.at = at + extras_size;
    return run(&machine, start + length) ? rule_of(&machine.row) : unusual;
}
