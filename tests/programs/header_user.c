/* Uses all of truepeak.h, in the part of C89 that is also C++. */

#include <stdio.h>
#include <stdlib.h>

#include "truepeak.h"

int main(void) {
  void* volatile block;
  truepeak_step_begin("validation");
  truepeak_scope_push("model");
  block = malloc(1000);
  truepeak_pool_alloc("pool", block, 100);
  truepeak_pool_free("pool", block);
  free(block);
  truepeak_scope_pop();
  truepeak_step_end();
  puts(dlerror() ? "a loader error is pending" : "done");
  return 0;
}
