// usage: live_threads THREADS
// Each thread allocates enough to fill its buffers many times over, and stays alive until all have.
// Prints the most that the process had resident, in KiB.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { kPairs = 100000, kPairsForEachLargeBlock = 256, kLargeBytes = 100000 };

static pthread_barrier_t all_threads;

static void* Work(void* unused) {
  pthread_barrier_wait(&all_threads);
  for (int i = 0; i < kPairs; ++i) {
    void* volatile block = malloc(i % kPairsForEachLargeBlock == 0 ? kLargeBytes : 16 + i % 497);
    free(block);
  }
  pthread_barrier_wait(&all_threads);
  return unused;
}

int main(int argc, char** argv) {
  const long count = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
  if (count < 1) return 2;
  pthread_t threads[count];
  pthread_barrier_init(&all_threads, NULL, count);
  for (long i = 0; i < count; ++i) {
    if (pthread_create(&threads[i], NULL, Work, NULL) != 0) return 1;
  }
  for (long i = 0; i < count; ++i) pthread_join(threads[i], NULL);

  // Not getrusage, whose figure starts from the parent's.
  FILE* status = fopen("/proc/self/status", "r");
  char line[256];
  while (status != NULL && fgets(line, sizeof line, status) != NULL) {
    char kib[32];
    if (sscanf(line, "VmHWM: %31s", kib) == 1) return puts(kib) < 0;
  }
  return 1;
}
