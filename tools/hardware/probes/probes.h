/* The probes. Each runs in a process of its own, and starts before CUDA does. */
#pragma once

/* How long the probes that repeat a call may go on. */
extern double allowed_seconds;

void probe_early_start(void);
void probe_injection(void);
void probe_correlation(void);
void probe_wrap(void);
void probe_chevrons(void);
void probe_cublas(void);
void probe_foreign_event(void);

void probe_flush(void);
void probe_second_client(void);
void probe_clocks(void);
void probe_endurance(void);
void probe_endurance_with_api_kinds(void);

void probe_graph_nodes(void);
void probe_graph_update(void);
void probe_child_graph(void);
void probe_bystander(void);

/* Called by injected.so, from inside cuInit. */
void on_injection(void);
