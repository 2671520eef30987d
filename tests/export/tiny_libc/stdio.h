/* Just enough of a C library for an export's main.c under qemu-hexagon, for which Debian has none. */
#include <stddef.h>

typedef struct file FILE;
#define stderr ((FILE *)2)

FILE *fopen(const char *path, const char *mode);
int fclose(FILE *file);
size_t fread(void *data, size_t size, size_t count, FILE *file);
size_t fwrite(const void *data, size_t size, size_t count, FILE *file);
int fprintf(FILE *file, const char *format, ...);
