# Everything but the hooks and the lifecycle, so that unit tests can link it.
recorder_core_sources = files(
  'calls.c',
  'channel.c',
  'clock.c',
  'context/autograd.c',
  'context/context.c',
  'context/deep_window.c',
  'context/modules.c',
  'context/native_stack.c',
  'context/python_evidence.c',
  'context/python_interpreter.c',
  'context/python_layout.c',
  'context/python_stack.c',
  'context/pytorch.c',
  'context/pytorch_inputs.c',
  'context/pytorch_library.c',
  'context/ranges.c',
  'context/unwinder.c',
  'environment.c',
  'epoch.c',
  'identity.c',
  'notes.c',
  'polls.c',
  'process_facts.c',
  'redact.c',
  'settings.c',
  'shield.c',
  'thread.c',
  'worker.c',
  'writer/definitions.c',
  'writer/files.c',
  'writer/first_failures.c',
  'writer/frame_names.c',
  'writer/long_calls.c',
  'writer/pace.c',
  'writer/writer.c',
)

recorder_sources = files(
  'cudnn_header.c',
  'hooks/api.c',
  'hooks/autograd.c',
  'hooks/binding.c',
  'hooks/cudart.c',
  'hooks/cudnn_backend.c',
  'hooks/cudnn_legacy.c',
  'hooks/cudnn_plan.c',
  'hooks/cudnn_scope.c',
  'hooks/cupti.c',
  'hooks/cupti_activity.c',
  'hooks/cupti_calls.c',
  'hooks/cupti_guest.c',
  'hooks/cupti_library.c',
  'hooks/driver_log.c',
  'hooks/gpu_records.c',
  'hooks/graph_nodes.c',
  'hooks/nccl.c',
  'hooks/nccl_communicators.c',
  'hooks/node_table.c',
  'hooks/nvtx.c',
  'hooks/unloading.c',
  'inventory.c',
  'lifecycle.c',
  'monitor.c',
)

# A call through the PLT touches one more page, and a string instruction is slow at a record's size.
recorder_args = cc.get_supported_arguments('-fno-plt', '-mstringop-strategy=libcall')

libunwind_headers = dependency('libunwind').partial_dependency(compile_args: true, includes: true)

recorder_core_dep = declare_dependency(
  link_with: static_library('recorder-core', recorder_core_sources, c_args: recorder_args,
    dependencies: [format_dep, libunwind_headers], gnu_symbol_visibility: 'hidden'),
  dependencies: [format_dep, dl_dep, threads_dep])

recorder_exports = meson.current_source_dir() / 'exports.map'
