/* Records the CUDA libraries that the process has loaded, its driver and its devices. */
#pragma once

struct thread;

/* Sends whatever is new. Only the monitor calls it. */
void inventory_update(struct thread *thread);
