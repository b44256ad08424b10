/* The contents of backend descriptors. An object never changes once it is finalised, so objects
 * share each other by reference, and outlive the descriptors that they were made through. */
#pragma once

#include <cudnn.h>
#include <jansson.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "engines.h"

struct object {
    atomic_int references;
    cudnnBackendDescriptorType_t type;
    bool finalized;
    struct attribute *attributes;
    /* Of an operation graph; a plan has the problem too. */
    json_t *json;
    struct problem problem;
    /* Of an engine, a configuration or a plan. */
    const struct engine *engine;
};

struct object *object_create(cudnnBackendDescriptorType_t type);
void object_release(struct object *object);

/* Returns the contents of a descriptor, or NULL unless it is of this type and finalised. */
struct object *finalized_object(cudnnBackendDescriptor_t descriptor,
                                cudnnBackendDescriptorType_t type);

/* Sets an attribute. Values of type CUDNN_TYPE_BACKEND_DESCRIPTOR are given as objects. */
void put(struct object *object, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
         int64_t count, const void *values);
void put_integer(struct object *object, cudnnBackendAttributeName_t name, int64_t value);
void put_object(struct object *object, cudnnBackendAttributeName_t name, struct object *value);

/* Returns 0 for an attribute that is not set. */
int64_t count_of(const struct object *object, cudnnBackendAttributeName_t name);
/* Each returns `absent`, or NULL, where there is no such element. */
int64_t integer_at(const struct object *object, cudnnBackendAttributeName_t name, int64_t index,
                   int64_t absent);
double real_of(const struct object *object, cudnnBackendAttributeName_t name, double absent);
struct object *object_at(const struct object *object, cudnnBackendAttributeName_t name,
                         int64_t index);
const char *text_of(const struct object *object, cudnnBackendAttributeName_t name);
