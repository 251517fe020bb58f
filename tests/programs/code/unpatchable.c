// A one-byte function in the middle of code that leaves no room for any jump.
#include "testing.h"

void one_byte(void);
int next_door(void);

#define FUNCTION(name, body) \
    ".globl " name "\n.type " name ", @function\n" name ": " body "\n.size " name ", .-" name "\n"
#define FILLER ".rept 100\n inc %eax\n .endr\n ret"

__asm__(".pushsection .text\n" FUNCTION("wall_before", FILLER) FUNCTION("one_byte", "ret")
        FUNCTION("next_door", "xor %eax, %eax\n" FILLER) ".popsection");

int main(void) {
    one_byte();
    printf("%d\n", next_door());
}
