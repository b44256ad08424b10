# The simulated GPU: stand-ins for NVIDIA's libraries. docs/simulator.md is its manual.
#
# Each subfolder adds its libraries to sim_libraries, as dictionaries with these keys:
#   name         unique, such as 'cublas'
#   soname       with @0@ for the CUDA major, the library is built for each; without, once
#   sources      the hand-written functions; they see SIM_CUDA_MAJOR and may call the driver API
#   headers      NVIDIA's headers; each function in them, or in the real library, that matches
#                `exports` and is not hand-written fails loudly
#   exports      patterns for the symbols to export, such as 'cublas*'
#   version      the symbol version, '' for none (optional; the soname by default)
#   needs        names of earlier stand-ins to link to (optional)
#   sources12, sources13, header_args, c_args, link_args, dependencies (optional)
#
# For tests this defines, each keyed by major, sim_cudart_dep and sim_cuda_dep to link against and
# sim_folder for the path; and sim_folders, the target that fills those folders.

sim_libraries = []
sim_include = include_directories('include', 'common')
sim_headers = files('include/simgpu.h', 'include/sim_tracing.h', 'generate/headers.py')
sim_cpp = {}
foreach major, cuda : cuda_majors
  sim_cpp += {major: cc.cmd_array() + [
    '-I', meson.current_source_dir() / 'include', '-I', meson.current_source_dir() / 'common',
    '-isystem', cuda['root'] / 'include', '-isystem', cuda_root / 'include']}
endforeach

sim_common = static_library('sim-common',
  'common/base.c',
  'common/containers.c',
  'common/driver_loader.c',
  'common/fail.c',
  'common/names.c',
  'common/switches.c',
  include_directories: sim_include,
  gnu_symbol_visibility: 'hidden')

sim_imports = static_library('sim-imports',
  custom_target('sim-imports',
    output: 'imports.c',
    command: [python, files('generate/imports.py'), '@OUTPUT@', sim_cpp['13']],
    depend_files: sim_headers),
  c_args: '-O1',
  include_directories: sim_include,
  dependencies: cuda_dep)

sim_generate_entries = [python, files('generate/entries.py')]
sim_generate_names = [python, files('generate/names.py')]
# The signatures are NVIDIA's, and the runtime's enumerations repeat the driver's values.
sim_api_args = cc.get_supported_arguments(
  '-Wno-unused-parameter', '-Wno-enum-conversion', '-Wno-deprecated-declarations')
sim_work = files('common/work.c')

subdir('driver')
subdir('cudart')
subdir('cupti')
subdir('cublas')
subdir('cudnn')
subdir('nccl')
subdir('nvml')

sim_built = {}
sim_places = []
foreach library : sim_libraries
  per_major = library['soname'].contains('@0@')
  foreach major : per_major ? cuda_majors.keys() : ['13']
    cuda = cuda_majors[major]
    soname = library['soname'].format(major)
    stem = 'sim@0@-@1@'.format(major, library['name'])
    stubs = custom_target(stem + '-stubs',
      output: [stem + '-stubs.c', stem + '.map'],
      command: [python, files('generate/stubs.py'), '--source', '@OUTPUT0@', '--map', '@OUTPUT1@',
        '--version=' + library.get('version', soname).format(major),
        '--real', cuda['root'] / 'lib' / soname,
        '--headers', library['headers'], '--exports', library['exports'],
        '--compiler', sim_cpp[major], library.get('header_args', [])],
      depend_files: sim_headers)
    stub_objects = static_library(stem + '-stubs', stubs[0],
      c_args: ['-O0', '-g0', '-fno-sanitize=all'],
      include_directories: sim_include)

    linked = library['name'] == 'cuda' ? [sim_common] : [sim_imports, sim_common]
    foreach name : library.get('needs', [])
      linked += sim_built[major + name]
    endforeach
    built = shared_library(stem, library['sources'], library.get('sources' + major, []),
      c_args: ['-DSIM_CUDA_MAJOR=' + major, library.get('c_args', [])],
      include_directories: sim_include,
      dependencies: [cuda['dep'], threads_dep, dl_dep, m_dep, library.get('dependencies', [])],
      link_with: linked,
      link_whole: stub_objects,
      link_args: ['-Wl,-soname,' + soname, '-Wl,--version-script,' + stubs[1].full_path(),
        '-Wl,-z,nodelete', library.get('link_args', [])],
      link_depends: stubs[1],
      override_options: get_option('b_sanitize') == 'none' ? ['b_lundef=true'] : [])

    foreach served : per_major ? [major] : cuda_majors.keys()
      sim_built += {served + library['name']: built}
      sim_places += [built, 'cuda' + served / soname]
      if library['name'] != 'cupti'
        sim_places += [built, 'cuda@0@-no-cupti'.format(served) / soname]
      endif
    endforeach
  endforeach
endforeach

sim_folders = custom_target('sim-folders',
  output: 'folders.stamp',
  command: [python, files('generate/folders.py'), '@OUTPUT@', sim_places],
  build_by_default: true)

# Linking by -L leaves no run path, so the same program also runs on a real GPU.
sim_folder = {}
sim_cudart_dep = {}
sim_cuda_dep = {}
foreach major, cuda : cuda_majors
  folder = meson.current_build_dir() / 'cuda' + major
  sim_folder += {major: folder}
  sim_cudart_dep += {major: declare_dependency(
    sources: sim_folders, dependencies: cuda['dep'], link_args: ['-Wl,-L,' + folder, '-lcudart'])}
  sim_cuda_dep += {major: declare_dependency(
    sources: sim_folders, dependencies: cuda['dep'], link_args: ['-Wl,-L,' + folder, '-lcuda'])}
endforeach
