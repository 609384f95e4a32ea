#pragma once

// Marks a function that the program may call. exports.map has to list it too.
#define TRUEPEAK_VISIBLE __attribute__((visibility("default")))
#define TRUEPEAK_EXPORT extern "C" TRUEPEAK_VISIBLE
