// crowded LIBRARY: loads a plugin at its preferred address, with all that a 32-bit jump can reach taken.
#include "ledger.h"
#include <dlfcn.h>
#include <elf.h>

static void reserve(uintptr_t start, size_t size) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
    CHECK(mmap((void *)start, size, PROT_NONE, flags, -1, 0) == (void *)start);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    Elf64_Ehdr *header = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, open(argv[1], O_RDONLY), 0);
    CHECK(header != MAP_FAILED);
    Elf64_Phdr *segments = (Elf64_Phdr *)((char *)header + header->e_phoff);
    uintptr_t start = 0, end = 0, reach = 5ul << 29;
    for (int i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_LOAD) {
            start = start ? start : segments[i].p_vaddr;
            end = (segments[i].p_vaddr + segments[i].p_memsz + 4095) & ~4095ul;
        }
    reserve(start - reach, reach);
    reserve(end, reach);

    int (*plugin_work)(int) = dlsym(dlopen(argv[1], RTLD_NOW), "plugin_work");
    CHECK((uintptr_t)plugin_work > start && (uintptr_t)plugin_work < end);
    for (int i = 0; i < 5; i++)
        CHECK(plugin_work(i) == i + 1000);
    tally("plugin_work", 6);
}
