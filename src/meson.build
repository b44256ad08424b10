version_args = ['-DCUTRAIL_VERSION="@0@"'.format(meson.project_version())]
source_dep = declare_dependency(include_directories: '.', compile_args: version_args)

subdir('base')
subdir('format')
subdir('recorder')
