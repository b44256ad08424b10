project('cutrail', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.3.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized', 'b_lundef=false'])

cc = meson.get_compiler('c')
fs = import('fs')

add_project_arguments('-D_GNU_SOURCE', language: 'c')
add_project_arguments(cc.get_supported_arguments(
  '-Wshadow', '-Wundef', '-Wvla', '-Wformat=2', '-Wstrict-prototypes', '-Wwrite-strings',
  '-Wno-missing-field-initializers',
), language: 'c')

threads_dep = dependency('threads')
dl_dep = cc.find_library('dl', required: false)
m_dep = cc.find_library('m')

# Headers only: nothing in the product links a CUDA library.
cuda_root = get_option('toolkit')
cuda_dep = declare_dependency(compile_args: [
  '-isystem', cuda_root / 'include', '-isystem', cuda_root / 'extras/CUPTI/include'])
foreach header : ['cuda_runtime_api.h', 'cupti.h', 'cudnn.h', 'nvtx3/nvToolsExt.h']
  if not cc.has_header(header, dependencies: cuda_dep)
    error('@0@ is not under @1@. Set -Dtoolkit, or run tools/setup.'.format(header, cuda_root))
  endif
endforeach

subdir('src')

# The recorder needs libc alone, and stays mapped because its threads outlive any dlclose.
recorder = shared_library('cutrail', recorder_sources,
  dependencies: [recorder_core_dep, cuda_dep],
  gnu_symbol_visibility: 'hidden',
  link_args: ['-Wl,--version-script=' + recorder_exports, '-Wl,-z,nodelete', '-Wl,-z,now',
              '-Wl,--gc-sections'],
  link_depends: recorder_exports,
  install: true)

bin_to_lib = fs.relative_to(get_option('prefix') / get_option('libdir'),
                            get_option('prefix') / get_option('bindir'))
command = executable('cutrail', cli_sources,
  c_args: '-DCUTRAIL_BIN_TO_LIB="@0@"'.format(bin_to_lib),
  dependencies: analysis_dep,
  install: true)

install_man('man/cutrail.1', 'man/cutrail-trace.5', 'man/cutrail-env.7')

if get_option('tests')
  python = find_program('python3')
  cuda12_root = get_option('toolkit12')
  # cuBLAS, cuDNN and NCCL declare the same API for both majors, so CUDA 12 borrows their headers.
  cuda12_dep = declare_dependency(compile_args: [
    '-isystem', cuda12_root / 'include', '-isystem', cuda_root / 'include'])
  cuda_majors = {
    '12': {'root': cuda12_root, 'dep': cuda12_dep},
    '13': {'root': cuda_root, 'dep': cuda_dep},
  }
  subdir('tools/sim')
  subdir('examples')
  subdir('tests')
  subdir('benchmarks')
  subdir('tools/hardware')
endif

if get_option('fuzz') or get_option('tests')
  subdir('tests/fuzz')
endif
