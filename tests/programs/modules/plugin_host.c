// plugin_host [LIBRARY FUNCTION]...: loads, calls three times and unloads each library in turn.
#include "testing.h"
#include <dlfcn.h>

int main(int argc, char **argv) {
    for (int i = 1; i + 1 < argc; i += 2) {
        void *library = dlopen(argv[i], RTLD_NOW);
        CHECK(library);
        int (*work)(int) = dlsym(library, argv[i + 1]);
        for (int value = 0; value < 3; value++)
            CHECK(work(value) == value + 1000);
        CHECK(dlclose(library) == 0 && dlerror() == NULL);
    }
    puts("done");
}
