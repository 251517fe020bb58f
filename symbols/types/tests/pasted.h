#ifndef PASTED_H
#define PASTED_H
#pragma once
#include <stdint.h>

#define COUNT 3 /* of slots */
#define BYTES (COUNT * sizeof(uint16_t) + \
               1)
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define API extern

#ifdef __cplusplus
extern "C" {
#endif

typedef struct Node Node;
struct Node {
    const Node *volatile next, *slots[COUNT];
    char name[BYTES];
    union { double real; struct { short low, high; }; };
    int (*compare)(const void *, const void *);
};
struct Bits { char a; int b : 7, : 0; char c; long d : 60; unsigned : 3; char e; };
struct __attribute__((packed)) Packed { char a; int b : 30; long c; };
#pragma pack(push, 2)
struct Pushed { char a; long b; char c; };
#pragma pack(pop)
typedef struct { char a; alignas(32) int b; long double c; } Aligned;
struct Flexible { char n; uint64_t items[]; };
enum Flags { NONE, READ = 1 << 2, BOTH = READ | 1, ALL = ~0u, CODE = 'RIFF', PICK = COUNT > 2 ? 010 : 0x10, };
enum __attribute__((packed)) Small { LOW = -1, HIGH = (uint8_t)0x17f };
struct Table { enum Small rows[BOTH][2]; };
API int visit(struct Unknown *what, Node node);
static inline int twice(int n) { return 2 * n; }

#ifdef __cplusplus
}
#endif

enum class Wide : int64_t { Far = 1LL << 40, Next };
namespace geo {
using Unit = float;
struct Point { static constexpr int AXES = 3; Unit at[AXES]; char tag; };
}
struct Derived : geo::Point { char extra = 0; };
struct Virtual : public geo::Point {
    explicit Virtual(int n) : count{n} {}
    virtual ~Virtual();
    int get(int i) const { return i; }
    bool operator==(const Virtual &) const;
    template <class T> T as();
    int count;
    char last;
};
class Reuses : public Virtual { public: char tail; };
struct Label { bool shown; std::string text; std::string_view view; };
#endif
