/* The formats are those of the Linux Standard Base, "Exception Frames", and of DWARF 4, section
 * 6.4. The tables are trusted, as the C++ runtime trusts them, but the stack addresses that they
 * lead to are not. */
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
    OP_BREG_BP = 0x76,
    MAX_REMEMBERED = 8,
    CIE_ID_AND_VERSION = 5, /* bytes */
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

/* Where the caller's value of a register is. */
struct register_rule {
    enum {
        SAME_VALUE = 0,
        BELOW_CFA,
        AT_BP,
        UNDEFINED,
        ELSEWHERE
    } kind;
    int64_t offset;
};

/* A row of DWARF's unwind table, with only the registers that a walk needs. */
struct row {
    uint64_t cfa_register;
    int64_t cfa_offset;
    bool cfa_is_stored;
    struct register_rule bp, return_address;
};

/* The state of the interpreter of call frame instructions. */
struct state {
    const uint8_t *at;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t location, target; /* from the function's start */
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

static uint64_t read_uleb128(const uint8_t **at)
{
    uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = *(*at)++;
        value |= (uint64_t)(byte & 0x7f) << (shift % 64);
        if (!(byte & 0x80))
            return value;
    }
}

static int64_t read_sleb128(const uint8_t **at)
{
    const uint8_t *start = *at;
    uint64_t value = read_uleb128(at);
    size_t bits = 7 * (size_t)(*at - start);
    bool is_negative = (*at)[-1] & 0x40;
    if (is_negative && bits < 64)
        value |= UINT64_MAX << bits;
    return (int64_t)value;
}

/* 0 for the encodings whose size varies. */
static size_t size_of_pointer(uint8_t encoding)
{
    static const uint8_t sizes[8] = {
        [PE_ABSPTR] = WORD, [PE_UDATA2] = 2, [PE_UDATA4] = 4, [PE_UDATA8] = 8};
    return sizes[encoding & 7];
}

static void set_rule(struct row *row, uint64_t number, struct register_rule rule)
{
    if (number == REGISTER_BP)
        row->bp = rule;
    else if (number == REGISTER_RETURN)
        row->return_address = rule;
}

static void restore(struct state *state, uint64_t number)
{
    const struct row *initial = &state->initial;
    set_rule(&state->row, number, number == REGISTER_BP ? initial->bp : initial->return_address);
}

static void save(struct state *state, uint64_t number, int64_t units)
{
    set_rule(&state->row, number,
             (struct register_rule){BELOW_CFA, -units * state->data_alignment});
}

/* Skips an expression. True if it is rbp plus an offset, followed by a load or by nothing. */
static bool read_bp_expression(const uint8_t **at, bool loads, int64_t *offset)
{
    uint64_t size = read_uleb128(at);
    const uint8_t *operation = *at;
    *at += size;
    if (size < 2 || *operation++ != OP_BREG_BP)
        return false;
    *offset = read_sleb128(&operation);
    if (loads)
        return operation + 1 == *at && *operation == OP_DEREF;
    return operation == *at;
}

static bool define_register(struct state *state, uint8_t instruction)
{
    uint64_t number = read_uleb128(&state->at);
    struct register_rule rule = {ELSEWHERE, 0};
    switch (instruction) {
    case CFA_OFFSET_EXTENDED:
        save(state, number, (int64_t)read_uleb128(&state->at));
        return true;
    case CFA_OFFSET_EXTENDED_SF:
        save(state, number, read_sleb128(&state->at));
        return true;
    case CFA_RESTORE_EXTENDED:
        restore(state, number);
        return true;
    case CFA_UNDEFINED:
    case CFA_SAME_VALUE:
        rule.kind = instruction == CFA_UNDEFINED ? UNDEFINED : SAME_VALUE;
        break;
    case CFA_REGISTER:
        read_uleb128(&state->at);
        break;
    case CFA_EXPRESSION:
        if (read_bp_expression(&state->at, false, &rule.offset) && rule.offset == 0)
            rule.kind = AT_BP;
        break;
    default:
        return false;
    }
    set_rule(&state->row, number, rule);
    return true;
}

static bool define_cfa(struct state *state, uint8_t instruction)
{
    struct row *row = &state->row;
    if (instruction == CFA_DEF_CFA_EXPRESSION) {
        row->cfa_is_stored = read_bp_expression(&state->at, true, &row->cfa_offset);
        row->cfa_register = row->cfa_is_stored ? REGISTER_BP : UINT64_MAX;
        return true;
    }
    if (instruction != CFA_DEF_CFA_OFFSET) {
        row->cfa_register = read_uleb128(&state->at);
        row->cfa_is_stored = false;
    }
    if (instruction != CFA_DEF_CFA_REGISTER)
        row->cfa_offset = (int64_t)read_uleb128(&state->at);
    return true;
}

static bool advance(struct state *state, uint64_t units)
{
    state->location += units * state->code_alignment;
    return true;
}

/* False for an instruction that is not known. */
static bool execute(struct state *state)
{
    uint8_t byte = *state->at++;
    uint8_t high_bits = byte & 0xc0, operand = byte & 0x3f;
    switch (high_bits ? high_bits : byte) {
    case CFA_ADVANCE_LOC:
        return advance(state, operand);
    case CFA_ADVANCE_LOC1:
        return advance(state, read_fixed(&state->at, 1));
    case CFA_ADVANCE_LOC2:
        return advance(state, read_fixed(&state->at, 2));
    case CFA_ADVANCE_LOC4:
        return advance(state, read_fixed(&state->at, 4));
    case CFA_OFFSET:
        save(state, operand, (int64_t)read_uleb128(&state->at));
        return true;
    case CFA_RESTORE:
        restore(state, operand);
        return true;
    case CFA_REMEMBER_STATE:
        if (state->depth == MAX_REMEMBERED)
            return false;
        state->remembered[state->depth++] = state->row;
        return true;
    case CFA_RESTORE_STATE:
        if (state->depth == 0)
            return false;
        state->row = state->remembered[--state->depth];
        return true;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_REGISTER:
    case CFA_DEF_CFA_OFFSET:
    case CFA_DEF_CFA_EXPRESSION:
        return define_cfa(state, byte);
    case CFA_GNU_ARGS_SIZE:
        read_uleb128(&state->at);
        return true;
    case CFA_NOP:
        return true;
    default:
        return define_register(state, byte);
    }
}

static bool run(struct state *state, const uint8_t *end)
{
    while (state->at < end && state->location <= state->target)
        if (!execute(state))
            return false;
    return true;
}

/* Reads a CIE (common information entry) and runs its initial instructions. Returns the size of the
 * addresses in its FDEs, or 0 if it is unusual. */
static size_t run_cie(struct state *state, const uint8_t *at)
{
    uint64_t length = read_fixed(&at, 4);
    const uint8_t *end = at + length;
    const char *augmentation = (const char *)at + CIE_ID_AND_VERSION;
    if (length == UINT32_MAX || augmentation[0] != 'z' ||
        augmentation[strspn(augmentation, "zRLP")])
        return 0;
    at += CIE_ID_AND_VERSION + strlen(augmentation) + 1;
    state->code_alignment = read_uleb128(&at);
    state->data_alignment = read_sleb128(&at);
    bool is_usual = read_uleb128(&at) == REGISTER_RETURN;
    uint64_t augmentation_size = read_uleb128(&at);
    state->at = at + augmentation_size;
    size_t address_size = WORD;
    /* Each letter has an encoding byte: R for the FDEs' addresses, L for the LSDA, and P for the
     * personality routine, whose address follows. */
    for (const char *letter = augmentation + 1; is_usual && *letter; letter++) {
        size_t size = size_of_pointer(*at++);
        is_usual = *letter == 'L' || size > 0;
        if (*letter == 'R')
            address_size = size;
        else if (*letter == 'P')
            at += size;
    }
    is_usual = is_usual && run(state, end);
    state->initial = state->row;
    return is_usual ? address_size : 0;
}

static struct frame_rule rule_of(const struct row *row)
{
    int64_t bytes = row->cfa_is_stored ? -row->cfa_offset : row->cfa_offset;
    int64_t bp_bytes = row->bp.kind == BELOW_CFA ? row->bp.offset : 0;
    struct frame_rule rule = {FRAME_UNUSUAL, (uint64_t)bp_bytes / WORD, (uint64_t)bytes / WORD};
    if (row->return_address.kind == UNDEFINED)
        return (struct frame_rule){.shape = FRAME_OUTERMOST};
    if (row->return_address.kind != BELOW_CFA || row->return_address.offset != WORD ||
        (int64_t)rule.words * WORD != bytes || (int64_t)rule.saved_bp * WORD != bp_bytes)
        return rule;
    bool bp_is_usual = row->bp.kind == SAME_VALUE || row->bp.kind == BELOW_CFA;
    if (row->cfa_is_stored)
        rule.shape = row->bp.kind == AT_BP ? FRAME_REALIGNED : FRAME_UNUSUAL;
    else if (bp_is_usual && row->cfa_register == REGISTER_SP)
        rule.shape = FRAME_FROM_SP;
    else if (bp_is_usual && row->cfa_register == REGISTER_BP)
        rule.shape = FRAME_FROM_BP;
    return rule;
}

/* The header is followed by a sorted table of each function's start and its FDE (frame description
 * entry), both as offsets from the header. */
struct eh_frame_hdr {
    uint8_t version_and_encodings[4];
    int32_t eh_frame;
    uint32_t count;
    struct {
        int32_t start, fde;
    } functions[];
};

static size_t functions_up_to(const struct eh_frame_hdr *table, intptr_t offset)
{
    size_t low = 0, high = table->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->functions[middle].start <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct frame_rule frame_rule_find(const uint8_t *eh_frame_hdr, uintptr_t instruction)
{
    static const uint8_t usual_header[] = {1, PE_PCREL | PE_SDATA4, PE_UDATA4,
                                           PE_DATAREL | PE_SDATA4};
    const struct frame_rule unusual = {.shape = FRAME_UNUSUAL};
    const struct frame_rule frame_pointer = {.shape = FRAME_FROM_BP, .saved_bp = 2, .words = 2};
    const struct eh_frame_hdr *table = (const void *)eh_frame_hdr;
    if (!table)
        return frame_pointer;
    if (memcmp(table->version_and_encodings, usual_header, sizeof usual_header) != 0)
        return unusual;
    intptr_t offset = (intptr_t)(instruction - (uintptr_t)eh_frame_hdr);
    size_t count = functions_up_to(table, offset);
    if (count == 0)
        return frame_pointer;

    struct state state = {.target = (uint64_t)(offset - table->functions[count - 1].start)};
    const uint8_t *at = eh_frame_hdr + table->functions[count - 1].fde;
    uint64_t length = read_fixed(&at, 4);
    const uint8_t *start = at;
    uint64_t cie_pointer = read_fixed(&at, 4);
    size_t address_size = length == UINT32_MAX ? 0 : run_cie(&state, start - cie_pointer);
    if (address_size == 0)
        return unusual;
    at += address_size; /* the function's start, which the table gave */
    uint64_t function_size = read_fixed(&at, address_size);
    if (state.target >= function_size)
        return frame_pointer;
    uint64_t augmentation_size = read_uleb128(&at);
    state.at = at + augmentation_size;
    return run(&state, start + length) ? rule_of(&state.row) : unusual;
}
