nccl_sources = files(
  'nccl_calls.c',
  'nccl_collectives.c',
  'nccl_communicators.c',
  'nccl_marks.c',
  'nccl_reduce.c',
  'nccl_transport.c',
)

thin_libraries += [['nccl', '2', '13', nccl_sources, false]]
