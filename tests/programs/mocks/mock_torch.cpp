// The shape of PyTorch's hook classes, small enough to load into any Python. It is built twice: as
// libtorch_cpu.so with -DENGINE, and as libtorch_python.so, which calls that.
#define VISIBLE __attribute__((visibility("default")))

VISIBLE void execute(void (*pass)(void *), void *hooks) __asm__(
    "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_"
    "EEbbbS7_");

#ifdef ENGINE

void execute(void (*pass)(void *), void *hooks)
{
    pass(hooks);
}

#else

extern "C" {
void *PyObject_CallObject(void *, void *);
long PyTuple_Size(void *);
void *PyTuple_GetItem(void *, long);
void Py_DecRef(void *);
}

#ifndef HOOK_CLASS
#define HOOK_CLASS PyFunctionTensorPostAccGradHooks
#endif

namespace torch
{
namespace autograd
{

struct VISIBLE PostAccumulateGradHook {
    virtual ~PostAccumulateGradHook() = default;
    virtual void operator()(void *call) = 0;
};

struct HOOK_CLASS : PostAccumulateGradHook {
    void operator()(void *call) override
    {
        Py_DecRef(PyObject_CallObject(PyTuple_GetItem(call, 0), PyTuple_GetItem(call, 1)));
    }
};

} // namespace autograd
} // namespace torch

static void run_hooks(void *calls)
{
    torch::autograd::HOOK_CLASS hooks;
    torch::autograd::PostAccumulateGradHook *volatile through_the_table = &hooks;
    for (long i = 0; i < PyTuple_Size(calls); i++)
        (*through_the_table)(PyTuple_GetItem(calls, i));
}

// `calls` is a tuple of (hook, arguments).
extern "C" VISIBLE void backward(void *calls)
{
    execute(run_hooks, calls);
}

#endif
