// CUDA tensors as the CPU sees them. On the null device, their memory is the host's.
#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/NestedTensorImpl.h>
#include <ATen/SparseCsrTensorImpl.h>
#include <ATen/SparseTensorImpl.h>
#include <ATen/core/ivalue.h>
#include <ATen/ops/_sparse_compressed_tensor_unsafe.h>
#include <ATen/ops/_sparse_coo_tensor_unsafe.h>

extern "C" {
#include "nulldev/core/marks.h"
#include "nulldev/core/operations.h"
}

namespace stalltrace
{

using Tensors = std::vector<at::Tensor>;

// None stands for an undefined tensor.
inline void flatten(const c10::IValue &value, Tensors &tensors)
{
    if (value.isTensor())
        tensors.push_back(value.toTensor());
    else if (value.isNone())
        tensors.emplace_back();
    else if (value.isList())
        for (const c10::IValue &element : value.toListRef())
            flatten(element, tensors);
}

inline bool is_cuda(const at::Tensor &tensor)
{
    return tensor.defined() && tensor.is_cuda();
}

inline bool is_pinned(const at::Tensor &tensor)
{
    return tensor.is_cpu() && tensor.has_storage() && null_is_pinned(tensor.storage().data());
}

// Sparse, nested or quantized.
inline bool is_compound(const at::Tensor &tensor)
{
    return tensor.defined() &&
           (tensor.layout() != at::kStrided || tensor.is_nested() || tensor.is_quantized());
}

inline at::Tensor tensor_over(c10::Storage storage, caffe2::TypeMeta dtype)
{
    c10::DispatchKeySet keys(storage.device().is_cuda() ? c10::DispatchKey::CUDA
                                                        : c10::DispatchKey::CPU);
    int64_t length = int64_t(storage.nbytes() / dtype.itemsize());
    at::Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys, dtype);
    tensor.unsafeGetTensorImpl()->set_sizes_contiguous({length});
    return tensor;
}

// The dense tensors that hold it, the values last.
inline Tensors parts_of(const at::Tensor &tensor)
{
    if (!is_compound(tensor))
        return {tensor};
    if (tensor.layout() == at::kStrided)
        return {tensor_over(tensor.storage(), tensor.is_nested()
                                                  ? tensor.dtype()
                                                  : caffe2::TypeMeta::Make<uint8_t>())};
    if (tensor.is_sparse()) {
        auto *coo = static_cast<at::SparseTensorImpl *>(tensor.unsafeGetTensorImpl());
        return {coo->indices(), coo->values()};
    }
    auto *csr = static_cast<at::SparseCsrTensorImpl *>(tensor.unsafeGetTensorImpl());
    return {csr->compressed_indices(), csr->plain_indices(), csr->values()};
}

// A tensor's bytes, from its first element to its last. Empty if its storage was freed, as FSDP
// does.
struct Span {
    char *start = nullptr;
    size_t size = 0;

    explicit Span(const at::Tensor &dense)
    {
        size_t offset = dense.storage_offset() * dense.itemsize();
        size_t bytes =
            at::detail::computeStorageNbytes(dense.sizes(), dense.strides(), dense.itemsize());
        if (bytes > 0 && offset + bytes <= dense.storage().nbytes()) {
            start = static_cast<char *>(const_cast<void *>(dense.storage().data())) + offset;
            size = bytes;
        }
    }

    bool overlaps(const Span &other) const
    {
        return start < other.start + other.size && other.start < start + size;
    }
};

// A tensor of this device at the same addresses. It does not keep their memory alive.
inline at::Tensor view_on(at::Device device, const at::Tensor &tensor)
{
    TORCH_CHECK(!tensor.is_quantized(), "a tensor is quantized");
    if (tensor.is_nested()) {
        const auto *nested = at::native::get_nested_tensor_impl(tensor);
        return at::detail::make_tensor<at::native::NestedTensorImpl>(
            view_on(device, parts_of(tensor)[0]), nested->get_nested_sizes(),
            nested->get_nested_strides(), nested->get_storage_offsets());
    }
    if (tensor.layout() != at::kStrided) {
        Tensors parts = parts_of(tensor);
        for (at::Tensor &part : parts)
            part = view_on(device, part);
        at::TensorOptions options = tensor.options().device(device);
        return tensor.is_sparse()
                   ? at::_sparse_coo_tensor_unsafe(parts[0], parts[1], tensor.sizes(), options,
                                                   tensor.is_coalesced())
                   : at::_sparse_compressed_tensor_unsafe(parts[0], parts[1], parts[2],
                                                          tensor.sizes(), options);
    }
    Span span(tensor);
    TORCH_CHECK(span.start || tensor.numel() == 0, "a tensor's storage is out of bounds");
    at::Tensor view =
        tensor_over(c10::Storage({}, span.size, c10::DataPtr(span.start, device)), tensor.dtype());
    view.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides());
    view._set_conj(tensor.is_conj());
    view._set_neg(tensor.is_neg());
    return view;
}

inline at::Tensor host_view(const at::Tensor &tensor)
{
    return view_on(at::kCPU, tensor);
}

// Whether the parts of one can be copied to those of the other.
inline bool have_same_form(const at::Tensor &a, const at::Tensor &b)
{
    bool is_storage = a.is_nested() || a.is_quantized();
    return a.layout() == b.layout() && a.is_nested() == b.is_nested() &&
           a.is_quantized() == b.is_quantized() &&
           (!is_storage || (a.is_contiguous() && b.is_contiguous()));
}

// Converts a tensor of less than single precision to single precision.
inline at::Tensor widened(const at::Tensor &tensor)
{
    if (tensor.is_floating_point() && tensor.itemsize() < 4)
        return tensor.to(at::kFloat);
    return tensor.scalar_type() == at::kComplexHalf ? tensor.to(at::kComplexFloat) : tensor;
}

inline const char *cause_of(const Tensors &tensors)
{
    const char *found = nullptr;
    for (const at::Tensor &tensor : tensors) {
        for (const at::Tensor &part : is_cuda(tensor) ? parts_of(tensor) : Tensors()) {
            Span span(part);
            const char *cause = null_cause_of(span.start, span.size);
            if (cause && cause != null_pending)
                return cause;
            found = cause ? cause : found;
        }
    }
    return found;
}

// With no cause, this clears the tensor's marks. If its elements have gaps between them, real
// causes are kept.
inline void mark(const at::Tensor &dense, const char *cause)
{
    Span span(dense);
    if (cause || dense.is_non_overlapping_and_dense())
        null_mark(span.start, span.size, cause);
    else
        null_mark_partly_written(span.start, span.size);
}

} // namespace stalltrace
