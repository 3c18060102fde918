/* Short captures that between them hold every kind of event, and lead to every kind of finding. */
#pragma once

#include "tests/support/story.h"

/* NULL ends it. */
extern void (*const seed_stories[])(struct story *story);
