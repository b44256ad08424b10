# The programs that only tools/gpu-check runs. docs/gpu-check.md describes them.
probe_sources = files(
  'probes/buffers.c',
  'probes/calls.c',
  'probes/clients.c',
  'probes/endurance.c',
  'probes/graphs.c',
  'probes/main.c',
  'probes/observer.c',
)

chevron_launch = custom_target('chevron-launch.o',
  input: 'probes/chevron_launch.cu',
  output: 'chevron-launch.o',
  command: [cuda_root / 'bin/nvcc', '-c',
    '-Xcompiler=-fPIC,-fno-exceptions,-fno-threadsafe-statics', '@INPUT@', '-o', '@OUTPUT@'])

foreach major : cuda_majors.keys()
  executable('probe-cu' + major, probe_sources, major == '13' ? [chevron_launch] : [],
    c_args: cublas_args,
    link_args: ['-lcuda', '-lcupti'],
    link_language: 'c',
    export_dynamic: true,
    dependencies: scenario_dep[major])
endforeach

shared_module('injected', 'probes/injected.c', name_prefix: '')
shared_module('bare_client', 'probes/bare_client.c', name_prefix: '',
  dependencies: [cuda_dep, dl_dep])
shared_module('plan_timer', 'probes/plan_timer.c', name_prefix: '',
  dependencies: [cuda_dep, dl_dep])

static_cudart = cc.find_library('cudart_static', dirs: cuda_root / 'lib', required: false)
if static_cudart.found()
  executable('chevrons-static-cu13', chevrons, link_language: 'c',
    dependencies: [static_cudart, threads_dep, dl_dep, cc.find_library('rt')])
endif
