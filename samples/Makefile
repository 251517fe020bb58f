# Builds each sample into $(OUT), with debug information and stripped.
OUT ?= build
CFLAGS ?= -O2 -g -Wall
SAMPLES = mandelbrot blend workers

.PHONY: all clean
all: $(SAMPLES:%=$(OUT)/%) $(SAMPLES:%=$(OUT)/%-stripped)

clean:
	rm -rf $(OUT)

$(OUT)/%-stripped: $(OUT)/%
	strip -o $@ $<

# -rdynamic exports the functions, so a stripped build keeps their names, as a library would.
.SECONDEXPANSION:
$(SAMPLES:%=$(OUT)/%): $(OUT)/%: $$*/$$*.c
	mkdir -p $(OUT)
	$(CC) $(CFLAGS) -pthread -rdynamic -o $@ $< -lm
