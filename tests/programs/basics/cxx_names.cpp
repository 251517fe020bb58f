// Overloads, templates, scopes and constructors, each called a different number of times.
#include "testing.h"

#define TIMES(count) for (int i = 0; i < (count); i++)

namespace shop {
struct Queue {
    OPAQUE Queue() { spin(1), KEEP(this); }
    OPAQUE void push(int item) { spin(1), KEEP(item); }
    OPAQUE void push(const char *item) { spin(1), KEEP(item); }
    OPAQUE void peek() const { spin(1), KEEP(this); }
};

template <typename T> OPAQUE void weigh(T item) { spin(1), KEEP(item); }
} // namespace shop

namespace yard {
OPAQUE void peek() { spin(1), KEEP(0); }
} // namespace yard

int main() {
    shop::Queue queue;
    TIMES(2) queue.push(i);
    TIMES(3) queue.push("text");
    TIMES(4) queue.peek();
    TIMES(5) yard::peek();
    TIMES(6) shop::weigh<int>(i);
    TIMES(7) shop::weigh<long>(i);
}
