#pragma once

#define EXPORT __attribute__((visibility("default")))

/* The dynamic TLS models may call malloc on first use. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* Takes the parentheses off a list that was passed as one argument. */
#define UNPACK(...) __VA_ARGS__

#define STRINGIFY_(name) #name
#define STRINGIFY(name) STRINGIFY_(name)
