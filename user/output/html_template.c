/* user/web/web.mk puts the page together, and tells the assembler where it is. */
#include "output/html_parts.h"

__asm__(".pushsection .rodata\n"
	".global html_template\n"
	"html_template:\n"
	".incbin \"template.html\"\n"
	".byte 0\n"
	".popsection");
