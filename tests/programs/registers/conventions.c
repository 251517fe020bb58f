// Stack arguments, other calling conventions, errno and the rounding mode pass through tail calls.
#include "ledger.h"
#include <errno.h>
#include <fenv.h>
#include <stdarg.h>

enum { ROUNDS = 50 };

struct wide { long words[5]; };

#define TEN long a, long b, long c, long d, long e, long f, long g, long h, long double i, double j

HOOKED long double sum_ten(TEN) {
    errno += 1;
    return a + b + c + d + e + f + g * 100 + h * 1000 + i + j;
}

static long double (*volatile summer)(TEN) = sum_ten;

HOOKED long double swap_by_jump(TEN) { return sum_ten(a, b, c, d, e, f, h, g, i, j); }
HOOKED long double swap_by_pointer(TEN) { return summer(a, b, c, d, e, f, h, g, i, j); }

HOOKED struct wide reverse_wide(struct wide in) {
    return (struct wide){{in.words[4], in.words[3], in.words[2], in.words[1], in.words[0]}};
}

HOOKED __attribute__((ms_abi)) double windows_style(long a, double b, long c, double d, long e, long f) {
    return a + b + c + d + e * f;
}

HOOKED double sum_variadic(int count, ...) {
    va_list values;
    double sum = 0;
    va_start(values, count);
    while (count--)
        sum += va_arg(values, double);
    va_end(values);
    return sum;
}

int main(void) {
    fesetround(FE_UPWARD);
    for (int round = 0; round < ROUNDS; round++) {
        errno = round;
        CHECK(swap_by_jump(1, 2, 3, 4, 5, 6, 7, 8, 0.5L, 0.25) == 7821.75L);
        CHECK(swap_by_pointer(1, 2, 3, 4, 5, 6, 7, 8, 0.5L, 0.25) == 7821.75L);
        CHECK(reverse_wide((struct wide){{round, 2, 3, 4, 5}}).words[4] == round);
        CHECK(windows_style(1, 0.5, 2, 0.25, round, 2) == 3.75 + 2 * round);
        CHECK(sum_variadic(10, 1., 2., 3., 4., 5., 6., 7., 8., 9., 10.) == 55);
        CHECK(errno == round + 2 && fegetround() == FE_UPWARD && !fetestexcept(FE_ALL_EXCEPT));
    }
    tally("sum_ten", 2 * ROUNDS);
    const char *others[] = {"swap_by_jump", "swap_by_pointer", "reverse_wide", "windows_style", "sum_variadic"};
    for (int i = 0; i < 5; i++)
        tally(others[i], ROUNDS);
}
