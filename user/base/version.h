#pragma once

#define TIDELINE_VERSION "0.1.0"
