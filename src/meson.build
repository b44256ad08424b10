version_args = ['-DCUTRAIL_VERSION="@0@"'.format(meson.project_version())]
source_dep = declare_dependency(include_directories: '.', compile_args: version_args)

subdir('base')
subdir('format')
subdir('recorder')
subdir('read')
subdir('link')
subdir('steps')
subdir('findings')
subdir('output')
subdir('cli')

command_deps = [
  format_dep,
  m_dep,
  threads_dep,
  dependency('zlib'),
  dependency('jansson'),
  dependency('libdw'),
  dependency('libelf'),
  dependency('sqlite3'),
  cc.find_library('iberty', static: true, has_headers: 'libiberty/demangle.h'),
]

# Everything that the command does but parse its arguments, so that unit tests can link it.
analysis_dep = declare_dependency(
  link_with: static_library('analysis', read_sources, link_sources, steps_sources, findings_sources,
    output_sources,
    dependencies: command_deps),
  dependencies: command_deps)
