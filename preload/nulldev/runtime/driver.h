/* Shared by the files of the null libcuda. */
#pragma once

#include <cuda.h>

#include "nulldev/core/device.h"
#include "nulldev/core/library.h"
