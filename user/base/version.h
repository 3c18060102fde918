#pragma once

#define TIDELINE_VERSION "0.2.0"
