/* What each kind of backend descriptor does when it is finalised. */
#pragma once

#include "descriptor.h"

/* Checks the object, and adds the attributes that can be read from it afterwards. */
cudnnStatus_t finalize(struct object *object);

/* Whether asking for the attribute gives CUDNN_STATUS_NOT_SUPPORTED. */
bool is_withheld(const struct object *object, cudnnBackendAttributeName_t name);
