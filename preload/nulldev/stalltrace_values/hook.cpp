// The dispatcher hook: true values on the null device. compiler.py builds it on the user's machine,
// because PyTorch's C++ interface changes with every release.
//
// An operation on CUDA tensors runs twice: on the CPU, hidden from the recorder, for its values,
// and through its CUDA implementation, for the calls that it makes. In a CUDA graph, the second
// is done by the capture, and the first by each replay.
//
// The hook is a boxed kernel at the BackendSelect key, which every thread passes through, below
// autograd and autocast. A dispatch mode would miss other threads and change allocation counts.
#include <torch/library.h>

#include "call.h"
#include "captured_call.h"

namespace stalltrace
{
namespace
{

using c10::DispatchKey;

// An operation inside another is computed only if the outer one may read its values back.
bool may_need_values()
{
    const null_operation *outer = null_current_operation();
    if (!outer)
        return null_tracks_values();
    const Call *call = Call::current();
    return call ? !call->runs_in_place : !outer->drops_writes && !null_is_capturing();
}

class Hook : public c10::OperatorKernel
{
    Operator op;
    bool is_factory;

    // The hook replaces a factory's own BackendSelect kernel, so it must choose the backend as that
    // would have.
    c10::DispatchKeySet factory_keys(c10::ArrayRef<IValue> arguments) const
    {
        const IValue *options = &arguments[*op.handle.schema().argumentIndexWithName("dtype")];
        return c10::DispatchKeySet(c10::computeDispatchKey(options[0].toOptional<at::ScalarType>(),
                                                           options[1].toOptional<at::Layout>(),
                                                           options[2].toOptional<at::Device>()));
    }

    bool is_wanted(DispatchKey key, c10::ArrayRef<IValue> arguments) const
    {
        if (!may_need_values())
            return false;
        if (!(op.traits & IS_COMPOSITE))
            return (key == DispatchKey::CUDA || key == DispatchKey::SparseCUDA ||
                    key == DispatchKey::SparseCsrCUDA || key == DispatchKey::NestedTensorCUDA) &&
                   op.handle.hasKernelForDispatchKey(key);
        // A download must really be made, and its conversions are operations of their own.
        return key == DispatchKey::CUDA &&
               (op.name != "aten::copy_" || arguments[0].toTensor().is_cuda());
    }

    // An estimate of the dispatcher's allocations to box and unbox this call. They happen outside
    // the hook, so they cannot be hidden, and are subtracted from the count. That keeps it within
    // about 1% of a run with zeros.
    static unsigned boxing_allocations(c10::ArrayRef<IValue> arguments)
    {
        unsigned count = 1;
        for (const IValue &argument : arguments)
            if (argument.isList())
                count += argument.toListRef().empty() ? 1 : 3;
            else
                count += argument.isString();
        return count;
    }

  public:
    explicit Hook(Operator op)
        : op(std::move(op)),
          is_factory(this->op.handle.hasKernelForDispatchKey(DispatchKey::BackendSelect))
    {
    }

    void operator()(const c10::OperatorHandle &, c10::DispatchKeySet keys, Stack *stack)
    {
        c10::ArrayRef<IValue> arguments = torch::jit::last(*stack, op.parameters().size());
        null_discount_host_allocs(boxing_allocations(arguments));
        keys =
            keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, DispatchKey::BackendSelect);
        if (is_factory)
            keys = keys | factory_keys(arguments);
        if (!is_wanted(keys.remove(DispatchKey::PythonDispatcher).highestPriorityTypeId(),
                       arguments))
            op.handle.redispatchBoxed(keys, stack);
        else if (null_is_capturing())
            CapturedCall::capture(op, keys, *stack);
        else
            Call(op, *stack).run(keys, *stack);
    }
};

bool has_results(const c10::FunctionSchema &schema)
{
    for (const c10::Argument &result : schema.returns())
        if (!result.alias_info() && result.type()->str().find("Tensor") != std::string::npos)
            return true;
    return schema.is_mutable() || schema.name() == "aten::equal" ||
           schema.name() == "aten::_assert_async";
}

} // namespace

extern "C" void stalltrace_hook(const char *name, int traits, bool skips_large)
{
    // Never destroyed: operations may run until the very end.
    static auto *library = new torch::Library(torch::Library::IMPL, "aten",
                                              DispatchKey::BackendSelect, __FILE__, __LINE__);
    HiddenScope hidden;
    auto handle = c10::Dispatcher::singleton().findSchema(torch::jit::parseName(name));
    if (!handle || !has_results(handle->schema()) || handle->hasTag(at::Tag::inplace_view))
        return;
    if (handle->hasTag(at::Tag::pointwise))
        traits |= CAN_RUN_IN_PLACE;
    if (handle->hasTag(at::Tag::dynamic_output_shape))
        traits |= COUNTS_RESULTS;
    library->impl(name, torch::CppFunction::makeFromBoxedFunctor(
                            std::make_unique<Hook>(Operator{*handle, name, traits, skips_large})));
}

} // namespace stalltrace
