/* Backend descriptors as stores of attributes: creating, setting, getting and destroying. */
#include "descriptor.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "backend.h"
#include "library.h"

struct attribute {
    struct attribute *next;
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count;
    alignas(int64_t) char values[]; /* followed by a zero byte */
};

/* A query whose answer is a descriptor replaces the object in one that the caller made. */
struct descriptor {
    struct object *object;
};

static size_t width_of(cudnnBackendAttributeType_t type)
{
    switch (type) {
    case CUDNN_TYPE_BOOLEAN:
    case CUDNN_TYPE_CHAR:
        return 1;
    case CUDNN_TYPE_INT64:
    case CUDNN_TYPE_DOUBLE:
        return 8;
    case CUDNN_TYPE_HANDLE:
    case CUDNN_TYPE_VOID_PTR:
    case CUDNN_TYPE_BACKEND_DESCRIPTOR:
        return sizeof(void *);
    case CUDNN_TYPE_FRACTION:
        return sizeof(cudnnFraction_t);
    default:
        return 4;
    }
}

struct object *object_create(cudnnBackendDescriptorType_t type)
{
    struct object *object = sim_alloc(sizeof *object);
    atomic_init(&object->references, 1);
    object->type = type;
    return object;
}

static struct object *object_retain(struct object *object)
{
    /* Relaxed: the caller's own reference keeps the object alive. */
    atomic_fetch_add_explicit(&object->references, 1, memory_order_relaxed);
    return object;
}

static struct object **objects_in(const struct attribute *attribute)
{
    return attribute->type == CUDNN_TYPE_BACKEND_DESCRIPTOR ? (struct object **)attribute->values
                                                            : NULL;
}

void object_release(struct object *object)
{
    /* Acquire and release put every other thread's use before the freeing. */
    if (atomic_fetch_sub_explicit(&object->references, 1, memory_order_acq_rel) != 1)
        return;
    for (struct attribute *attribute = object->attributes, *next; attribute; attribute = next) {
        next = attribute->next;
        for (int64_t i = 0; objects_in(attribute) && i < attribute->count; i++)
            object_release(objects_in(attribute)[i]);
        free(attribute);
    }
    json_decref(object->json);
    free(object);
}

struct object *finalized_object(cudnnBackendDescriptor_t descriptor,
                                cudnnBackendDescriptorType_t type)
{
    struct object *object = descriptor ? ((struct descriptor *)descriptor)->object : NULL;
    return object && object->type == type && object->finalized ? object : NULL;
}

/* The new attribute hides any older one of the same name. */
static struct attribute *add_attribute(struct object *object, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void *values)
{
    size_t size = count * width_of(type);
    struct attribute *attribute = sim_alloc(sizeof *attribute + size + 1);
    *attribute = (struct attribute){object->attributes, name, type, count};
    if (size)
        memcpy(attribute->values, values, size);
    return object->attributes = attribute;
}

void put(struct object *object, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
         int64_t count, const void *values)
{
    struct object **objects = objects_in(add_attribute(object, name, type, count, values));
    for (int64_t i = 0; objects && i < count; i++)
        object_retain(objects[i]);
}

void put_integer(struct object *object, cudnnBackendAttributeName_t name, int64_t value)
{
    put(object, name, CUDNN_TYPE_INT64, 1, &value);
}

void put_object(struct object *object, cudnnBackendAttributeName_t name, struct object *value)
{
    put(object, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &value);
}

static const struct attribute *find(const struct object *object, cudnnBackendAttributeName_t name)
{
    const struct attribute *attribute = object ? object->attributes : NULL;
    while (attribute && attribute->name != name)
        attribute = attribute->next;
    return attribute;
}

int64_t count_of(const struct object *object, cudnnBackendAttributeName_t name)
{
    const struct attribute *attribute = find(object, name);
    return attribute ? attribute->count : 0;
}

int64_t integer_at(const struct object *object, cudnnBackendAttributeName_t name, int64_t index,
                   int64_t absent)
{
    const struct attribute *attribute = find(object, name);
    if (!attribute || index >= attribute->count)
        return absent;
    const void *values = attribute->values;
    switch (width_of(attribute->type)) {
    case 1:
        return ((const uint8_t *)values)[index];
    case 4:
        return ((const int32_t *)values)[index];
    default:
        return ((const int64_t *)values)[index];
    }
}

double real_of(const struct object *object, cudnnBackendAttributeName_t name, double absent)
{
    const struct attribute *attribute = find(object, name);
    if (!attribute || attribute->count == 0)
        return absent;
    const void *value = attribute->values;
    if (attribute->type == CUDNN_TYPE_FLOAT)
        return *(const float *)value;
    return attribute->type == CUDNN_TYPE_DOUBLE ? *(const double *)value : absent;
}

struct object *object_at(const struct object *object, cudnnBackendAttributeName_t name,
                         int64_t index)
{
    const struct attribute *attribute = find(object, name);
    return attribute && objects_in(attribute) && index < attribute->count
               ? objects_in(attribute)[index]
               : NULL;
}

const char *text_of(const struct object *object, cudnnBackendAttributeName_t name)
{
    const struct attribute *attribute = find(object, name);
    return attribute && attribute->type == CUDNN_TYPE_CHAR ? attribute->values : NULL;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t descriptorType,
                                           cudnnBackendDescriptor_t *descriptor)
{
    if (!descriptor)
        return refuse(CUDNN_STATUS_BAD_PARAM_NULL_POINTER, "the descriptor is null");
    struct descriptor *made = sim_alloc(sizeof *made);
    made->object = object_create(descriptorType);
    *descriptor = made;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor)
{
    if (!descriptor)
        return refuse(CUDNN_STATUS_BAD_PARAM_NULL_POINTER, "the descriptor is null");
    object_release(((struct descriptor *)descriptor)->object);
    free(descriptor);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor)
{
    if (!descriptor)
        return refuse(CUDNN_STATUS_BAD_PARAM_NULL_POINTER, "the descriptor is null");
    struct object *object = ((struct descriptor *)descriptor)->object;
    if (object->finalized)
        return refuse(CUDNN_STATUS_BAD_PARAM, "the descriptor is already finalized");
    for (const struct attribute *attribute = object->attributes; attribute;
         attribute = attribute->next)
        for (int64_t i = 0; objects_in(attribute) && i < attribute->count; i++)
            if (!objects_in(attribute)[i]->finalized)
                return refuse(CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED, "a part is not finalized");
    return finalize(object);
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t elementCount, const void *arrayOfElements)
{
    if (!descriptor || elementCount < 0 || (elementCount > 0 && !arrayOfElements))
        return refuse(CUDNN_STATUS_BAD_PARAM, "the descriptor or the array is null");
    struct object *object = ((struct descriptor *)descriptor)->object;
    if (object->finalized)
        return refuse(CUDNN_STATUS_BAD_PARAM, "the descriptor is already finalized");
    struct descriptor *const *parts =
        attributeType == CUDNN_TYPE_BACKEND_DESCRIPTOR ? arrayOfElements : NULL;
    for (int64_t i = 0; parts && i < elementCount; i++)
        if (!parts[i])
            return refuse(CUDNN_STATUS_BAD_PARAM, "a part is null");

    struct attribute *attribute =
        add_attribute(object, attributeName, attributeType, elementCount, arrayOfElements);
    for (int64_t i = 0; parts && i < elementCount; i++)
        objects_in(attribute)[i] = object_retain(parts[i]->object);
    return CUDNN_STATUS_SUCCESS;
}

/* Like the real library, this looks at every slot that was offered, needed or not. */
static cudnnStatus_t fill_descriptors(const struct attribute *attribute, int64_t capacity,
                                      struct descriptor **slots)
{
    struct object **objects = objects_in(attribute);
    for (int64_t i = 0; i < capacity; i++)
        if (!slots[i] || (attribute->count > 0 && slots[i]->object->type != objects[0]->type))
            return refuse(CUDNN_STATUS_BAD_PARAM,
                          "the caller must create the answer's descriptors");
    for (int64_t i = 0; i < capacity && i < attribute->count; i++) {
        struct object *replaced = slots[i]->object;
        slots[i]->object = object_retain(objects[i]);
        object_release(replaced);
    }
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t copy_out(const struct attribute *attribute, int64_t capacity, int64_t *count,
                              void *elements)
{
    if (capacity == 0) {
        /* The real library counts no knob choices until it is given somewhere to put them. */
        *count = attribute->name == CUDNN_ATTR_ENGINECFG_KNOB_CHOICES ? 0 : attribute->count;
        return CUDNN_STATUS_SUCCESS;
    }
    if (attribute->type == CUDNN_TYPE_CHAR && capacity < attribute->count)
        return refuse(CUDNN_STATUS_BAD_PARAM_SIZE_INSUFFICIENT, "the text does not fit");
    *count = capacity < attribute->count ? capacity : attribute->count;
    if (objects_in(attribute))
        return fill_descriptors(attribute, capacity, elements);
    memcpy(elements, attribute->values, *count * width_of(attribute->type));
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t const descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t requestedElementCount, int64_t *elementCount,
                                       void *arrayOfElements)
{
    if (!descriptor || requestedElementCount < 0)
        return refuse(CUDNN_STATUS_BAD_PARAM, "the descriptor is null or the count negative");
    const struct object *object = ((struct descriptor *)descriptor)->object;
    if (!object->finalized)
        return refuse(CUDNN_STATUS_NOT_INITIALIZED, "the descriptor is not finalized");
    if (is_withheld(object, attributeName))
        return CUDNN_STATUS_NOT_SUPPORTED;
    const struct attribute *attribute = find(object, attributeName);
    if (!attribute)
        return refuse(CUDNN_STATUS_BAD_PARAM, "the descriptor has no such attribute");
    if (attribute->type != attributeType)
        return refuse(CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE, "the attribute has another type");
    int64_t unwanted;
    return copy_out(attribute, arrayOfElements ? requestedElementCount : 0,
                    elementCount ? elementCount : &unwanted, arrayOfElements);
}
