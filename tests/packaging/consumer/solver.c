#include <stdlib.h>
#include <truepeak.h>

int main(void) {
  truepeak_step_begin("solve");
  void* volatile block = malloc(48 << 20);
  free(block);
  truepeak_step_end();
  return 0;
}
