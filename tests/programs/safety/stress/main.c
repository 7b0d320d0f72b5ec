/* Things that a job may do to its process, between CUDA calls: stress SCENARIO [ARGUMENT].
 * Its output is the same in every run. The number of syncs that it made goes to standard error. */
#include "stress.h"

enum {
    MAX_SCENARIOS = 64
};

const char *argument;

static struct scenario {
    const char *name;
    void (*run)(void);
} scenarios[MAX_SCENARIOS];
static size_t scenario_count;

void add_scenario(const char *name, void (*run)(void))
{
    require(scenario_count < MAX_SCENARIOS, "there is room for another scenario");
    scenarios[scenario_count++] = (struct scenario){name, run};
}

int main(int argc, char **argv)
{
    alarm(2 * HANG_S);
    argument = argc > 2 ? argv[2] : NULL;
    for (size_t i = 0; argc > 1 && i < scenario_count; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            print_syncs();
            return 0;
        }
    }
    return 2;
}
