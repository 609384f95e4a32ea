#include "tools/html/page_template.h"

asm(".pushsection .rodata\n"
    ".globl kPageTemplate\n"
    "kPageTemplate:\n"
    ".incbin \"" TRUEPEAK_PAGE_PATH
    "\"\n"
    ".byte 0\n"
    ".popsection");
