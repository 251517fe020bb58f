// dlopen and dlsym, reached by tail calls, must search from the executable, whose RUNPATH alone has the plugin.
#include "ledger.h"
#include <dlfcn.h>

static void *(*volatile open_pointer)(const char *, int) = dlopen;
static void *(*volatile find_pointer)(void *, const char *) = dlsym;

HOOKED void *open_by_plt(const char *name) { return dlopen(name, RTLD_NOW); }
HOOKED void *open_by_pointer(const char *name) { return open_pointer(name, RTLD_NOW); }
HOOKED void *next_by_plt(const char *name) { return dlsym(RTLD_NEXT, name); }
HOOKED void *next_by_pointer(const char *name) { return find_pointer(RTLD_NEXT, name); }

int main(void) {
    void *(*openers[])(const char *) = {open_by_plt, open_by_pointer};
    for (int i = 0; i < 2; i++) {
        void *plugin = openers[i]("libplugin.so");
        CHECK(plugin && dlclose(plugin) == 0);
    }
    void *next = dlsym(RTLD_NEXT, "library_reader");
    CHECK(next && next_by_plt("library_reader") == next && next_by_pointer("library_reader") == next);
    tally("open_by_plt", 1);
    tally("open_by_pointer", 1);
    tally("next_by_plt", 1);
    tally("next_by_pointer", 1);
}
