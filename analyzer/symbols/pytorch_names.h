/* Names from inside PyTorch that more than one part of the analyzer looks for. */
#pragma once

/* The function that each of autograd's worker threads runs. */
#define AUTOGRAD_WORKER "torch::autograd::Engine::thread_main"

/* Optimizers wrap each step() in a record_function range: this, and then their class. */
#define OPTIMIZER_STEP_PREFIX "Optimizer.step#"
