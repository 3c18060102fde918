/* What a library needs to load into any program, and to be probed there cheaply. */
#pragma once

/* Built against a recent glibc, it must still ask an old one for nothing that it lacks. */
#if defined(__x86_64__)
#define OLDEST(name) __asm__(".symver " #name ", " #name "@GLIBC_2.2.5")
#define EMULATED     "nop"
#elif defined(__aarch64__)
#define OLDEST(name) __asm__(".symver " #name ", " #name "@GLIBC_2.17")
#define EMULATED     "b . + 4"
#else
#error "only x86-64 and arm64 are supported"
#endif

#define EXPORT __attribute__((visibility("default")))

/*
 * Defines an empty function, exported as `symbol` and called as `name`. It starts with an
 * instruction that the kernel emulates, as a single step costs ten times as much. In assembly, so
 * that no compiler inlines it, drops the call or puts endbr64 first.
 */
#define PROBE_SITE(name, symbol)                                         \
	__asm__(".pushsection .text\n"                                   \
		".balign 16\n"                                           \
		".globl " symbol "\n"                                    \
		".type " symbol ", %function\n" symbol ":\n" #name ":\n" \
		".cfi_startproc\n" EMULATED "\n"                         \
		"ret\n"                                                  \
		".cfi_endproc\n"                                         \
		".size " symbol ", . - " #name "\n"                      \
		".popsection\n")
