/* The probes. Each runs in a process of its own, and starts before CUDA does. */
#pragma once

#include <stdint.h>

/* How long a probe may repeat a call, or have a kernel spin. */
extern double allowed_seconds;
extern uint64_t records_per_device_buffer;

void probe_early_start(void);
void probe_injection(void);
void probe_correlation(void);
void probe_wrap(void);
void probe_chevrons(void);
void probe_cublas(void);
void probe_foreign_event(void);
void probe_reload(void);
void probe_fabric(void);

void probe_flush(void);
void probe_flush_pinned(void);
void probe_small_buffers(void);
void probe_fault(void);
void probe_fault_pinned(void);

void probe_second_client(void);
void probe_clocks(void);
void probe_restart(void);
void probe_subscribers(void);

void probe_endurance(void);
void probe_endurance_whole_replays(void);
void probe_endurance_api_kinds(void);
void probe_endurance_forced_flush(void);
void probe_endurance_restart(void);
void probe_endurance_pinned(void);

void probe_graph_nodes(void);
void probe_graph_update(void);
void probe_child_graph(void);
void probe_bystander(void);

/* Called by injected.so, from inside cuInit. */
void on_injection(void);
