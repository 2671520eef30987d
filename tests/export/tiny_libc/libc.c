#include "stdio.h"

enum { OPENAT = 56, CLOSE = 57, READ = 63, WRITE = 64, EXIT = 94 };
enum { CURRENT_FOLDER = -100, CREATE_FOR_WRITING = 01101 };

int main(int argc, char **argv);

static long call(long number, long a, long b, long c, long d) {
    register long r0 __asm__("r0") = a, r1 __asm__("r1") = b, r2 __asm__("r2") = c, r3 __asm__("r3") = d;
    register long r6 __asm__("r6") = number;
    __asm__ volatile("trap0(#1)" : "+r"(r0) : "r"(r1), "r"(r2), "r"(r3), "r"(r6) : "memory");
    return r0;
}

FILE *fopen(const char *path, const char *mode) {
    long descriptor = call(OPENAT, CURRENT_FOLDER, (long)path, mode[0] == 'w' ? CREATE_FOR_WRITING : 0, 0644);
    return descriptor < 0 ? NULL : (FILE *)descriptor;
}

int fclose(FILE *file) { return call(CLOSE, (long)file, 0, 0, 0); }
size_t fread(void *data, size_t size, size_t count, FILE *file) { return call(READ, (long)file, (long)data, size * count, 0); }
size_t fwrite(const void *data, size_t size, size_t count, FILE *file) { return call(WRITE, (long)file, (long)data, size * count, 0); }
int fprintf(FILE *file, const char *format, ...) { return fwrite("failed\n", 1, 7, file); }

void start(long *stack) { call(EXIT, main(stack[0], (char **)(stack + 1)), 0, 0, 0); }
__asm__(".globl _start\n_start: r0 = r29\njump start");
