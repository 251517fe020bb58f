// With a virtual base, clang's destructor of the whole object calls another one of the same name.
volatile int changes;

struct Base {
    virtual ~Base() { changes = changes + 1; }
};

struct Derived : virtual Base {
    ~Derived();
};

Derived::~Derived() { changes = changes + 1; }

int main() {
    for (int count = 0; count < 10; count++)
        Derived object;
}
