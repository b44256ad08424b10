cupti = {
  'name': 'cupti',
  'soname': 'libcupti.so.@0@',
  'headers': ['cupti.h'],
  'exports': ['cupti*'],
  'sources': files(
    'activity.c',
    'attributes.c',
    'buffers.c',
    'callbacks.c',
    'clock.c',
    'device_buffers.c',
    'lifecycle.c',
    'records.c',
    'scopes.c',
  ),
  'link_args': ['-Wl,-Bsymbolic-functions'],
}
foreach major : cuda_majors.keys()
  cupti += {'sources' + major: custom_target('cupti@0@-names'.format(major),
    output: 'cupti@0@-names.c'.format(major),
    command: [sim_generate_names, '@OUTPUT@', 'cupti.h',
      'cupti_results=CUPTI_SUCCESS|CUPTI_ERROR_',
      'driver_callbacks=CUPTI_DRIVER_TRACE_CBID_',
      'runtime_callbacks=CUPTI_RUNTIME_TRACE_CBID_',
      '--', sim_cpp[major]])}
endforeach
sim_libraries += cupti
