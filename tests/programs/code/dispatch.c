// Indirect jumps that stay inside their function, and a cold part that returns or makes a tail call.
#include "chain.h"

HOOKED int chain_bottom(struct call *call, int value) {
    inside(call);
    return value;
}

HOOKED int interpret(struct call *call, const char *code) {
    static const void *const operations[] = {&&add, &&twice, &&nest, &&finish, &&hand_over};
    int value = 0;
    inside(call);
#define NEXT goto *operations[*code++ - '0']
    NEXT;
add:
    value += 3;
    NEXT;
twice:
    value *= 2;
    NEXT;
nest:
    value += CALL(call, chain_top, value);
    NEXT;
finish:
    inside(call);
    return value;
hand_over:
    return POINTER_TAIL_CALL(call, chain_bottom, value);
}

HELPER __attribute__((cold)) void complain(int value) {
    printf("rare value %d\n", value);
}

HOOKED int mostly_hot(struct call *call, int value) {
    inside(call);
    if (value % 4 == 1) {
        complain(value);
        return TAIL_CALL(call, chain_bottom, value);
    }
    if (value % 4 == 2) {
        complain(-value);
        inside(call);
        return -1;
    }
    return value;
}

int main(void) {
    const char *programs[] = {"3", "4", "0123", "001124", "202120213"};
    for (int i = 0; i < 5; i++)
        printf("%d\n", CALL(NULL, interpret, programs[i]));
    for (int value = 0; value < 8; value++)
        printf("%d %d\n", CALL(NULL, mostly_hot, value), CALL(NULL, chain_top, value));
}
