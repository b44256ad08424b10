# One driver serves both majors, as a real CUDA 13 driver does.
driver_sources = files(
  'array.c',
  'calls.c',
  'capture.c',
  'context.c',
  'copy.c',
  'device.c',
  'engine.c',
  'event.c',
  'fill.c',
  'graph.c',
  'graph_exec.c',
  'graph_nodes.c',
  'handles.c',
  'init.c',
  'launch.c',
  'ledger.c',
  'logs.c',
  'lookup.c',
  'memory.c',
  'module.c',
  'pool.c',
  'stream.c',
  'stream_ops.c',
  'virtual_memory.c',
)

# With this, cuda.h declares every revision of a function under its exported name.
all_revisions = '-D__CUDA_API_VERSION_INTERNAL'

driver_generated = [
  custom_target('driver-entries',
    input: driver_sources,
    output: 'driver-entries.c',
    command: [sim_generate_entries, '@OUTPUT@', 'DRIVER', '@INPUT@',
      '--', sim_cpp['13'], all_revisions]),
  custom_target('driver-names',
    output: 'driver-names.c',
    command: [sim_generate_names, '@OUTPUT@', 'cudaTypedefs.h',
      'driver_errors=CUDA_SUCCESS|CUDA_ERROR_', 'driver_revisions=PFN_',
      '--', sim_cpp['13'], all_revisions]),
]

sim_libraries += {
  'name': 'cuda',
  'soname': 'libcuda.so.1',
  'version': '',
  'headers': ['cuda.h', 'cudaProfiler.h'],
  'header_args': [all_revisions],
  'exports': ['cu*', 'simgpu_*'],
  'sources': [driver_sources, driver_generated],
  'c_args': [all_revisions, sim_api_args],
  'link_args': ['-Wl,-Bsymbolic-functions'],
}
