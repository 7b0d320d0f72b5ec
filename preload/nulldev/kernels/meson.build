null_core_sources += files(
  'kernels.c',
  'modules.c',
  'signature_images.c',
  'signature_names.c',
  'signature_ptx.c',
  'triton.c',
  'triton_memory.c',
)
