# libcutrail.so is the recorder, which no program should link.
reader = shared_library('cutrail-reader', 'cutrail.c',
  include_directories: public_include,
  dependencies: analysis_dep,
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
              '-Wl,--gc-sections'],
  link_depends: 'exports.map',
  soversion: 0,
  install: true)

reader_dep = declare_dependency(link_with: reader, include_directories: public_include)

install_headers(meson.project_source_root() / 'include/cutrail/cutrail.h', subdir: 'cutrail')
import('pkgconfig').generate(
  name: 'cutrail',
  description: 'Reads the linked traces of cutrail, a flight recorder for CUDA jobs',
  libraries: ['-L${libdir}', '-lcutrail-reader'])
