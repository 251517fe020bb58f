volatile long sink;

static __attribute__((noinline)) long changed(long unused, long fixed, long kept) {
    sink = fixed * kept;
    return sink;
}

__attribute__((noinline)) void ignores(long unused, long used) { sink = used; }

__attribute__((noinline, ms_abi)) void microsoft(long first) { sink = first; }

int main(int count, char **words) {
    changed(sink, 7, count);
    changed(sink, 7, (long)words);
    ignores(sink, count);
    microsoft(count);
}
