output_sources += files(
  'chains.c',
  'diff_page.c',
  'excerpt.c',
  'flame.c',
  'page.c',
  'report_page.c',
  'tables.c',
)

output_sources += custom_target('page-assets',
  input: ['embed.py', 'assets/page.html'],
  output: 'assets.c',
  command: [python, '@INPUT@', '@OUTPUT@'],
  depend_files: files(
    'assets/chain.js',
    'assets/common.js',
    'assets/flame.js',
    'assets/main.js',
    'assets/page.css',
    'assets/steps.js',
    'assets/tables.js',
    'assets/timeline.js',
  ))
