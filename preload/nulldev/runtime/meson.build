null_core_sources += files('graphs.c')

cudart_sources = files(
  'cudart_device.c',
  'cudart_errors.c',
  'cudart_kernels.c',
  'cudart_memory.c',
  'cudart_pools.c',
  'cudart_streams.c',
)

thin_libraries += [
  ['cudart', '12', '12', cudart_sources, true],
  ['cudart', '13', '13', cudart_sources, true],
  ['cuda', '1', '13', files('driver.c'), false],
  ['cupti', '12', '12', files('cupti.c'), true],
  ['cupti', '13', '13', files('cupti.c'), true],
]
