// A call of an operator in a CUDA graph. As on a GPU, the graph keeps the addresses of the job's
// tensors, and not the tensors: it changes neither when they are freed nor what is allocated.
#pragma once

#include "call.h"

namespace stalltrace
{

// While one exists, the device's default generator is where eager code would have it before a call.
// Its own state is put aside and not changed, since a new seed would restart cuDNN's dropout.
class DrawsScope
{
    at::Generator generator = at::globalContext().defaultGenerator(at::kCUDA);
    at::Generator own_state = generator.graphsafe_get_state();

    void use(const at::Generator &state)
    {
        std::lock_guard lock(generator.mutex());
        generator.graphsafe_set_state(state);
    }

  public:
    explicit DrawsScope(const null_draws &draws)
    {
        at::Generator state = generator.clone();
        state.set_current_seed(*draws.seed);
        state.set_offset(*draws.offset + draws.offset_in_graph);
        use(state);
    }

    DrawsScope(const DrawsScope &) = delete;

    ~DrawsScope()
    {
        use(own_state);
    }
};

// While one exists, what this thread launches, copies or dispatches has no effect on values.
struct CallsOnlyScope : null_operation {
    CallsOnlyScope() : null_operation{nullptr, true, -1, nullptr}
    {
        null_operation_enter(this);
    }

    CallsOnlyScope(const CallsOnlyScope &) = delete;

    ~CallsOnlyScope()
    {
        null_operation_leave();
    }
};

class CapturedCall
{
    const Operator &op;
    bool is_complete = false; // not if the CUDA implementation raised
    Stack arguments;
    Tensors returned;
    std::vector<Span> used, outputs, allocated;
    null_draws draws{};
    const char *cause = nullptr; // why no replay can compute it

    explicit CapturedCall(const Operator &op) : op(op)
    {
    }

    static void add_spans(const Tensors &tensors, std::vector<Span> &spans)
    {
        for (const at::Tensor &tensor : tensors)
            for (const at::Tensor &part : is_cuda(tensor) ? parts_of(tensor) : Tensors())
                spans.emplace_back(part);
    }

    // A GPU reads pinned memory in each replay. Any other CPU tensor, and any scalar that is not
    // copied, becomes an argument of the kernel.
    bool is_used_by_address(const at::Tensor &tensor, bool is_written) const
    {
        bool is_copy = op.name.find("copy_") != op.name.npos;
        return tensor.is_cuda() ||
               (is_pinned(tensor) && (is_copy || (!is_written && tensor.dim() > 0)));
    }

    at::Tensor keep(const at::Tensor &tensor, bool is_written)
    {
        if (!tensor.defined())
            return tensor;
        if (is_used_by_address(tensor, is_written)) {
            for (const at::Tensor &part : parts_of(tensor))
                used.emplace_back(part);
            return view_on(tensor.device(), tensor);
        }
        at::Tensor copy = tensor.clone();
        if (tensor.unsafeGetTensorImpl()->is_wrapped_number())
            copy.unsafeGetTensorImpl()->set_wrapped_number(true);
        return copy;
    }

    // A replay draws from the default generator, which DrawsScope sets.
    IValue keep(const IValue &value, bool is_written)
    {
        if (value.isTensor())
            return keep(value.toTensor(), is_written);
        if (!value.isList())
            return value.isGenerator() ? IValue() : value;
        c10::impl::GenericList list(value.toList().elementType());
        for (const IValue &element : value.toListRef())
            list.push_back(keep(element, is_written));
        return list;
    }

    void keep_tensors(const Stack &given, const Tensors &written, const Tensors &results)
    {
        // The call may have replaced such a tensor's parts, and the old ones are gone.
        TORCH_CHECK(std::none_of(written.begin(), written.end(), is_compound));
        for (size_t i = 0; i < given.size(); i++)
            arguments.push_back(keep(given[i], op.writes(i, given)));
        std::vector<Span> result_spans;
        add_spans(results, result_spans);
        for (const Span &span : result_spans)
            if (std::none_of(used.begin(), used.end(), [&](auto &s) { return s.overlaps(span); }))
                allocated.push_back(span);
        for (const at::Tensor &result : results)
            returned.push_back(is_cuda(result) ? keep(result, true) : at::Tensor());
    }

    // The arguments are read after the call, which may have resized those that it writes.
    void complete(const Stack &given, const Stack &stack)
    {
        Tensors written = op.written_tensors(given);
        Tensors results = op.results_to_store(stack, op.read_tensors(given));
        add_spans(written, outputs);
        add_spans(results, outputs);
        draws = null_take_draws();
        try {
            keep_tensors(given, written, results);
        } catch (const c10::Error &) {
            cause = null_cause("%s, which a CUDA graph cannot replay here", op.name.c_str());
        }
        is_complete = true;
    }

    const char *why_not_computed() const
    {
        for (const Span &span : used)
            if (null_replay_has_lost(span.start, span.size))
                return null_lost_memory;
        for (const uint64_t *word : {draws.seed, draws.offset}) {
            if (word && null_replay_has_lost(word, sizeof *word))
                return null_lost_memory;
            if (const char *why = word ? null_cause_of(word, sizeof *word) : nullptr)
                return why;
        }
        return cause;
    }

    static void mark_all(const std::vector<Span> &spans, const char *why)
    {
        for (const Span &span : spans)
            if (!null_replay_has_lost(span.start, span.size))
                null_mark(span.start, span.size, why);
    }

    void compute() const
    {
        if (const char *why = why_not_computed())
            return mark_all(outputs, why);
        std::optional<DrawsScope> draws_scope;
        if (draws.seed)
            draws_scope.emplace(draws);
        mark_all(allocated, null_pending);
        Call(op, arguments).replay(returned);
    }

    // C calls this, so what eager code would raise becomes the error of the graph's launch.
    static void replay(void *data)
    {
        const auto &call = *static_cast<const CapturedCall *>(data);
        HiddenScope hidden;
        try {
            if (call.is_complete)
                call.compute();
        } catch (const std::exception &error) {
            const char *why = failure_cause(call.op, error);
            mark_all(call.outputs, why);
            null_replay_fail(why);
        }
    }

    static void release(void *data)
    {
        HiddenScope hidden;
        delete static_cast<CapturedCall *>(data);
    }

    static CapturedCall &add_to_graph(const Operator &op)
    {
        std::unique_ptr<CapturedCall> call(new CapturedCall(op));
        TORCH_CHECK(null_graph_defer(replay, release, call.get()), "the capture has ended");
        return *call.release();
    }

  public:
    // It takes its place first, so that what cuDNN adds to the graph meanwhile comes after it.
    static void capture(const Operator &op, c10::DispatchKeySet keys, Stack &stack)
    {
        CallsOnlyScope scope;
        Stack given; // destroyed last, so that the recorder sees any tensor that this frees
        std::optional<HiddenScope> hidden(std::in_place);
        CapturedCall &call = add_to_graph(op);
        given = torch::jit::last(stack, op.parameters().size()).vec();
        null_take_draws();
        hidden.reset();
        op.handle.redispatchBoxed(keys, &stack);
        hidden.emplace();
        call.complete(given, stack);
    }
};

} // namespace stalltrace
