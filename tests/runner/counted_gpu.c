/* Preloaded, this makes the CUDA runtime count one GPU. Every use of that GPU fails. */
#include <stdlib.h>

enum { SUCCESS = 0, NO_DEVICE = 100 };

int cudaGetDeviceCount(int *count) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    int is_hidden = visible != NULL && (visible[0] == '\0' || visible[0] == '-');
    *count = !is_hidden;
    return is_hidden ? NO_DEVICE : SUCCESS;
}
