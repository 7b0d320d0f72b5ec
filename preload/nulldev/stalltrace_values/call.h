// One call of an operator on CUDA tensors, with its values computed on the CPU.
//
// Usually the CPU goes first, on clones of what it writes, because CUDA may read a result back in
// mid-operation, as nonzero does. Its results are copied into the CUDA outputs last. What cannot be
// computed is marked.
#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <c10/core/DeviceGuard.h>

#include "operators.h"

extern "C" int Py_IsInitialized();

namespace stalltrace
{

constexpr int64_t largest_small_tensor = 65536;

inline std::string text_of(const std::exception &error)
{
    auto *own = dynamic_cast<const c10::Error *>(&error);
    return own ? own->what_without_backtrace() : error.what();
}

inline const char *failure_cause(const Operator &op, const std::exception &error)
{
    std::string text = text_of(error);
    if (text.rfind("Could not run", 0) == 0)
        return null_cause("%s, which has no CPU twin", op.name.c_str());
    return null_cause("%s, which failed on the CPU (%.*s)", op.name.c_str(),
                      int(std::min<size_t>(text.find('\n'), 160)), text.c_str());
}

class Call : public null_operation
{
    static inline thread_local const Call *innermost = nullptr;

    const Operator &op;
    const Call *const enclosing = innermost;
    Stack arguments;
    Tensors inputs, written, host_written, host_returned;
    Stack host_results;
    bool is_computed = false, is_skipped = false, is_replay = false;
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
        host_returned = op.new_tensors(stack);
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

    void note_failure(const std::exception &error)
    {
        std::string text = text_of(error);
        bool is_bad_data = dynamic_cast<const c10::IndexError *>(&error) ||
                           dynamic_cast<const c10::LinAlgError *>(&error) ||
                           text.find("torch.linalg.lu_factor_ex:") != text.npos ||
                           text.find("out of bounds") != text.npos ||
                           text.find("out of range") != text.npos ||
                           op.name.find("_assert") != text.npos;
        if (is_bad_data && !cause && !outer)
            job_exception = std::current_exception();
        if (!cause)
            cause = failure_cause(op, error);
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
                if (is_alike && !is_replay &&
                    (parts.size() > 1 || (is_short && host.numel() > 0)) &&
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
        const Call *parent = current();
        cause = cause_of(inputs);
        if (has_large_floats(inputs) || has_large_floats(written)) {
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

    IValue generator() const
    {
        std::optional<int> index = op.handle.schema().argumentIndexWithName("generator");
        if (!index || is_skipped)
            return {};
        HiddenScope hidden;
        return host_generator(arguments[*index]);
    }

    // In eager code, the CUDA implementation makes these copies itself.
    void store_downloads()
    {
        for (size_t i = 0; i < written.size(); i++) {
            if (!written[i].defined() || !is_pinned(written[i]))
                continue;
            if (is_computed)
                written[i].copy_(host_written[i]);
            if (cause)
                null_note_read(cause);
        }
    }

  public:
    bool runs_in_place = false;

    // The operation in progress, unless that is of another kind, such as a compiled region.
    static const Call *current()
    {
        return innermost == null_current_operation() ? innermost : nullptr;
    }

    Call(const Operator &op, const Stack &stack)
        : null_operation{nullptr, false, -1, nullptr}, op(op)
    {
        HiddenScope hidden;
        arguments = torch::jit::last(stack, op.parameters().size()).vec();
        written = op.written_tensors(arguments);
        inputs = op.read_tensors(arguments);
        outer = null_current_operation();
        plan();
        null_operation_enter(this);
        innermost = this;
    }

    Call(const Call &) = delete;

    ~Call()
    {
        innermost = enclosing;
        null_operation_leave();
    }

    void run(c10::DispatchKeySet keys, Stack &stack)
    {
        IValue draws = generator();
        if (!is_skipped && !runs_in_place)
            compute(draws);
        op.handle.redispatchBoxed(keys, &stack);
        HiddenScope hidden;
        Tensors returned = op.results_to_store(stack, inputs);
        if (!is_skipped && has_large_floats(returned))
            skip_as_large();
        if (!is_skipped && runs_in_place)
            compute(draws);
        store_results(written, host_written, false);
        store_results(returned, host_returned, true);
        if (is_computed && host_results.size() == 1 && host_results[0].isBool())
            stack.back() = host_results[0];
        if (job_exception)
            std::rethrow_exception(job_exception);
    }

    // The CUDA implementation ran during the capture, and returned these tensors.
    void replay(const Tensors &returned)
    {
        is_replay = true;
        if (has_large_floats(returned))
            skip_as_large();
        if (!is_skipped)
            compute(generator());
        store_results(written, host_written, false);
        store_results(returned, host_returned, true);
        store_downloads();
        if (job_exception)
            std::rethrow_exception(job_exception);
    }
};

} // namespace stalltrace
