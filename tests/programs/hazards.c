// usage: hazards SCENARIO
//
// Allocates where a recorder has little room to work.

#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "support.h"
#include "truepeak.h"

enum { kPageBytes = 4096, kSpikeBytes = 1000000 };

// NOLINTBEGIN(bugprone-signal-handler): mmap is a plain system call.
static void* MapPages(size_t size_bytes, int protection) {
  void* pages = mmap(NULL, size_bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(pages != MAP_FAILED);
  return pages;
}
// NOLINTEND(bugprone-signal-handler)

static void FillBuffers(void) {
  for (int i = 0; i < 30000; ++i) free(malloc(64));
}

static void SpikeStep(void) {
  truepeak_step_begin("train");
  FillBuffers();
  free(malloc(kSpikeBytes));
  munmap(MapPages(kPageBytes, PROT_READ), kPageBytes);
  truepeak_step_end();
}

enum { kSignals = 2000, kHandlerBytes = 1000, kInterruptedBytes = 24 };
static volatile sig_atomic_t signals_handled;

static void AllocateInHandler(int signal_number) {
  (void)signal_number;
  if (signals_handled == kSignals) return;
  free(malloc(kHandlerBytes));  // NOLINT(bugprone-signal-handler)
  MapPages(kPageBytes, PROT_READ);
  ++signals_handled;
}

static void InSignalHandlers(void) {
  // From here on glibc serves each of the two sizes from a list of its own, without a lock, so only
  // the recorder can be upset by the interruptions.
  free(malloc(kHandlerBytes));
  free(malloc(kInterruptedBytes));
  signal(SIGALRM, AllocateInHandler);
  truepeak_step_begin("train");
  REQUIRE(setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL) == 0);
  while (signals_handled < kSignals) free(malloc(kInterruptedBytes));
  truepeak_step_end();
  REQUIRE(setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL) == 0);
}

static void OnTinyStack(void) {
  enum { kStackBytes = 2 * kPageBytes, kGuardBytes = 256 * kPageBytes };
  // The first call of each marker goes through the loader, whose own frames are large.
  truepeak_step_begin("warm-up");
  truepeak_step_end();
  char* stack = (char*)MapPages(kGuardBytes + kStackBytes, PROT_NONE) + kGuardBytes;
  REQUIRE(mprotect(stack, kStackBytes, PROT_READ | PROT_WRITE) == 0);
  static ucontext_t caller;
  static ucontext_t callee;
  getcontext(&callee);
  callee.uc_stack = (stack_t){.ss_sp = stack, .ss_size = kStackBytes};
  callee.uc_link = &caller;
  makecontext(&callee, SpikeStep, 0);
  REQUIRE(swapcontext(&caller, &callee) == 0);
}

static void* SpikeStepOnThread(void* unused) {
  SpikeStep();
  return unused;
}

static void OnSmallestThread(void) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  REQUIRE(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
  pthread_t thread;
  REQUIRE(pthread_create(&thread, &attributes, SpikeStepOnThread, NULL) == 0);
  pthread_join(thread, NULL);
}

static int WaitForThreadThatAllocates(struct dl_phdr_info* object, size_t size, void* barrier) {
  (void)object, (void)size;
  pthread_barrier_wait(barrier);
  pthread_barrier_wait(barrier);
  return 1;
}

static void* HoldLoaderLock(void* barrier) {
  dl_iterate_phdr(WaitForThreadThatAllocates, barrier);
  return NULL;
}

static void WhileLoaderIsLocked(void) {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, NULL, 2);
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, HoldLoaderLock, &barrier) == 0);
  pthread_barrier_wait(&barrier);
  SpikeStep();
  pthread_barrier_wait(&barrier);
  pthread_join(thread, NULL);
}

static void* AllocateWithCancellationPending(void* finished) {
  pthread_cancel(pthread_self());
  SpikeStep();
  *(int*)finished = 1;
  return NULL;
}

static void WhileCancelled(void) {
  int finished = 0;
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, AllocateWithCancellationPending, &finished) == 0);
  pthread_join(thread, NULL);
  REQUIRE(finished);
}

static void AfterClosingDescriptors(void) {
  closefrom(STDERR_FILENO + 1);
  SpikeStep();
  Say("%d", open("/dev/null", O_RDONLY));
}

// Points every descriptor at the file "own", in the current folder, and writes a byte through each.
// The limit is raised afterwards, so that there is a free number again.
static void AfterReusingDescriptors(void) {
  struct rlimit limit;
  REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
  const int count = limit.rlim_cur;
  const int own = open("own", O_RDWR | O_CREAT | O_APPEND, 0600);
  for (int fd = STDERR_FILENO + 1; fd < count; ++fd) REQUIRE(dup2(own, fd) == fd);
  limit.rlim_cur = limit.rlim_max;
  REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);
  OnSmallestThread();
  for (int fd = STDERR_FILENO + 1; fd < count; ++fd) REQUIRE(write(fd, "x", 1) == 1);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } kScenarios[] = {
      {"signal_handlers", InSignalHandlers},
      {"tiny_stack", OnTinyStack},
      {"smallest_thread", OnSmallestThread},
      {"loader_lock", WhileLoaderIsLocked},
      {"cancelled", WhileCancelled},
      {"closed_descriptors", AfterClosingDescriptors},
      {"reused_descriptors", AfterReusingDescriptors},
  };
  REQUIRE(argc == 2);
  for (size_t i = 0; i < sizeof kScenarios / sizeof *kScenarios; ++i) {
    if (strcmp(argv[1], kScenarios[i].name) != 0) continue;
    kScenarios[i].run();
    return 0;
  }
  Die(argv[1]);
}
