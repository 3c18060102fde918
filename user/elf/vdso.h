/* The code that the kernel maps into every process. On arm64, signal handlers return into it. */
#pragma once

#define VDSO_NAME "[vdso]"

/* A new file that holds this process's, and so any 64-bit process's. A descriptor or -errno. */
int vdso_open(void);
