cudart_sources = files(
  'calls.c',
  'copy.c',
  'device.c',
  'graph.c',
  'launch.c',
  'memory.c',
  'registry.c',
  'stream.c',
)

cudart = {
  'name': 'cudart',
  'soname': 'libcudart.so.@0@',
  'headers': ['cuda_runtime_api.h'],
  'exports': ['cuda*', '__cuda*'],
  'sources': cudart_sources,
  'c_args': sim_api_args,
  'link_args': ['-Wl,-Bsymbolic-functions'],
}
foreach major : cuda_majors.keys()
  own_source = files('cuda@0@.c'.format(major))
  cudart += {'sources' + major: [
    own_source,
    custom_target('cudart@0@-entries'.format(major),
      input: [cudart_sources, own_source],
      output: 'cudart@0@-entries.c'.format(major),
      command: [sim_generate_entries, '@OUTPUT@', 'RUNTIME', '@INPUT@', '--', sim_cpp[major]]),
    custom_target('cudart@0@-names'.format(major),
      output: 'cudart@0@-names.c'.format(major),
      command: [sim_generate_names, '@OUTPUT@', 'driver_types.h',
        'runtime_errors=cudaSuccess|cudaError[A-Z]', '--', sim_cpp[major]]),
  ]}
endforeach
sim_libraries += cudart
