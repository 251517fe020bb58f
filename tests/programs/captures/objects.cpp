// C++ text, `this`, references, and objects that travel through hidden pointers.
#include "testing.h"
#include <string>
#include <string_view>

struct Empty {};

struct Mixed {
    double ratio;
    int count;
};

struct Large {
    long first, middle, last;
};

struct Entity {
    int id = 41;
};

struct Account : Entity {
    std::string owner = "a name too long to be stored inline";

    OPAQUE void rename(const std::string &name, std::string_view reason, std::string note) {
        KEEP(this), KEEP(&name), KEEP(reason.data()), KEEP(reason.size()), KEEP(&note);
    }

    OPAQUE Large audit(Empty, Mixed mixed, Large large, int year) {
        return {id + large.first, long(mixed.ratio * mixed.count), large.last + year};
    }
};

int main() {
    Account account;
    account.rename("short", std::string_view("moved house").substr(0, 5), "by value");
    Large result = account.audit({}, {2.5, 4}, {100, 200, 300}, 2024);
    printf("%ld %ld %ld\n", result.first, result.middle, result.last);
}
