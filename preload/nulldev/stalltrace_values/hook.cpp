// The dispatcher hook: true values on the null device. compiler.py builds it on the user's machine,
// because PyTorch's C++ interface changes with every release.
//
// An operation on CUDA tensors runs twice: on the CPU, hidden from the recorder, for its values,
// and through its CUDA implementation, for the calls that it makes. Usually the CPU goes first, on
// clones of what it writes, because CUDA may read a result back in mid-operation, as nonzero does.
// Its results are copied into the CUDA outputs last. What cannot be computed is marked.
//
// The hook is a boxed kernel at the BackendSelect key, which every thread passes through, below
// autograd and autocast. A dispatch mode would miss other threads and change allocation counts.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include "host_tensors.h"

extern "C" int Py_IsInitialized();

namespace stalltrace
{
namespace
{

using c10::DispatchKey;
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

constexpr int64_t largest_small_tensor = 65536;

// While one exists, the recorder, autograd, the profiler and warnings ignore this thread's work.
class HiddenScope : c10::WarningHandler
{
    bool was_hidden = null_hide_work(true);
    c10::impl::ForceDispatchKeyGuard keys{c10::default_included_set,
                                          c10::default_excluded_set |
                                              c10::autograd_dispatch_keyset_with_ADInplaceOrView};
    at::RecordFunctionGuard profiler{false};
    c10::WarningUtils::WarningHandlerGuard warnings{this};

    void process(const c10::Warning &) override
    {
    }

  public:
    ~HiddenScope() override
    {
        null_hide_work(was_hidden);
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
};

// One call of an operator.
class Call : public null_operation
{
    const Operator &op;
    Stack arguments;
    Tensors inputs, written, host_written, host_returned;
    Stack host_results;
    bool is_computed = false;
    std::exception_ptr job_exception; // what a GPU would assert, or what a signal raised

    std::optional<at::Device> device() const
    {
        for (const Tensors *tensors : {&inputs, &written})
            for (const at::Tensor &tensor : *tensors)
                if (is_cuda(tensor))
                    return tensor.device();
        return {};
    }

    // Draws follow the CUDA generator's seed, and leave the CPU's generator alone. They are not the
    // draws that a GPU would make.
    at::Generator host_generator(const IValue &given) const
    {
        at::Generator cuda =
            given.isNone() ? at::globalContext().defaultGenerator(device().value_or(at::kCUDA))
                           : given.toGenerator();
        uint64_t seed = (cuda.current_seed() * 0x9e3779b97f4a7c15 ^ cuda.get_offset()) + 1;
        return at::detail::createCPUGenerator(seed * 0xbf58476d1ce4e5b9 >> 32);
    }

    static IValue on_host(const IValue &value, bool widen, bool clone)
    {
        if (value.isList() && !value.isIntList()) {
            c10::impl::GenericList list(value.toList().elementType());
            for (const IValue &element : value.toListRef())
                list.push_back(on_host(element, widen, clone));
            return list;
        }
        if (!value.isTensor() || !value.toTensor().defined())
            return value.isDevice() ? IValue(at::Device(at::kCPU)) : value;
        const at::Tensor &tensor = value.toTensor();
        at::Tensor view = tensor.is_cuda() ? host_view(tensor) : tensor;
        at::Tensor wide = widen ? widened(view) : view;
        return clone && wide.is_same(view) ? view.clone() : wide;
    }

    void run_on_host(bool widen, const IValue &generator)
    {
        Stack stack;
        host_written.clear();
        for (size_t i = 0; i < arguments.size(); i++) {
            bool writes = op.writes(i, arguments);
            bool is_generator = op.parameters()[i].name() == "generator";
            stack.push_back(is_generator ? generator
                                         : on_host(arguments[i], widen, writes && !runs_in_place));
            if (writes)
                flatten(stack.back(), host_written);
        }
        if (op.traits & HAS_TWIN)
            return run_twin(stack);
        op.handle.callBoxed(stack);
        host_returned = new_tensors(stack);
        host_results = std::move(stack);
    }

    void run_twin(const Stack &host_arguments)
    {
        TORCH_CHECK(Py_IsInitialized(), "Python is exiting");
        c10::OptionalDeviceGuard device_guard(device());
        static auto twin = c10::Dispatcher::singleton().findSchemaOrThrow("stalltrace::twin", "");
        c10::impl::GenericList list(c10::AnyType::get());
        for (const IValue &argument : host_arguments)
            list.push_back(argument);
        Stack stack{op.name, list};
        try {
            twin.callBoxed(stack);
        } catch (...) {
            job_exception = std::current_exception();
            throw;
        }
        TORCH_CHECK(stack[1].toStringRef().empty(), stack[1].toStringRef());
        flatten(stack[0], host_returned);
    }

    Tensors new_tensors(const Stack &stack) const
    {
        const std::vector<c10::Argument> &returns = op.handle.schema().returns();
        Tensors tensors;
        for (size_t i = 0; i < returns.size(); i++)
            if (!returns[i].alias_info())
                flatten(torch::jit::peek(stack, i, returns.size()), tensors);
        return tensors;
    }

    void note_failure(const std::exception &error)
    {
        auto *own = dynamic_cast<const c10::Error *>(&error);
        std::string text = own ? own->what_without_backtrace() : error.what();
        bool is_bad_data = dynamic_cast<const c10::IndexError *>(&error) ||
                           dynamic_cast<const c10::LinAlgError *>(&error) ||
                           text.find("torch.linalg.lu_factor_ex:") != text.npos ||
                           text.find("out of bounds") != text.npos ||
                           text.find("out of range") != text.npos ||
                           op.name.find("_assert") != text.npos;
        if (is_bad_data && !cause && !outer)
            job_exception = std::current_exception();
        if (!cause && text.rfind("Could not run", 0) == 0)
            cause = null_cause("%s, which has no CPU twin", op.name.c_str());
        else if (!cause)
            cause = null_cause("%s, which failed on the CPU (%.*s)", op.name.c_str(),
                               int(std::min<size_t>(text.find('\n'), 160)), text.c_str());
    }

    void compute(const IValue &generator)
    {
        HiddenScope hidden;
        for (bool widen = op.traits & ACCUMULATES; !is_computed; widen = true) {
            try {
                run_on_host(widen, generator);
                is_computed = true;
            } catch (const std::exception &error) {
                if (widen || job_exception)
                    return note_failure(error);
            }
        }
        count = counted_length();
    }

    // nonzero, unique and sparse operations read this back before they allocate their results.
    int64_t counted_length() const
    {
        const Tensors &results = host_returned.empty() ? host_written : host_returned;
        if (results.empty() || !results[0].defined())
            return -1;
        if (results[0].layout() != at::kStrided)
            return results[0]._nnz();
        if (!(op.traits & COUNTS_RESULTS) || results[0].dim() == 0)
            return -1;
        std::optional<int> dim = op.handle.schema().argumentIndexWithName("dim");
        return results[0].size(dim && arguments[*dim].isInt() ? arguments[*dim].toInt() : 0);
    }

    void store_part(const at::Tensor &part, const at::Tensor &host, bool is_new)
    {
        Span span(part);
        const char *why = cause;
        bool fits = host.defined() && !is_compound(host) && host.numel() == part.numel();
        if (null_is_capturing())
            null_graph_will_write(span.start, span.size);
        if (fits && span.start && (host.const_data_ptr() != span.start || !runs_in_place))
            host_view(part).copy_(host.reshape(part.sizes()));
        else if (!fits && is_new && null_cause_of(span.start, span.size) == null_pending)
            null_fill(span.start, 0, span.size);
        if (!fits && host.defined() && !why && span.size > 0)
            why = null_cause("%s, whose results have other shapes on the CPU", op.name.c_str());
        mark(part, why);
    }

    void store_results(const Tensors &targets, const Tensors &hosts, bool are_new)
    {
        for (size_t i = 0; i < targets.size(); i++) {
            if (!is_cuda(targets[i]))
                continue;
            at::Tensor host = is_computed && i < hosts.size() ? hosts[i] : at::Tensor();
            bool is_alike = host.defined() && have_same_form(host, targets[i]);
            Tensors parts = parts_of(targets[i]);
            Tensors host_parts = is_alike ? parts_of(host) : Tensors(parts.size(), host);
            for (size_t j = 0; j < parts.size(); j++) {
                // The first result's length may come from a kernel that did not run, so it is
                // resized to the CPU's. Later results may be by-products, which CUDA leaves empty
                // on purpose.
                bool is_short = are_new && i == 0 && parts[j].numel() == 0;
                if (is_alike && (parts.size() > 1 || (is_short && host.numel() > 0)) &&
                    parts[j].sizes() != host_parts[j].sizes())
                    resize(parts[j], host_parts[j].sizes());
                store_part(parts[j], host_parts[j], are_new);
            }
            if (is_alike && host.is_sparse())
                targets[i]._coalesced_(host.is_coalesced());
        }
    }

    // A GPU would have made this allocation, so the recorder sees it.
    static void resize(const at::Tensor &part, at::IntArrayRef sizes)
    {
        bool was_hidden = null_hide_work(false);
        at::Tensor fresh = part.new_empty(sizes);
        null_hide_work(was_hidden);
        part.unsafeGetTensorImpl()->set_storage_keep_dtype(fresh.storage());
        part.unsafeGetTensorImpl()->set_storage_offset(0);
        part.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
    }

    bool has_large_floats(const Tensors &tensors) const
    {
        return op.skips_large && std::any_of(tensors.begin(), tensors.end(), [](const auto &t) {
                   return is_cuda(t) && (t.is_floating_point() || t.is_complex()) &&
                          parts_of(t).back().numel() > largest_small_tensor;
               });
    }

    void skip_as_large()
    {
        is_skipped = drops_writes = true;
        is_computed = false;
        cause = null_cause("large tensors, which --values small does not compute");
    }

    // With deterministic algorithms, `empty` fills what a kernel is about to write.
    bool fills_scratch() const
    {
        return at::globalContext().deterministicAlgorithms() && op.name == "aten::fill_.Scalar" &&
               cause_of(written) == null_pending;
    }

    // An operation on a list of mixed types may fail half-way, and the retry in single precision
    // needs the old values.
    bool can_write_in_place() const
    {
        bool is_list = op.name.find("_foreach") != op.name.npos;
        return std::none_of(inputs.begin(), inputs.end(), is_compound) &&
               std::all_of(written.begin(), written.end(), [&](const at::Tensor &tensor) {
                   return is_cuda(tensor) && !is_compound(tensor) &&
                          (!is_list || tensor.dtype() == written[0].dtype());
               });
    }

    void plan()
    {
        const Call *parent = static_cast<const Call *>(outer);
        cause = cause_of(inputs);
        if (null_is_capturing()) {
            cause = null_cause("a CUDA graph, whose replays compute nothing");
            is_skipped = drops_writes = true;
        } else if (has_large_floats(inputs) || has_large_floats(written)) {
            skip_as_large();
        } else if (parent && (cause == null_pending || fills_scratch() ||
                              (parent->is_computed && (op.traits & (HAS_TWIN | ACCUMULATES))))) {
            // Skip an operation inside another: its values matter only if the outer one reads them
            // back.
            cause = null_pending;
            is_skipped = drops_writes = true;
        } else {
            runs_in_place = drops_writes = (op.traits & CAN_RUN_IN_PLACE) && can_write_in_place();
        }
    }

  public:
    bool runs_in_place = false, is_skipped = false;

    Call(const Operator &op, const Stack &stack)
        : null_operation{nullptr, false, -1, nullptr}, op(op)
    {
        HiddenScope hidden;
        arguments = torch::jit::last(stack, op.parameters().size()).vec();
        for (size_t i = 0; i < arguments.size(); i++) {
            if (op.writes(i, arguments))
                flatten(arguments[i], written);
            if (!op.parameters()[i].is_out() && !(i == 0 && (op.traits & OVERWRITES_SELF)))
                flatten(arguments[i], inputs);
        }
        outer = null_current_operation();
        plan();
        null_operation_enter(this);
    }

    Call(const Call &) = delete;

    ~Call()
    {
        null_operation_leave();
    }

    void run(c10::DispatchKeySet keys, Stack &stack)
    {
        IValue generator;
        std::optional<int> index = op.handle.schema().argumentIndexWithName("generator");
        if (index && !is_skipped) {
            HiddenScope hidden;
            generator = host_generator(arguments[*index]);
        }
        if (!is_skipped && !runs_in_place)
            compute(generator);
        op.handle.redispatchBoxed(keys, &stack);
        HiddenScope hidden;
        Tensors returned = new_tensors(stack);
        // cuDNN's RNN hands its weights back, untouched.
        for (const at::Tensor &input : inputs)
            std::replace_if(
                returned.begin(), returned.end(),
                [&](const at::Tensor &result) { return result.is_same(input); }, at::Tensor());
        if (!is_skipped && has_large_floats(returned))
            skip_as_large();
        if (!is_skipped && runs_in_place)
            compute(generator);
        store_results(written, host_written, false);
        store_results(returned, host_returned, true);
        if (is_computed && host_results.size() == 1 && host_results[0].isBool())
            stack.back() = host_results[0];
        if (job_exception)
            std::rethrow_exception(job_exception);
    }
};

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
        const Call *outer = static_cast<const Call *>(null_current_operation());
        if (!null_tracks_values() || (outer && outer->runs_in_place))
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
        if (is_wanted(keys.remove(DispatchKey::PythonDispatcher).highestPriorityTypeId(),
                      arguments))
            Call(op, *stack).run(keys, *stack);
        else
            op.handle.redispatchBoxed(keys, stack);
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
