#include <string>
#include <string_view>

#define KEEP __attribute__((noinline, used))
void use(const void *p) { __asm__ volatile("" : : "r"(p) : "memory"); }

namespace gfx {
enum class Blend : unsigned char { Off, Add = 200 };
struct Named { virtual ~Named() {} long id; };
struct Sized { int width; };
struct Shape : Named, Sized {
    int depth;
    static int count;
    KEEP std::string label(Blend blend) const;
};
int Shape::count;
std::string Shape::label(Blend blend) const { use(this); use(&blend); return ""; }

struct Shared { KEEP Shared(int n); int n; };
struct Diamond : virtual Shared { KEEP Diamond(int n); };
Shared::Shared(int n) : n(n) {}
Diamond::Diamond(int n) : Shared(n) {}
}

struct MoveOnly { MoveOnly(MoveOnly &&) = default; MoveOnly(const MoveOnly &) = delete; long n; };
struct Copied { Copied(const Copied &); long n; };
struct Holder { Copied inner[1]; };

KEEP void texts(const std::string &a, std::string_view b, std::wstring c) { use(&a); use(&b); use(&c); }
KEEP void passing(MoveOnly a, Copied b, Holder c) { use(&a); use(&b); use(&c); }
template <class... T> KEEP void pack(T... values) { (use(&values), ...); }

int main() {
    gfx::Shape shape;
    use(&shape);
    pack(1, 2.0);
}
