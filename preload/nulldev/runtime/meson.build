cudart_sources = files(
  'cudart_device.c',
  'cudart_errors.c',
  'cudart_graphs.c',
  'cudart_kernels.c',
  'cudart_launches.c',
  'cudart_memory.c',
  'cudart_modules.c',
  'cudart_pools.c',
  'cudart_streams.c',
  'cudart_user_objects.c',
  'cudart_variables.c',
)

driver_sources = files('driver.c', 'driver_kernels.c', 'driver_memory.c', 'driver_modules.c')

thin_libraries += [
  ['cudart', '12', '12', cudart_sources, true],
  ['cudart', '13', '13', cudart_sources, true],
  ['cuda', '1', '13', driver_sources, false],
  ['nvidia-ml', '1', '13', files('nvml.c'), false],
  ['cupti', '12', '12', files('cupti.c'), true],
  ['cupti', '13', '13', files('cupti.c'), true],
]
