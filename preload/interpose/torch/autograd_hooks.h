/* Opens a scope around every autograd hook. */
#pragma once

/* Patches the hook points that cannot be interposed, once, and notes each that it cannot find.
 * Call it inside the recorder before a backward pass, holding no lock. */
void autograd_hooks_attach(void);
