/* A client in the job shares our subscription, and gets the callbacks that it asks for. */
#pragma once

#include <cupti.h>
#include <stdbool.h>

/* Like CUPTI, it refuses a second. */
CUptiResult client_callbacks_subscribe(CUpti_CallbackFunc callback, void *user_data);
void client_callbacks_unsubscribe(void);

CUptiResult client_callbacks_enable(bool enable, CUpti_CallbackDomain domain, CUpti_CallbackId id);
CUptiResult client_callbacks_enable_domain(bool enable, CUpti_CallbackDomain domain);
void client_callbacks_enable_all(bool enable);
bool client_callbacks_are_enabled(CUpti_CallbackDomain domain, CUpti_CallbackId id);

void client_callbacks_forward(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);
