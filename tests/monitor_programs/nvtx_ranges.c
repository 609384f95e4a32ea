// usage: nvtx_ranges SCENARIO
// Makes NVTX ranges, most of them named "step". Spike(N) takes N MiB from the heap for a moment.

#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <truepeak.h>
#include <unistd.h>

// From nvtx_library.cc.
void InScopedRange(void (*work)(void));
void InRegisteredRange(void (*work)(void));
void PopInSolver(void);

static void Spike(size_t mebibytes) {
  void* volatile block = malloc(mebibytes << 20);
  free(block);
}

// 1 MiB the first time, then 2, and so on.
static void NextSpike(void) {
  static size_t mebibytes = 0;
  Spike(++mebibytes);
}

static nvtxEventAttributes_t Named(nvtxMessageType_t type, nvtxMessageValue_t message) {
  return (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                 .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                 .messageType = type,
                                 .message = message};
}

#define AROUND_A_SPIKE(begin, end) ((begin), NextSpike(), (end), Spike(100))

// 24 steps.
static void EveryForm(void) {
  nvtxDomainHandle_t domain = nvtxDomainCreateW(L"solver");
  const nvtxEventAttributes_t forms[] = {
      Named(NVTX_MESSAGE_TYPE_ASCII, (nvtxMessageValue_t){.ascii = "step"}),
      Named(NVTX_MESSAGE_TYPE_UNICODE, (nvtxMessageValue_t){.unicode = L"step"}),
      Named(NVTX_MESSAGE_TYPE_REGISTERED,
            (nvtxMessageValue_t){.registered = nvtxDomainRegisterStringA(domain, "step")}),
      Named(NVTX_MESSAGE_TYPE_REGISTERED,
            (nvtxMessageValue_t){.registered = nvtxDomainRegisterStringW(NULL, L"step")})};
  nvtxRangeId_t id = 0;
  AROUND_A_SPIKE(nvtxRangePushA("step"), nvtxRangePop());
  AROUND_A_SPIKE(nvtxRangePushW(L"step"), nvtxRangePop());
  AROUND_A_SPIKE(id = nvtxRangeStartA("step"), nvtxRangeEnd(id));
  AROUND_A_SPIKE(id = nvtxRangeStartW(L"step"), nvtxRangeEnd(id));
  for (const nvtxEventAttributes_t* form = forms; form != forms + 4; ++form) {
    AROUND_A_SPIKE(nvtxRangePushEx(form), nvtxRangePop());
    AROUND_A_SPIKE(id = nvtxRangeStartEx(form), nvtxRangeEnd(id));
    AROUND_A_SPIKE(nvtxDomainRangePushEx(domain, form), nvtxDomainRangePop(domain));
    AROUND_A_SPIKE(id = nvtxDomainRangeStartEx(domain, form), nvtxDomainRangeEnd(domain, id));
  }
  AROUND_A_SPIKE(nvtxDomainRangePushEx(NULL, forms), nvtxRangePop());
  AROUND_A_SPIKE(nvtxDomainRangePushEx(domain, forms), PopInSolver());
  InScopedRange(NextSpike);
  InRegisteredRange(NextSpike);
}

static void* PushAndPopTwice(void* unused) {
  printf("%d ", nvtxRangePushA("loader"));
  printf("%d ", nvtxRangePop());
  printf("%d ", nvtxRangePop());
  return unused;
}

static void OnAnotherThread(void* (*work)(void*), void* argument) {
  pthread_t thread;
  pthread_create(&thread, NULL, work, argument);
  pthread_join(thread, NULL);
}

// One step, of 7 MiB. Prints the levels.
static void Nested(void) {
  nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
  const nvtxEventAttributes_t unnamed = Named(NVTX_MESSAGE_UNKNOWN, (nvtxMessageValue_t){0});
  printf("%d ", nvtxRangePushA("epoch"));
  printf("%d ", nvtxDomainRangePushEx(domain, &unnamed));
  printf("%d ", nvtxRangePushA("step"));
  printf("%d ", nvtxRangePushA("step"));
  printf("%d ", nvtxRangePushA(NULL));
  printf("%d ", nvtxRangePop());
  printf("%d ", nvtxRangePop());
  printf("%d ", nvtxDomainRangePop(domain));
  OnAnotherThread(PushAndPopTwice, NULL);
  nvtxRangeEnd(nvtxRangeStartA("steps"));
  nvtxMarkA("step");
  Spike(7);
  printf("%d ", nvtxRangePop());
  Spike(100);
  printf("%d ", nvtxRangePop());
}

static void* EndRange(void* id) {
  nvtxRangeEnd(*(nvtxRangeId_t*)id);
  return NULL;
}

// Two steps, of 3 and 5 MiB.
static void Overlapping(void) {
  nvtxRangeId_t first = nvtxRangeStartA("step");
  Spike(3);
  nvtxRangeId_t second = nvtxRangeStartA("step");
  OnAnotherThread(EndRange, &first);
  Spike(5);
  OnAnotherThread(EndRange, &second);
  Spike(100);
}

// The parent has a step of 3 MiB, and the child one of 5.
static void Forking(void) {
  const nvtxRangeId_t id = nvtxRangeStartA("step");
  if (fork() == 0) {
    nvtxRangePushA("step");
    nvtxRangeEnd(id);
    Spike(5);
    nvtxRangePop();
    Spike(100);
    exit(0);
  }
  wait(NULL);
  Spike(3);
  nvtxRangeEnd(id);
}

static void BeyondAscii(void) {
  AROUND_A_SPIKE(nvtxRangePushA("é步🐾"), nvtxRangePop());
  AROUND_A_SPIKE(nvtxRangePushW(L"é步🐾"), nvtxRangePop());
}

static void InsideAnExplicitStep(void) {
  truepeak_step_begin("solve");
  AROUND_A_SPIKE(nvtxRangePushA("step"), nvtxRangePop());
  truepeak_step_end();
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  if (strcmp(argv[1], "every_form") == 0) EveryForm();
  if (strcmp(argv[1], "nested") == 0) Nested();
  if (strcmp(argv[1], "overlapping") == 0) Overlapping();
  if (strcmp(argv[1], "forking") == 0) Forking();
  if (strcmp(argv[1], "beyond_ascii") == 0) BeyondAscii();
  if (strcmp(argv[1], "explicit") == 0) InsideAnExplicitStep();
  return 0;
}
