link_sources = files(
  'aten_names.c',
  'attributor.c',
  'captures.c',
  'cudnn_problem.c',
  'demangle.c',
  'early_ops.c',
  'graph_nodes.c',
  'launch_table.c',
  'linked.c',
  'linker.c',
  'operators.c',
  'sources.c',
)
