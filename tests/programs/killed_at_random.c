// usage: killed_at_random FILE MICROSECONDS
//
// Three threads allocate blocks of 11, 12 and 13 bytes until the kernel kills the process. FILE is
// left with three 64-bit words: how many of each thread's calls had returned.

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { kThreads = 3, kFirstBytes = 11, kMostBlocks = 60000 };

static volatile uint64_t* returned;
static pthread_barrier_t start;

static void* Allocate(void* argument) {
  const size_t thread = (uintptr_t)argument;
  pthread_barrier_wait(&start);
  // The limit is for a machine that is slow to deliver the kill.
  while (returned[thread] < kMostBlocks) {
    void* block = malloc(kFirstBytes + thread);
    ++returned[thread];
    free(block);
  }
  return NULL;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const size_t size_bytes = kThreads * sizeof *returned;
  const int file = open(argv[1], O_RDWR | O_CREAT | O_EXCL, 0600);
  if (file < 0 || ftruncate(file, (off_t)size_bytes) != 0) return 2;
  returned = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

  pthread_barrier_init(&start, NULL, kThreads + 1);
  for (uintptr_t i = 0; i < kThreads; ++i) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, Allocate, (void*)i) != 0) return 2;
  }
  struct sigevent kill = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
  const struct itimerspec delay = {.it_value.tv_nsec = 1000 * strtol(argv[2], NULL, 10)};
  timer_t timer;
  if (timer_create(CLOCK_MONOTONIC, &kill, &timer) != 0) return 2;
  timer_settime(timer, 0, &delay, NULL);
  pthread_barrier_wait(&start);
  while (1) pause();
}
