/* Follows each graph node from the call that made it, through clones, into executable graphs. */
#pragma once

#include <cupti.h>

void graph_nodes_enable(void);
void graph_nodes_on_resource(CUpti_CallbackId id, const CUpti_ResourceData *resource);
