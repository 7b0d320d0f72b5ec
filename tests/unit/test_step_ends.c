#include "suites.h"
#include "write/step_ends.h"

/* A mark is b (a backward pass), n (a named end), r (an optimizer call after a replayed pass), or a
 * digit: an optimizer call from that site, where 0 has no stack. Each is answered with N for a new
 * step, s for the same one, or a dot. */
static void expect(const char *marks, const char *answers)
{
    static const char letters[] = {
        [ENDS_NOTHING] = '.', [ENDS_NEW_STEP] = 'N', [ENDS_SAME_STEP] = 's'};
    char found[64] = "";
    step_ends_reset();
    for (size_t i = 0; marks[i]; i++) {
        struct event_record event = {.kind = EVENT_OPTIMIZER_END, .amount = marks[i] == 'r'};
        if (marks[i] == 'b' || marks[i] == 'n')
            event.kind = marks[i] == 'b' ? EVENT_BACKWARD_BEGIN : EVENT_NAMED_STEP_END;
        else if (marks[i] != 'r')
            event.stack = (uint32_t)(marks[i] - '0');
        found[i] = letters[step_ends_judge(&event)];
    }
    ck_assert_str_eq(found, answers);
}

START_TEST(optimizer_calls_with_no_pass_between_them_are_one_step)
{
    expect("bb12bb12b0b000", "..Ns..Ns.N.Nss");
    expect("b1r0r0", ".NNsNs");
}

START_TEST(with_no_passes_a_round_keeps_its_length_when_stacks_stop)
{
    expect("1231230000000", "NssNssNssNssN");
    expect("121210000", "NsNsNsNsN");
    expect("111000", "NNNNNN");
}

START_TEST(named_steps_replace_the_optimizers)
{
    expect("nb1b1nn", "N....NN");
}

SUITE(step_ends, optimizer_calls_with_no_pass_between_them_are_one_step,
      with_no_passes_a_round_keeps_its_length_when_stacks_stop, named_steps_replace_the_optimizers)
