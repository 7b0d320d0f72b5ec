/* PyTorch's global switches. Their setters are interposed, so that a step pays only for those that
 * it calls, and their values are read back from PyTorch's own getters. */
#pragma once

/* Notes the defaults, and whatever C++ code has set inline. Inside the recorder, as a backward pass
 * begins. */
void switches_look(void);
