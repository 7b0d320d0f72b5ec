// What the hook knows of PyTorch's operators, and how it runs them unseen.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "host_tensors.h"

namespace stalltrace
{

using c10::IValue;
using torch::jit::Stack;

// As in operations.py.
enum Trait {
    HAS_TWIN = 1,
    CAN_RUN_IN_PLACE = 2, // it reads nothing back, so CUDA can go first, and the CPU in place
    OVERWRITES_SELF = 4,  // what its first argument held does not matter
    ACCUMULATES = 8,      // computed in single precision, as on a GPU; also far faster
    IS_COMPOSITE = 16,
    COUNTS_RESULTS = 32, // a kernel finds how long its result is
};

// While one exists, the recorder, autograd, the profiler and warnings ignore this thread's work.
class HiddenScope : c10::WarningHandler
{
    // It comes first, so that what the other guards allocate as they end is hidden too.
    struct Hiding {
        bool was_hidden = null_hide_work(true);

        ~Hiding()
        {
            null_hide_work(was_hidden);
        }
    } hiding;
    c10::impl::ForceDispatchKeyGuard keys{c10::default_included_set,
                                          c10::default_excluded_set |
                                              c10::autograd_dispatch_keyset_with_ADInplaceOrView};
    at::RecordFunctionGuard profiler{false};
    c10::WarningUtils::WarningHandlerGuard warnings{this};

    void process(const c10::Warning &) override
    {
    }
};

// What is known of an operator before it is called.
struct Operator {
    c10::OperatorHandle handle;
    std::string name;
    int traits;
    bool skips_large;

    const std::vector<c10::Argument> &parameters() const
    {
        return handle.schema().arguments();
    }

    bool writes(size_t index, c10::ArrayRef<IValue> arguments) const
    {
        const c10::Argument &parameter = parameters()[index];
        if (parameter.alias_info())
            return parameter.alias_info()->isWrite();
        // Batch normalisation updates these, and its schema does not say so.
        if (parameter.name().rfind("running_", 0) != 0 || name.find("backward") != name.npos)
            return false;
        std::optional<int> training = handle.schema().argumentIndexWithName("training");
        return training ? arguments[*training].toBool() : name.find("stats") != name.npos;
    }

    Tensors written_tensors(c10::ArrayRef<IValue> arguments) const
    {
        Tensors tensors;
        for (size_t i = 0; i < arguments.size(); i++)
            if (writes(i, arguments))
                flatten(arguments[i], tensors);
        return tensors;
    }

    Tensors read_tensors(c10::ArrayRef<IValue> arguments) const
    {
        Tensors tensors;
        for (size_t i = 0; i < arguments.size(); i++)
            if (!parameters()[i].is_out() && !(i == 0 && (traits & OVERWRITES_SELF)))
                flatten(arguments[i], tensors);
        return tensors;
    }

    Tensors new_tensors(const Stack &stack) const
    {
        const std::vector<c10::Argument> &returns = handle.schema().returns();
        Tensors tensors;
        for (size_t i = 0; i < returns.size(); i++)
            if (!returns[i].alias_info())
                flatten(torch::jit::peek(stack, i, returns.size()), tensors);
        return tensors;
    }

    // cuDNN's RNN hands its weights back, untouched. They are left undefined here.
    Tensors results_to_store(const Stack &stack, const Tensors &inputs) const
    {
        Tensors results = new_tensors(stack);
        for (const at::Tensor &input : inputs)
            std::replace_if(
                results.begin(), results.end(),
                [&](const at::Tensor &result) { return result.is_same(input); }, at::Tensor());
        return results;
    }
};

} // namespace stalltrace
