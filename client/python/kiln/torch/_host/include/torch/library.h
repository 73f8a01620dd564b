// <torch/types.h> includes PyTorch's dispatcher, which few sources use and every compile pays for.
#ifdef KILN_LIBRARIES
#include_next <torch/library.h>
#endif
